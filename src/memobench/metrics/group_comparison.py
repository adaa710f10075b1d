"""The differences between two methods, each trained with several seeds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import FAMILIES, Family
from memobench.errors import UsageError, option
from memobench.metrics.comparison import SIGNIFICANCE, check_comparable, holm, other_differences
from memobench.metrics.group_summary import Spread, spread_of
from memobench.metrics.rates import Trials, by_task, paper_rates
from memobench.metrics.seed_test import MIN_SEEDS, SceneCounts, least_p, seed_rates, seed_test
from memobench.results.groups import Group
from memobench.results.run import Run
from memobench.text_format import counted

GROUP_COMPARISON_FORMAT = 1

_Counts = dict[str, tuple[Family, SceneCounts, SceneCounts]]
"""For one rate, the family of each task that has a trial, and its results in A and in B."""


class GroupDifference(msgspec.Struct, frozen=True, kw_only=True):
    """One rate in the groups A and B. `value` is B's mean minus A's, from -1 to 1.

    The 95% interval and the p-values are None if a group has fewer than `MIN_SEEDS` seeds.
    """

    a: Spread
    b: Spread
    value: float
    low: float | None
    high: float | None
    scenes: int
    p: float | None
    """The two-sided p-value of the test over seeds and scenes."""
    p_holm: float | None
    """`p` after Holm's correction for the other tests of its table: overall, by family or by task."""

    @property
    def clear(self) -> bool:
        """Whether the corrected test is significant and the interval excludes zero."""
        if self.p_holm is None or self.low is None or self.high is None:
            return False
        return self.p_holm < SIGNIFICANCE and not self.low <= 0 <= self.high


GroupDifferences = dict[str, GroupDifference]


class GroupComparison(msgspec.Struct, frozen=True, kw_only=True):
    """The differences of group B from group A. Encoded as JSON, it is what `compare` prints for groups."""

    complete: bool
    shared: int
    """The number of episodes that every seed of both groups has scored."""
    format_version: int = GROUP_COMPARISON_FORMAT
    a: str
    b: str
    seeds_a: tuple[str, ...]
    seeds_b: tuple[str, ...]
    """The names of the seeds, in the order of each `Spread`'s values."""
    notes: tuple[str, ...]
    overall: GroupDifferences
    """Empty while a run lacks an episode, as `families` is."""
    families: dict[str, GroupDifferences]
    tasks: dict[str, GroupDifferences]


def compare_groups(a: Group, b: Group) -> GroupComparison:
    """Returns B minus A for each rate, at each seed's last training step, on the episodes that all have."""
    _check_groups(a, b)
    runs = [*a.finals, *b.finals]
    shared = set.intersection(*({(record.task, record.index) for record in run.records} for run in runs))
    if not shared:
        raise UsageError(
            f"The runs of {a.name} and {b.name} have no scored episode in common. Evaluate all on the same "
            f"{option('tasks')}, or set them side by side with `memobench report`."
        )
    episodes = [by_task(r for r in run.records if (r.task, r.index) in shared) for run in runs]
    rates = {name: _counts(episodes, len(a.seeds), t) for name, t in paper_rates(runs[0].plan).items()}
    family_of = {task: records[0].family for task, records in episodes[0].items()}
    families = {str(f): found for f in FAMILIES if (found := [t for t in family_of if family_of[t] == f])}
    complete = all(run.complete for run in runs)
    return GroupComparison(
        complete=complete,
        shared=len(shared),
        a=a.name,
        b=b.name,
        seeds_a=tuple(seed.name for seed in a.seeds),
        seeds_b=tuple(seed.name for seed in b.seeds),
        notes=tuple(_notes(a, b, len(shared))),
        overall=_table({"": list(family_of)}, rates, fail_together=True)[""] if complete else {},
        families=_table(families, rates) if complete else {},
        tasks=_table({task: [task] for task in family_of}, rates),
    )


def _check_groups(a: Group, b: Group) -> None:
    folders = {folder.resolve() for run in a.runs for folder in run.folders}
    if both := [run for run in b.runs if folders.intersection(f.resolve() for f in run.folders)]:
        raise UsageError(f"{both[0].name} is in both {a.name} and {b.name}. Give each run to one group.")
    first, second = a.finals[0], b.finals[0]
    # The test holds on different scenes too: it then finds no gain in pairing them.
    settings = msgspec.structs.replace(second.plan.settings, seed=first.plan.settings.seed)
    check_comparable(first, replace(second, plan=msgspec.structs.replace(second.plan, settings=settings)))


def _counts(episodes: Sequence[Mapping[str, list[EpisodeRecord]]], seeds_a: int, trials: Trials) -> _Counts:
    found: _Counts = {}
    for task, records in episodes[0].items():
        columns = {scene: column for column, scene in enumerate({record.scene for record in records})}
        column_of = {record.index: columns[record.scene] for record in records}
        counts = np.zeros((2, len(episodes), len(columns)))
        for row, run in enumerate(episodes):
            for record in run[task]:
                results = list(trials(record))
                counts[:, row, column_of[record.index]] += sum(results), len(results)
        hits, tried = counts[:, :, counts[1].any(0)]
        if tried.any(1).all():
            sides = slice(seeds_a), slice(seeds_a, None)
            a, b = (SceneCounts(hits[side], tried[side], 1.0) for side in sides)
            found[task] = records[0].family, a, b
    return found


def _table(
    rows: Mapping[str, Sequence[str]], rates: Mapping[str, _Counts], *, fail_together: bool = False
) -> dict[str, GroupDifferences]:
    """Returns the differences of each row's tasks, with p-values that are corrected together.

    Args:
        fail_together: Whether a seed that fails wholly does so in all the rates at once. `least_p` is then
            the chance of one event, and needs no correction.
    """
    found = {
        (row, name): _difference([counts[task] for task in tasks if task in counts])
        for row, tasks in rows.items()
        for name, counts in rates.items()
        if counts.keys() & tasks
    }
    tested = {
        key: (d.p, least_p(len(d.a.values), len(d.b.values))) for key, d in found.items() if d.p is not None
    }
    corrected = holm([p if fail_together else max(p, least) for p, least in tested.values()])
    for (key, (p, least)), p_holm in zip(tested.items(), corrected, strict=True):
        found[key] = msgspec.structs.replace(found[key], p=max(p, least), p_holm=max(p_holm, least))
    return {row: {name: d for (of, name), d in found.items() if of == row} for row in rows}


def _difference(tasks: Sequence[tuple[Family, SceneCounts, SceneCounts]]) -> GroupDifference:
    """Returns one difference. All families weigh the same in it, and all the tasks of a family."""
    sizes = Counter(family for family, _, _ in tasks)
    a = [replace(counts, weight=1 / sizes[family] / len(sizes)) for family, counts, _ in tasks]
    b = [replace(counts, weight=1 / sizes[family] / len(sizes)) for family, _, counts in tasks]
    first, second = spread_of(seed_rates(a).tolist()), spread_of(seed_rates(b).tolist())
    test = seed_test(a, b) if min(len(first.values), len(second.values)) >= MIN_SEEDS else None
    return GroupDifference(
        a=first,
        b=second,
        value=second.mean - first.mean,
        low=test.low if test else None,
        high=test.high if test else None,
        scenes=sum(counts.hits.shape[1] for counts in a),
        p=test.p if test else None,
        p_holm=None,
    )


def _notes(a: Group, b: Group, shared: int) -> Iterator[str]:
    runs: list[Run] = [*a.finals, *b.finals]
    yield from (*a.notes, *b.notes, *(note for run in runs for note in run.notes))
    if alone := sum(len(run.records) - shared for run in runs):
        yield f"Left out: {counted(alone, 'episode')} that not every run has."
    if changed := other_differences(a.finals[0], b.finals[0]):
        yield f"The groups also differ in {changed}."
