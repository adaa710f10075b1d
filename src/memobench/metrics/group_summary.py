"""The mean and spread of each method's rates over its training seeds, and its curve over training steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean, stdev

import msgspec

from memobench.core.look import HeldOut, Look
from memobench.core.taxonomy import Family
from memobench.metrics.diagnosis import Diagnosis, Fault
from memobench.metrics.rates import Scores, score
from memobench.metrics.scalars import flat_rates
from memobench.metrics.summary import Summary, summarize
from memobench.results.groups import Group, TrainingSeed, training_step
from memobench.results.run import Run
from memobench.text_format import counted, listed

GROUP_REPORT_FORMAT = 1


class Spread(msgspec.Struct, frozen=True):
    """One rate over training seeds, from 0 to 1."""

    mean: float
    sd: float | None
    """The sample standard deviation. None with one seed."""
    values: tuple[float | None, ...]
    """The rate of each seed. None where it has none, as when it never made a choice."""


Spreads = dict[str, Spread]
"""By the rate's path within `Scores`, such as `msr` or `operations/update/choice_accuracy`."""


class SeedSummary(msgspec.Struct, frozen=True, kw_only=True):
    """One training seed, at its last training step."""

    seed: str
    step: float | None
    run: str
    headline: str
    faults: tuple[Fault, ...]


class GroupDiagnosis(msgspec.Struct, frozen=True, kw_only=True):
    """The diagnoses of a method's seeds, counted. Their episodes are never pooled."""

    headline: str
    """Such as `Fails at update checkpoints in 1 of 3 seeds`."""
    faults: dict[Fault, tuple[str, ...]]
    """The seeds that have each fault."""


class StepSummary(msgspec.Struct, frozen=True):
    """The overall rates at one training step. A seed with no complete run there has None for its values."""

    step: float
    overall: Spreads


class GroupSummary(msgspec.Struct, frozen=True, kw_only=True):
    """One method. `overall` and a family hold no rate while a seed lacks one of their episodes."""

    name: str
    complete: bool
    notes: tuple[str, ...]
    diagnosis: GroupDiagnosis
    seeds: tuple[SeedSummary, ...]
    overall: Spreads
    families: dict[Family, Spreads]
    tasks: dict[str, Spreads]
    curve: tuple[StepSummary, ...]
    """Empty unless a seed was evaluated at several steps."""
    look: Look = "plain"
    unseen: tuple[HeldOut, ...] = ()


class GroupReport(msgspec.Struct, frozen=True, kw_only=True):
    """Encoded as JSON, it is what `report` prints for groups."""

    complete: bool
    format_version: int = GROUP_REPORT_FORMAT
    warnings: tuple[str, ...]
    groups: tuple[GroupSummary, ...]


def spread_of(values: Sequence[float | None]) -> Spread:
    known = [value for value in values if value is not None]
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None, tuple(values))


def summarize_groups(groups: Sequence[Group]) -> tuple[GroupReport, list[list[Summary]]]:
    """Returns the report, and for each group the summary of each seed's last run."""
    summaries = [[summarize(run) for run in group.finals] for group in groups]
    found = tuple(map(_summarize_group, groups, summaries))
    warnings = (*(_incomplete(group) for group in groups), _unlike(groups))
    complete = all(group.complete for group in found)
    return GroupReport(complete=complete, warnings=tuple(filter(None, warnings)), groups=found), summaries


def alone(summary: Summary) -> GroupSummary:
    """Returns one run as a group, for the tables and figures that take groups."""
    return _of_summaries(summary.name, [summary.name], [summary])


def _summarize_group(group: Group, summaries: Sequence[Summary]) -> GroupSummary:
    found = _of_summaries(group.name, [seed.name for seed in group.seeds], summaries)
    steps = map(training_step, group.finals)
    return msgspec.structs.replace(
        found,
        complete=all(run.complete for run in group.runs),
        notes=(*group.notes, *found.notes),
        seeds=tuple(
            msgspec.structs.replace(s, step=step) for s, step in zip(found.seeds, steps, strict=True)
        ),
        curve=_curve(group.seeds),
    )


def _of_summaries(name: str, seeds: Sequence[str], summaries: Sequence[Summary]) -> GroupSummary:
    first = summaries[0]
    return GroupSummary(
        look=summaries[0].settings.look,
        unseen=summaries[0].settings.unseen,
        name=name,
        complete=all(summary.complete for summary in summaries),
        notes=tuple(dict.fromkeys(note for summary in summaries for note in summary.notes)),
        diagnosis=_diagnosis(seeds, summaries),
        seeds=tuple(
            SeedSummary(
                seed=seed, step=None, run=s.name, headline=s.diagnosis.headline, faults=s.diagnosis.faults
            )
            for seed, s in zip(seeds, summaries, strict=True)
        ),
        overall=_of_all([s.overall for s in summaries]),
        families={family: _of_all([s.families[family] for s in summaries]) for family in first.families},
        tasks={task: _of_all([s.tasks[task] for s in summaries]) for task in first.tasks},
        curve=(),
    )


def _spreads(scores: Sequence[Scores]) -> Spreads:
    rates = [{path[1:]: value for path, value in flat_rates(each, "")} for each in scores]
    return {path: spread_of([seed.get(path) for seed in rates]) for each in rates for path in each}


def _of_all(scores: Sequence[Scores]) -> Spreads:
    """Returns no rate if a seed has none, since the mean of the others could flatter the method."""
    return _spreads(scores) if all(any(each.rates) for each in scores) else {}


def _curve(seeds: Sequence[TrainingSeed]) -> tuple[StepSummary, ...]:
    def overall(run: Run | None) -> Scores:
        return score(run.records, run.plan) if run and run.complete else Scores()

    if all(len(seed.runs) == 1 for seed in seeds):
        return ()
    by_step = [{training_step(run) or 0: run for run in seed.runs} for seed in seeds]
    steps = sorted({step for runs in by_step for step in runs})
    return tuple(StepSummary(step, _spreads([overall(runs.get(step)) for runs in by_step])) for step in steps)


def _diagnosis(seeds: Sequence[str], summaries: Sequence[Summary]) -> GroupDiagnosis:
    diagnoses = [summary.diagnosis for summary in summaries]
    faults = {
        fault: tuple(seed for seed, other in zip(seeds, diagnoses, strict=True) if fault in other.faults)
        for found in diagnoses
        for fault in found.faults
    }
    if summaries[0].goal_protocol:
        total = sum(summary.episodes.scored for summary in summaries)
        failed = sum(sum(summary.failure_modes.values()) for summary in summaries)
        headline = (
            f"{total - failed:,} of {counted(total, 'episode')} succeeded, over {counted(len(seeds), 'seed')}"
        )
    else:
        parts = _findings(diagnoses)
        headline = "; ".join(f"{part} in {count} of {counted(len(seeds), 'seed')}" for part, count in parts)
    return GroupDiagnosis(headline=headline.capitalize(), faults=faults)


def _findings(diagnoses: Sequence[Diagnosis]) -> Iterator[tuple[str, int]]:
    """Yields each finding of the seeds' headlines with the number of its seeds. Good news comes last."""
    failing: dict[tuple[bool, ...], list[str]] = {}
    for operation in diagnoses[0].operations:
        seeds = tuple(found.operations[operation].verdict in ("fails", "follows") for found in diagnoses)
        if any(seeds):
            failing.setdefault(seeds, []).append(operation)
    for seeds, operations in failing.items():
        yield f"fails at {listed(operations)} checkpoints", sum(seeds)
    others = Counter(part for found in diagnoses for part in found.headline.lower().split("; "))
    for part in sorted(others, key=lambda part: part.startswith("no ")):
        if not part.startswith("fails at "):
            yield part, others[part]


def _incomplete(group: Group) -> str | None:
    if not (names := [run.name for run in group.runs if not run.complete]):
        return None
    more = f" and {counted(len(names) - 1, 'other run')} lack" if names[1:] else " lacks"
    return f"Incomplete: in {group.name}, {names[0]}{more} episodes, so some means are missing."


def _unlike(groups: Sequence[Group]) -> str | None:
    """Returns a warning if two groups were given different tests."""
    for a, b in combinations(groups, 2):
        first, second = a.finals[0].plan, b.finals[0].plan
        tasks = [{(task.name, task.version, task.custom) for task in plan.tasks} for plan in (first, second)]
        changed = ["their tasks or task versions"] * (tasks[0] != tasks[1])
        changed += [
            n
            for n in ("split", "level", "probe", "look", "unseen")
            if getattr(first.settings, n) != getattr(second.settings, n)
        ]
        if changed:
            return f"{a.name} and {b.name} differ in {listed(changed)}, so their means cannot be compared."
    return None
