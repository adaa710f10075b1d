"""Paired differences between two runs, on the episodes that both have scored."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import FAMILIES, MAX_TWINS, OPERATIONS, Operation
from memobench.errors import UsageError, option
from memobench.metrics.intervals import Stratum, margins, weighted_share
from memobench.metrics.rates import (
    Trials,
    by_task,
    checkpoints_of,
    chose_right,
    made_choice,
    paper_rates,
    task_strata,
)
from memobench.results.run import Run
from memobench.text_format import counted, listed

COMPARISON_FORMAT = 1
SIGNIFICANCE = 0.05
EXACT_UP_TO = 14
"""The test is exact if at most this many scenes differ. With more, it draws 2 ** EXACT_UP_TO sign patterns
from a fixed seed."""
SAME_IN_BOTH = ("split", "seed", "level", "probe")
"""The settings that two runs must share, since they decide which episodes are run or how they are scored."""

Pair = tuple[EpisodeRecord, EpisodeRecord]


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """One rate in runs A and B. `value` is B minus A, from -1 to 1, and `low` to `high` its 95% interval."""

    a: float
    b: float
    value: float
    low: float
    high: float
    n: int
    p: float
    """The two-sided p-value of a permutation test that exchanges the two runs within whole scenes."""
    p_holm: float
    """`p` after Holm's correction for the other tests of its table: overall, by family or by task."""

    @property
    def clear(self) -> bool:
        """Whether the corrected test is significant and the interval excludes zero."""
        return self.p_holm < SIGNIFICANCE and not self.low <= 0 <= self.high


class ComparedRate(Difference, frozen=True, kw_only=True):
    """A `Difference` in a table of a comparison, with the size of its sample."""

    scenes: int
    """The number of scenes that have a trial. They are the units of the test."""
    episodes_needed: int | None
    """None unless the sample is too small for any difference to be clear. Then it is the number of episodes
    of each task with which a difference in every scene would be. A smaller difference needs more."""


Differences = dict[str, ComparedRate]
"""Differences by name, such as `msr` from `paper_rates`. A rate that has no trial is left out."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """The differences of run B from run A. Encoded as JSON, it is what `compare --format json` prints."""

    complete: bool
    shared: int
    """The number of episodes that both runs have scored."""
    format_version: int = COMPARISON_FORMAT
    a: str
    b: str
    notes: tuple[str, ...]
    overall: Differences
    """Empty while either run lacks an episode."""
    choice_accuracy: Differences = {}
    """Over the checkpoints at which both runs made a choice: `overall`, and for each operation. Empty while
    either run lacks an episode, and for runs that are scored by goals."""
    families: dict[str, Differences]
    tasks: dict[str, Differences]


def shared_episodes(a: Sequence[EpisodeRecord], b: Sequence[EpisodeRecord]) -> list[Pair]:
    others = {(record.task, record.index): record for record in b}
    return [(record, other) for record in a if (other := others.get((record.task, record.index)))]


def difference(pairs: Sequence[Pair], trials: Trials, *, pooled: bool = False) -> Difference | None:
    """Returns B minus A in one rate, or None if it has no trial.

    `trials` must give the same number of trials for both episodes of a pair. With `pooled`, all trials weigh
    the same. Otherwise all families do, and all the tasks of a family.
    """
    first, second = (task_strata([pair[side] for pair in pairs], trials) for side in (0, 1))
    if pooled:
        first, second = ([Stratum(task.scenes, task.trials) for task in side] for side in (first, second))
    rescaled, shifts = [], []
    for before, after in zip(first, second, strict=True):
        gains = [(y - x, n) for (x, n), (y, _) in zip(before.scenes, after.scenes, strict=True)]
        # Rescaled from [-1, 1] to [0, 1], a difference gets its interval as a rate does.
        rescaled.append(Stratum([((n + gain) / 2, n) for gain, n in gains], before.weight))
        scale = before.weight / before.trials
        shifts += [gain * scale for gain, _ in gains if gain]
    if not rescaled:
        return None
    a, b, p = weighted_share(first), weighted_share(second), sign_flip_test(shifts)
    down, up = margins(rescaled)
    low, high, n = b - a - 2 * down, b - a + 2 * up, sum(task.trials for task in first)
    return Difference(a=a, b=b, value=b - a, low=low, high=high, n=n, p=p, p_holm=p)


def sign_flip_test(shifts: Sequence[float]) -> float:
    """Returns the probability that the scenes' differences, given random signs, have as large a sum."""
    exact = len(shifts) <= EXACT_UP_TO
    random, sums = np.random.default_rng(0), np.zeros(1 if exact else 2**EXACT_UP_TO)
    for size, count in zip(*np.unique(np.abs(shifts), return_counts=True), strict=True):
        if exact:
            for _ in range(count):
                sums = np.concatenate([sums - size, sums + size])
        else:
            sums += size * (2 * random.binomial(count, 0.5, len(sums)) - count)
    as_large = int(np.sum(np.abs(sums) >= abs(sum(shifts)) - 1e-12))
    return as_large / len(sums) if exact else (as_large + 1) / (len(sums) + 1)


def _differences(
    groups: dict[str, list[Pair]], measures: dict[str, Trials], twins: Mapping[str, int], pooled: bool = False
) -> dict[str, Differences]:
    """Returns the rows of one table, whose p-values are corrected together."""
    found = {
        (group, name): d
        for group, pairs in groups.items()
        for name, trials in measures.items()
        if (d := difference(pairs, trials, pooled=pooled))
    }
    counted_scenes = [
        {(first.task, first.scene) for first, _ in groups[group] if list(measures[name](first))}
        for group, name in found
    ]
    corrected = holm([d.p for d in found.values()])
    # The smallest p that a test can give is that of all its scenes differing the same way.
    smallest = holm([2.0 ** (1 - len(scenes)) for scenes in counted_scenes])
    table: dict[str, Differences] = {group: {} for group in groups}
    for (group, name), scenes, p, best in zip(found, counted_scenes, corrected, smallest, strict=True):
        needed = _episodes_needed(groups[group], scenes, len(found), twins) if best >= SIGNIFICANCE else None
        fields = msgspec.structs.asdict(msgspec.structs.replace(found[group, name], p_holm=p))
        table[group][name] = ComparedRate(**fields, scenes=len(scenes), episodes_needed=needed)
    return table


def _episodes_needed(
    pairs: Sequence[Pair], scenes: set[tuple[str, int]], tests: int, twins: Mapping[str, int]
) -> int:
    """Returns the episodes of each task with which a test could be significant in a table of `tests` tests.

    It counts whole scenes, and takes the share of them that have a trial to stay as it is in `scenes`.
    """
    tasks = {task for task, _ in scenes}
    share = len(scenes) / len({(first.task, first.scene) for first, _ in pairs if first.task in tasks})
    needed = math.floor(math.log2(2 * tests / SIGNIFICANCE)) + 1
    return next(n for n in itertools.count(1) if share * sum(n // twins[task] for task in tasks) >= needed)


def _twin_counts(records: Sequence[EpisodeRecord]) -> dict[str, int]:
    """Returns how many episodes share a scene in each task, or the most that can if only one was played."""
    return {
        task: min((r.index // r.scene for r in episodes if r.scene), default=MAX_TWINS)
        for task, episodes in by_task(records).items()
    }


def _choice_accuracy(pairs: Sequence[Pair], twins: Mapping[str, int]) -> Differences:
    def right_at(operation: Operation) -> Trials:
        return lambda record: map(chose_right, checkpoints_of([record], operation))

    measures: dict[str, Trials] = {"overall": lambda record: map(chose_right, record.checkpoints)}
    measures |= {operation: right_at(operation) for operation in OPERATIONS}
    return _differences({"": list(map(_both_chose, pairs))}, measures, twins, pooled=True)[""]


def _both_chose(pair: Pair) -> Pair:
    """Returns the pair with only the checkpoints at which both episodes have a choice."""
    keep = [all(map(made_choice, both)) for both in zip(*(r.checkpoints for r in pair), strict=True)]
    first, second = (
        msgspec.structs.replace(r, checkpoints=tuple(itertools.compress(r.checkpoints, keep))) for r in pair
    )
    return first, second


def holm(ps: Sequence[float]) -> list[float]:
    """Applies Holm's correction to the p-values of a family of tests, and returns them in the order given."""
    adjusted, floor = list(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        adjusted[place] = floor = min(1.0, max(floor, ps[place] * (len(ps) - rank)))
    return adjusted


def compare(a: Run, b: Run) -> Comparison:
    """Returns B minus A for each rate. Raises `UsageError` if the runs' episodes cannot be paired."""
    check_comparable(a, b)
    pairs = shared_episodes(a.records, b.records)
    if not pairs:
        raise UsageError(
            f"{a.name} and {b.name} have no scored episode in common. Evaluate both on the same "
            f"{option('tasks')}, or set them side by side with `memobench report`."
        )
    measures = paper_rates(a.plan)
    families = {str(f): found for f in FAMILIES if (found := [p for p in pairs if p[0].family == f])}
    tasks = {name: [p for p in pairs if p[0].task == name] for name in by_task(first for first, _ in pairs)}
    twins = dict.fromkeys(tasks, 1) if a.plan.goal_protocol else _twin_counts(a.records + b.records)
    complete = a.complete and b.complete
    return Comparison(
        complete=complete,
        shared=len(pairs),
        a=a.name,
        b=b.name,
        notes=(*a.notes, *b.notes, *_notes(a, b, len(pairs))),
        overall=_differences({"": pairs}, measures, twins)[""] if complete else {},
        choice_accuracy=_choice_accuracy(pairs, twins) if complete and not a.plan.goal_protocol else {},
        families=_differences(families, measures, twins) if complete else {},
        tasks=_differences(tasks, measures, twins),
    )


def check_comparable(a: Run, b: Run) -> None:
    """Raises `UsageError` if two runs were given different episodes, or score them differently."""
    remedy = "Evaluate both alike, or set them side by side with `memobench report`."
    for name in SAME_IN_BOTH:
        first, second = getattr(a.plan.settings, name), getattr(b.plan.settings, name)
        if first != second:
            raise UsageError(
                f"{option(name)} is {first} in {a.name} and {second} in {b.name}, so their episodes "
                f"cannot be paired. {remedy}"
            )
    first, second = _where_run(a), _where_run(b)
    if first != second:
        raise UsageError(
            f"{a.name} was run {first} and {b.name} {second}, so their rates cannot be paired. {remedy}"
        )
    others = {task.name: task for task in b.plan.tasks}
    for task in a.plan.tasks:
        other = others.get(task.name, task)
        if other.custom != task.custom:
            raise UsageError(
                f"The task {task.name} has other custom objects or fixtures in {a.name} than in {b.name}, "
                f"so its episodes cannot be paired. {remedy}"
            )
        if other != task:
            raise UsageError(
                f"The task {task.name} is not the same in {a.name} (version {task.version}) and in {b.name} "
                f"(version {other.version}), so its episodes cannot be paired. {remedy}"
            )


def _where_run(run: Run) -> str:
    if protocol := run.plan.goal_protocol:
        return f"on {protocol.simulator} with {option('memory_level', protocol.memory_level)}"
    return "on memobench's own tasks"


def _notes(a: Run, b: Run, shared: int) -> Iterator[str]:
    for run in (a, b):
        if alone := len(run.records) - shared:
            yield f"Left out: {counted(alone, 'episode')} that only {run.name} has."
    if changed := other_differences(a, b):
        yield f"The runs also differ in {changed}."


def other_differences(a: Run, b: Run) -> str | None:
    """Returns in words the settings and versions in which two runs differ, or None if there are none."""
    first, second = (
        {**msgspec.structs.asdict(run.plan.settings), **run.plan.versions, "renderer": run.plan.renderer}
        | (msgspec.structs.asdict(run.plan.goal_protocol) if run.plan.goal_protocol else {})
        for run in (a, b)
    )
    changed = [name for name in first if first[name] != second.get(name)]
    return listed(changed) if changed else None
