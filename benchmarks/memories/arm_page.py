"""The part of docs/results.md on policies that move the arm."""
# ruff: noqa: E501

from dataclasses import replace
from pathlib import Path

import arm_jobs
from choice_page import against_chance, rate

from memobench.markdown import to_markdown
from memobench.metrics.comparison import difference, shared_episodes
from memobench.metrics.rates import choices, chose_right, mean_rate, successes
from memobench.sections import Section, Table
from memobench.studies.summary import summarize_study
from memobench.studies.tables import study_sections

HEADER = "First checkpoint passed", "Success rate", "Choice accuracy", "Chance", "Right choices carried out"


def markdown(work: Path) -> str:
    studies = [
        (arm_jobs.WITH_MEMORY, "replan"),
        (arm_jobs.WITH_ORACLE, "oracle"),
        (arm_jobs.WITH_MEMORY, "order"),
    ]
    return to_markdown(
        [_policies(work), _alignment(work), *(part for pair in studies for part in _study(work, *pair))]
    )


def _first(record) -> list[bool]:
    return [record.checkpoints[0].outcome == "passed"]


def _carried_out(record) -> list[bool]:
    return [verdict.outcome == "passed" for verdict in record.checkpoints if chose_right(verdict)]


def _cells(records) -> list[str]:
    made, hands = choices(records), mean_rate(records, _carried_out)
    return [
        rate(mean_rate(records, _first)),
        rate(mean_rate(records, successes)),
        *((rate(made.accuracy), f"{100 * made.chance:.0f}") if made else ("–", "–")),
        f"{rate(hands)} of {hands.n}" if hands else "–",
    ]


def _policies(work: Path) -> Section:
    jobs = arm_jobs.WITH_MEMORY, arm_jobs.WITHOUT_MEMORY, arm_jobs.WITH_FLOW_HEAD, arm_jobs.ON_SECOND_TASK
    rows = tuple(
        (job.task, job.module, job.head, *_cells(job.records(work)), f"{job.config(work).seconds / 60:.1f}")
        for job in jobs
    )
    sentences = (
        f"From here on the policies see pixels and move the arm themselves, at the easy level. Each was trained with one seed, for {arm_jobs.STEPS:,} "
        f"steps, on {arm_jobs.DEMONSTRATIONS} demonstrations with jolts, and played {arm_jobs.EPISODES} test episodes at 64 pixels and, unless another is given, replan 5.",
        against_chance(arm_jobs.WITHOUT_MEMORY.records(work)),
    )
    table = Table(("Task", "Memory", "Head", *HEADER, "Minutes"), rows, labels=3)
    return Section(title="Moving the arm", table=table, sentences=sentences)


def _alignment(work: Path) -> Section:
    rows = []
    for replan in (5, 50):
        plain = arm_jobs.WITH_MEMORY.records(work, replan)
        for job in (arm_jobs.WITH_MEMORY, *arm_jobs.ALIGNED):
            records = job.records(work, replan)
            gain = difference(shared_episodes(plain, records), successes)
            change = f"{100 * gain.value:+.0f} [{100 * gain.low:+.0f}, {100 * gain.high:+.0f}]"
            rows.append((job.align, str(replan), *_cells(records), change if job in arm_jobs.ALIGNED else ""))
    sentences = (
        f"The graph memory and the L1 head on {arm_jobs.TASK}, at the paper's λ. With one seed each, a difference may be the luck of training, "
        "which these intervals leave out. The graph is read as a single frame, so here the framewise loss is a semantic one.",
    )
    table = Table(("Loss", "Replan", *HEADER, "Success against none"), tuple(rows), labels=2)
    return Section(title="Alignment, moving the arm", table=table, sentences=sentences)


def _study(work: Path, job: arm_jobs.ArmJob, kind: str) -> list[Section]:
    """The study's own findings and rates, as one section, and what it says of swapped histories."""
    findings, rates, *rest = study_sections(summarize_study(job.study(work, kind)))
    about = f"The {job.module} memory and the L1 head on {job.task}."
    if job.module == "oracle":
        about += " It was trained with the oracle's text, which its baseline lacks."
    first = replace(findings, table=rates.table, sentences=(about, *findings.sentences[1:]))
    return [first, *(section for section in rest if "swap" in section.title.lower())]
