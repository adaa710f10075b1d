"""Writes docs/results.md and the cards, from the jobs that are done."""

# ruff: noqa: E501

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import alignment
import memory_findings
import memory_jobs
import memory_page
import replanning
from jobs import Job, cpu_seconds, is_done

from memobench.cards.card import card_text
from memobench.cards.making import card_of
from memobench.files import write_atomic
from memobench.learn.train_config import MODULES
from memobench.markdown import to_markdown
from memobench.sections import Section, Table

sys.path.append(str(Path(__file__).parents[1]))
from measuring import describe_machine

INTRODUCTION = f"""# What the small policies learn

This page compares [small versions](training.md#the-memories) of {len(memory_jobs.MEMORIES)} memory mechanisms with two controls: `none` has no memory, and `oracle` is told
the true memory in words. All share one encoder and one head. They say nothing of the papers' large models.

`make results` computes every figure and conclusion here, and writes the page and [a card](cards.md) for each run in `cards/`. The same command resumes.

- **Training.** Each memory is trained with {len(memory_jobs.SEEDS)} seeds, for {memory_jobs.STEPS} steps at a peak rate of {memory_jobs.RATE}, on {memory_jobs.DEMONSTRATIONS} demonstrations of each task of [`lite`](lite.md) and of {len(memory_jobs.TRAINED_RUNGS)} low rungs of
  [the span study](span.md). In {memory_jobs.OPEN_BOOK:.0%} of them a mark shows the answer, which [the causes study](causes.md) needs. So short a training measures how readily a memory learns, as well as what it can hold.
- **Playing.** Every policy is played in the simulator, on test scenes that are not in training, with the `plain` look. Unless a section says otherwise, it is sent the
  names and positions of the visible objects (`--observe state`) at every {memory_jobs.EVERY}th step, and scripted hands carry out its choices (`--hands scripted`). So neither its eyes nor its hands are tested.
- **Figures** are percentages. Brackets hold 95% intervals. Where there are several seeds, they allow for the luck of both the seeds and the scenes.
  The leaderboard of the cards has somewhat different intervals, since a card does not hold each scene's result.
- **Repeating it.** Another kind of processor rounds differently, so the same seed trains a different policy there. Expect a figure of one seed, such as a span, to move as it would with another seed.

"""


def write(work: Path, jobs: Sequence[Job], root: Path) -> None:
    findings = [each for part in (memory_findings, alignment, replanning) for each in part.findings(work)]
    table = Table(
        ("The paper finds", "Here", "Evidence"),
        tuple((f.claim, f.verdict, f.evidence) for f in findings),
        labels=3,
    )
    sentence = (
        "A finding shows if the interval of its effect is wholly on the paper's side of zero, and is contradicted if it is wholly on the other. "
        "The intervals are not corrected for the number of findings. Our tasks and models differ from the paper's, so neither verdict tests the paper itself."
    )
    sections = [
        *(section for part in (memory_page, alignment, replanning) for section in part.sections(work)),
        Section("The paper's findings", (sentence,), table),
        _cost(work, jobs),
    ]
    left = sum(not is_done(work, job.name) for job in jobs)
    warnings = [
        f"{left} of the {len(jobs)} jobs have not been run, and the page lacks their results. The last table says which."
    ]
    write_atomic(
        root / "docs" / "results.md", (INTRODUCTION + to_markdown(sections, warnings * bool(left))).encode()
    )
    _write_cards(work, root / "cards")


def _write_cards(work: Path, out: Path) -> None:
    cards = {"long": [work / "memories" / "long" / "run"]} if is_done(work, "memories/long/run") else {}
    for module in MODULES:
        for seed in memory_jobs.SEEDS:
            run, *studies = (
                memory_jobs.folder_of(work, module, seed, part) for part in ("lite", "causes", "span")
            )
            if run:
                cards[f"lite-{module}-{seed}"] = [run, *filter(None, studies)]
    out.mkdir(exist_ok=True)
    for name, folders in cards.items():
        write_atomic(out / f"{name}.card.json", card_text(card_of(folders)).encode())


def _cost(work: Path, jobs: Sequence[Job]) -> Section:
    kinds = defaultdict[str, list[str]](list)
    for job in jobs:
        experiment, *middle, last = job.name.split("/")
        kinds[
            f"{experiment}: {'long' if middle == ['long'] else last}"
            if experiment == "memories"
            else experiment
        ].append(job.name)
    rows = tuple(
        (
            kind,
            f"{sum(is_done(work, name) for name in names)} of {len(names)}",
            f"{cpu_seconds(work, *names) / 60:.0f}",
        )
        for kind, names in (kinds | {"All": [job.name for job in jobs]}).items()
    )
    sentences = (
        f"Each job had one core, and no GPU. The machine was: {describe_machine()}. A job's time includes any attempts that were interrupted.",
    )
    return Section(
        "Cost", sentences, Table(("Jobs", "Done", "CPU minutes"), rows, strong=frozenset({len(rows) - 1}))
    )
