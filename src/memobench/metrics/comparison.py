"""Differences between two runs, on the episodes that both have scored."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from memobench.core.record import EpisodeRecord
from memobench.core.vocabulary import FAMILIES
from memobench.errors import UsageError
from memobench.metrics.intervals import Stratum, margins, weighted_share
from memobench.metrics.rates import Trials, paper_rates, strata
from memobench.phrasing import counted, listed
from memobench.results.run import Run

COMPARISON_FORMAT = 1
SIGNIFICANCE = 0.05
EXACT_UP_TO = 14
"""Scenes that differ. With more, 2 ** EXACT_UP_TO sign patterns are drawn, from a fixed seed."""
SAME_IN_BOTH = ("split", "level", "probe")
"""Settings that decide which episodes are played, or what their verdicts mean."""

Pair = tuple[EpisodeRecord, EpisodeRecord]


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """One rate in two runs. `value`, `low` and `high` are of B minus A, from -1 to 1."""

    a: float
    b: float
    value: float
    low: float
    high: float
    n: int
    p: float
    """Two-sided, from exchanging the two runs within whole scenes."""
    p_holm: float
    """The same, allowing for the other tests of its scope: overall, all families, or all tasks."""

    @property
    def clear(self) -> bool:
        """Whether the test and the interval both tell it from zero."""
        return self.p_holm < SIGNIFICANCE and not self.low <= 0 <= self.high


Differences = dict[str, Difference]
"""By `sr`, `msr`, `mur` and `mcr`, and on LIBERO `msr_ordered` and so on. One that does not exist is
left out."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    complete: bool
    shared: int
    """Episodes that both runs have scored."""
    format_version: int = COMPARISON_FORMAT
    a: str
    b: str
    notes: tuple[str, ...]
    overall: Differences
    """Empty while either run lacks an episode."""
    families: dict[str, Differences]
    tasks: dict[str, Differences]


def shared_episodes(a: Sequence[EpisodeRecord], b: Sequence[EpisodeRecord]) -> list[Pair]:
    others = {(record.task, record.index): record for record in b}
    return [(record, other) for record in a if (other := others.get((record.task, record.index)))]


def difference(pairs: Sequence[Pair], trials: Trials) -> Difference | None:
    """`trials` must give as many verdicts for one episode of a pair as for the other."""
    first, second = (strata([pair[side] for pair in pairs], trials) for side in (0, 1))
    halved, shifts = [], []
    for before, after in zip(first, second, strict=True):
        gains = [(y - x, n) for (x, n), (y, _) in zip(before.scenes, after.scenes, strict=True)]
        # A difference from -1 to 1, moved to lie from 0 to 1, gets its interval as a rate does.
        halved.append(Stratum([((n + gain) / 2, n) for gain, n in gains], before.weight))
        scale = before.weight / before.trials
        shifts += [gain * scale for gain, _ in gains if gain]
    if not halved:
        return None
    a, b, p = weighted_share(first), weighted_share(second), _sign_flip(shifts)
    down, up = margins(halved)
    low, high, n = b - a - 2 * down, b - a + 2 * up, sum(task.trials for task in first)
    return Difference(a=a, b=b, value=b - a, low=low, high=high, n=n, p=p, p_holm=p)


def _sign_flip(shifts: Sequence[float]) -> float:
    """How often the scenes' differences, each with a random sign, add up to as much as they did."""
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


def _scope(groups: dict[str, list[Pair]], measures: dict[str, Trials]) -> dict[str, Differences]:
    found = {
        group: {name: d for name, trials in measures.items() if (d := difference(pairs, trials))}
        for group, pairs in groups.items()
    }
    tests = [(row, name) for row in found.values() for name in row]
    for (row, name), p in zip(tests, holm([row[name].p for row, name in tests]), strict=True):
        row[name] = msgspec.structs.replace(row[name], p_holm=p)
    return found


def holm(ps: Sequence[float]) -> list[float]:
    """The p-values of a family of tests, each allowing for the others, in the order given."""
    adjusted, floor = list(ps), 0.0
    for rank, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        adjusted[place] = floor = min(1.0, max(floor, ps[place] * (len(ps) - rank)))
    return adjusted


def compare(a: Run, b: Run) -> Comparison:
    """Raises `UsageError` if the runs did not play the same episodes."""
    _check_alike(a, b)
    pairs = shared_episodes(a.records, b.records)
    if not pairs:
        raise UsageError(
            f"{a.name} and {b.name} have no scored episode in common. Evaluate both on the same --tasks, or "
            "set them side by side with `memobench report`."
        )
    measures = paper_rates(a.plan)
    families = {name: [pair for pair in pairs if pair[0].family == name] for name in FAMILIES}
    tasks: dict[str, list[Pair]] = {}
    for pair in pairs:
        tasks.setdefault(pair[0].task, []).append(pair)
    complete = a.complete and b.complete
    return Comparison(
        complete=complete,
        shared=len(pairs),
        a=a.name,
        b=b.name,
        notes=(*a.notes, *b.notes, *_notes(a, b, len(pairs))),
        overall=_scope({"": pairs}, measures)[""] if complete else {},
        families=_scope({name: found for name, found in families.items() if found and complete}, measures),
        tasks=_scope(tasks, measures),
    )


def _check_alike(a: Run, b: Run) -> None:
    remedy = "Evaluate both alike, or set them side by side with `memobench report`."
    for name in SAME_IN_BOTH:
        first, second = getattr(a.plan.settings, name), getattr(b.plan.settings, name)
        if first != second:
            raise UsageError(
                f"--{name} is {first} in {a.name} and {second} in {b.name}, so their episodes cannot be "
                f"paired. {remedy}"
            )
    first, second = (
        f"on LIBERO with --memory-level {run.plan.goal_protocol.memory_level}"
        if run.plan.goal_protocol
        else "on memobench's own tasks"
        for run in (a, b)
    )
    if first != second:
        raise UsageError(
            f"{a.name} was run {first} and {b.name} {second}, so their rates cannot be paired. {remedy}"
        )
    others = {task.name: task for task in b.plan.tasks}
    for task in a.plan.tasks:
        other = others.get(task.name, task)
        if other != task:
            raise UsageError(
                f"The task {task.name} is not the same in {a.name} (version {task.version}) and in {b.name} "
                f"(version {other.version}), so its episodes cannot be paired. {remedy}"
            )


def _notes(a: Run, b: Run, shared: int) -> Iterator[str]:
    for run in (a, b):
        if alone := len(run.records) - shared:
            yield f"Left out: {counted(alone, 'episode')} that only {run.name} has."
    first, second = (
        {**msgspec.structs.asdict(run.plan.settings), **run.plan.versions, "renderer": run.plan.renderer}
        | (msgspec.structs.asdict(run.plan.goal_protocol) if run.plan.goal_protocol else {})
        for run in (a, b)
    )
    if changed := [name for name in first if first[name] != second.get(name)]:
        yield f"The runs also differ in {listed(changed)}."
