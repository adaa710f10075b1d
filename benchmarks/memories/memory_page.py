"""The sections of docs/results.md on the memories. Every figure and conclusion is computed from the records."""

# ruff: noqa: E501

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean

import memory_jobs
from estimates import Estimate, Records, estimate
from jobs import is_done
from memory_jobs import LITE, MEMORIES, SEEDS, folder_of, records_of

from memobench import load_runs
from memobench.core.record import CheckpointRecord
from memobench.core.taxonomy import OPERATIONS
from memobench.learn.train_config import MODULES
from memobench.metrics.comparison import holm
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import (
    by_task,
    chance_of,
    choices,
    chose_right,
    made_choice,
    mean_rate,
    successes,
)
from memobench.sections import Section, Table
from memobench.studies.folder import load_study
from memobench.studies.span.ladder import MemorySpan
from memobench.studies.span.summary import summarize_span
from memobench.studies.summary import summarize_study
from memobench.tasks.span.axes import AXES
from memobench.text_format import NONE

ALPHA = 0.01
AGES = (4, 8, 16, 32)
"""The bounds, in seconds, between the classes of a cue's age."""
FEWEST_CHOICES = 20

Keep = Callable[[CheckpointRecord], bool]
Played = dict[str, dict[int, Records]]
"""The records of each memory, by seed."""


def played(work: Path) -> Played:
    """Returns the memories that have been played on `lite`, the most accurate first."""
    found = {module: seeds for module in MODULES if (seeds := records_of(work, module))}
    return dict(sorted(found.items(), key=lambda item: -fmean(map(accuracy, item[1].values()))))


def sections(work: Path) -> list[Section]:
    runs = played(work)
    found = [_overall(runs), _against_chance(runs), _by_task(runs), _by_age(runs)] if runs else []
    found += filter(None, (_causes(work, runs), _spans(work, runs), _delay_ladder(work, runs), _long(work)))
    return found


def accuracy(records: Iterable, keep: Keep = lambda _: True) -> float:
    return fmean(map(chose_right, _made(records, keep)))


def success_rate(records: Records) -> float:
    """Returns the mean over tasks. `lite` has as many of each family, so this is the suite's SR."""
    return fmean(fmean(record.success for record in episodes) for episodes in by_task(records).values())


def _made(records: Iterable, keep: Keep = lambda _: True) -> list[CheckpointRecord]:
    return [c for record in records for c in record.checkpoints if made_choice(c) and keep(c)]


def _chance(records: Iterable, keep: Keep = lambda _: True) -> float:
    return fmean(map(chance_of, _made(records, keep)))


def _percent(share: float) -> str:
    return f"{100 * share:.0f}"


def _rate(rate: Rate) -> str:
    return f"{_percent(rate.value)} [{_percent(rate.low)}, {_percent(rate.high)}]"


def _with_chance(seeds: dict[int, Records], keep: Keep) -> str:
    """Returns the accuracy of all seeds' choices that `keep` accepts, and the chance of the same choices."""
    records = list(chain(*seeds.values()))
    if len(_made(records, keep)) < FEWEST_CHOICES:
        return NONE
    return f"{_percent(accuracy(records, keep))} ({_percent(_chance(records, keep))})"


def _over_seeds(
    seeds: dict[int, Records], statistic: Callable[[Records], float], rate: Callable[[Records], Rate]
) -> str:
    """Returns the mean with its interval, which is no narrower than a report's for one run.

    A jackknife sees no variance where a task's few scenes happen to agree, and a report's interval allows for that.
    """
    found, rates = (
        estimate(statistic, [(records,) for records in seeds.values()]),
        list(map(rate, seeds.values())),
    )
    low, high = min(found.low, fmean(r.low for r in rates)), max(found.high, fmean(r.high for r in rates))
    return Estimate(found.value, low, high).as_rate()


def _overall(runs: Played) -> Section:
    rows = []
    for module, seeds in runs.items():
        rows.append(
            (
                module, _over_seeds(seeds, accuracy, lambda records: choices(records).accuracy), _percent(fmean(map(_chance, seeds.values()))),
                ", ".join(_percent(accuracy(records)) for records in seeds.values()),
                *(_with_chance(seeds, lambda c, name=name: c.operation == name) for name in OPERATIONS),
                _over_seeds(seeds, success_rate, lambda records: mean_rate(records, successes)),
            )
        )  # fmt: skip
    header = (
        "Memory",
        "Choice accuracy",
        "Chance",
        "By seed",
        *map(str.capitalize, OPERATIONS),
        "Success rate",
    )
    sentences = (
        f"Parentheses hold the chance of the same choices, and a dash stands for fewer than {FEWEST_CHOICES} of them. "
        "An episode ends at its first wrong choice, so a weak policy meets few of the later checkpoints. It reaches "
        "an update only by a right guess, and falls below chance there if it then repeats that guess.",
    )
    return Section("Every memory on lite", (*sentences, *_unplayed(runs)), Table(header, tuple(rows)))


def _unplayed(runs: Played) -> list[str]:
    counts = {module: len(runs.get(module, ())) for module in MODULES}
    short = [f"{module} has {count}" for module, count in counts.items() if count < len(SEEDS)]
    return [
        f"Not all of the {len(SEEDS)} seeds have been played: {', '.join(short)}. An interval of one seed leaves out the luck of training."
    ] * bool(short)


def chance_tests(runs: Played) -> dict[tuple[str, int], float]:
    """Returns the p-value of each run's choices against chance, corrected for the number of runs."""
    keys = [(module, seed) for module, seeds in runs.items() for seed in seeds]
    return dict(
        zip(keys, holm([choices(runs[module][seed]).p_above_chance for module, seed in keys]), strict=True)
    )


def _against_chance(runs: Played) -> Section:
    tests = chance_tests({module: seeds for module, seeds in runs.items() if module != "none"})
    missed = [f"{module} with seed {seed} (p = {p:.2g})" for (module, seed), p in tests.items() if p >= ALPHA]
    sentences = [
        f"Each of the {len(tests)} runs with a memory has an exact one-sided test of its choices against chance, at {ALPHA:.0%} after Holm's correction. "
        + (
            f"These are not clearly above chance: {', '.join(missed)}."
            if missed
            else f"Every one is above chance. The largest corrected p is {max(tests.values(), default=1):.1g}."
        )
    ] * bool(tests)
    if "none" in runs:
        ps = {
            f"{task} with seed {seed}": choices(episodes).p_above_chance
            for seed, records in runs["none"].items()
            for task, episodes in {"all tasks": records, **by_task(records)}.items()
        }
        firsts = [r.checkpoints[0] for r in chain(*runs["none"].values()) if made_choice(r.checkpoints[0])]
        above = [name for name, p in ps.items() if p < ALPHA / len(ps)]
        sentences.append(
            (
                f"Without memory the policy beats chance at {', '.join(above)}, so something leaks."
                if above
                else f"Without memory the policy is at chance. None of {len(ps)} such tests, of each seed on each task and on all, is significant. "
                f"The least p, before any correction, is {min(ps.values()):.2g}."
            )
            + f" It is right at {100 * fmean(map(chose_right, firsts)):.1f}% of first checkpoints, where chance is {100 * fmean(map(chance_of, firsts)):.1f}%."
        )
    return Section("Against chance", tuple(sentences))


def _by_task(runs: Played) -> Section:
    tasks = {module: by_task(chain(*seeds.values())) for module, seeds in runs.items()}
    first = next(iter(tasks.values()))
    rows = tuple(
        (task, _percent(_chance(first[task])), *(_percent(accuracy(each[task])) for each in tasks.values()))
        for task in first
    )
    sentences = (
        "Choice accuracy over all seeds. Chance is that of the first column's choices. A task has only a few scenes, so read these figures as rough.",
    )
    return Section("By task", sentences, Table(("Task", "Chance", *runs), rows))


def _by_age(runs: Played) -> Section:
    names = (
        f"Up to {AGES[0]} s",
        *(f"{low} to {high} s" for low, high in pairwise(AGES)),
        f"Over {AGES[-1]} s",
    )
    rows = tuple(
        (
            module,
            *(
                _with_chance(seeds, lambda c, n=n: bisect_left(AGES, c.cue_age) == n)
                for n in range(len(names))
            ),
        )
        for module, seeds in runs.items()
    )
    sentences = (
        "Choice accuracy over all seeds, with chance in parentheses, by the time since the oldest cue that the answer needs. A later cue can "
        "still rule out an option. The classes hold different tasks, so they differ in more than age; the delay ladder below varies age alone.",
    )
    return Section("By the age of the cue", sentences, Table(("Memory", *names), rows))


def _causes(work: Path, runs: Played) -> Section | None:
    folders = {module: folder_of(work, module, SEEDS[0], "causes") for module in runs}
    studies = {module: load_study(folder) for module, folder in folders.items() if folder}
    if not studies:
        return None
    conditions = list(dict.fromkeys(name for study in studies.values() for name in study.runs))
    rows = []
    for module, study in studies.items():
        summary = summarize_study(study)
        cells = (
            _percent(accuracy(study.runs[name].records)) if name in study.runs else NONE
            for name in conditions
        )
        found = ", ".join(summary.causes) or ("cannot tell" if summary.undecided else "no fault")
        rows.append((module, found, ", ".join(summary.undecided) or NONE, *cells))
    sentences = (
        f"The causes study of seed {SEEDS[0]}, on {memory_jobs.CAUSES_EPISODES} episodes of each task of {LITE}, with the choice accuracy in each of its "
        "conditions. The study cannot be run with the oracle's text. Its retimed videos are unlike those of training, so a cause describes "
        "the trained policy, and not only its memory.",
    )
    return Section(
        "Causes", sentences, Table(("Memory", "Cause", "Left open", *conditions), tuple(rows), labels=3)
    )


def _span_summaries(work: Path, runs: Played) -> dict:
    folders = {module: folder_of(work, module, SEEDS[0], "span") for module in runs}
    return {
        module: summarize_span(load_study(folder), module) for module, folder in folders.items() if folder
    }


def _span_cell(span: MemorySpan) -> str:
    value, low, high = ("none" if rung is None else f"{rung:,}" for rung in (span.value, span.low, span.high))
    return f"{'at least ' * span.capped}{value}" + f" [{low}, {high}]" * (low != high)


def _spans(work: Path, runs: Played) -> Section | None:
    if not (summaries := _span_summaries(work, runs)):
        return None
    rows = tuple(
        (module, *(_span_cell(each.spans[axis]) for axis in AXES)) for module, each in summaries.items()
    )
    header = "Memory", *(f"{name.capitalize()}, in {axis.unit}" for name, axis in AXES.items())
    sentences = (
        f"The span study of seed {SEEDS[0]}. A span is none where the lowest rung does not hold, as when a policy has not learned the study's question. Of the rungs, the policies were trained only on "
        f"{', '.join(memory_jobs.TRAINED_RUNGS)}. A span beyond those is reached without training, and a longer training might reach further.",
    )
    return Section("Spans", sentences, Table(header, rows))


def _delay_ladder(work: Path, runs: Played) -> Section | None:
    if not (summaries := _span_summaries(work, runs)):
        return None
    ladders = {
        module: {r.rung: r.accuracy for r in each.ladders["delay"]} for module, each in summaries.items()
    }
    rungs = sorted({rung for ladder in ladders.values() for rung in ladder})
    rows = tuple(
        (module, *(_percent(ladder[rung].value) if ladder.get(rung) else "" for rung in rungs))
        for module, ladder in ladders.items()
    )
    lowest = next(iter(summaries.values())).ladders["delay"][0]
    sentences = (
        f"Choice accuracy at each delay of that study. Chance is {_percent(lowest.chance)}%, and a ladder stops once a policy is clearly below {100 * lowest.threshold:g}%.",
    )
    return Section("The delay ladder", sentences, Table(("Memory", *(f"{rung:,} s" for rung in rungs)), rows))


def _long(work: Path) -> Section | None:
    if not is_done(work, "memories/long/run"):
        return None
    (run,) = load_runs([work / "memories" / "long" / "run"])
    made = {task: choices(records) for task, records in {**by_task(run.records), "All": run.records}.items()}
    ps = holm([each.p_above_chance for each in made.values()])
    rows = tuple(
        (task, _rate(each.accuracy), _percent(each.chance), "yes" if p < ALPHA else "no")
        for (task, each), p in zip(made.items(), ps, strict=True)
    )
    sentences = (
        f"Of the {len(MEMORIES)} memories, {run.plan.tags['method']} did best on the scenes that the trainings above held out. It was trained anew, with one seed, for "
        f"{memory_jobs.LONG_STEPS} steps on {memory_jobs.LONG_DEMONSTRATIONS} demonstrations of each task at easy. It then played {run.plan.episodes} episodes of each at "
        f"{run.plan.settings.level}, which are longer and hold more facts. The tests are as above.",
    )
    table = Table(
        ("Task", "Choice accuracy", "Chance", "Above chance"), rows, strong=frozenset({len(rows) - 1})
    )
    return Section("The best memory on long", sentences, table)
