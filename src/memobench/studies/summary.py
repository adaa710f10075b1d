"""Every number of a study. As JSON, this is `report --format json` of its folder."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.core.vocabulary import OPERATIONS, Operation
from memobench.metrics import rates
from memobench.metrics.comparison import Difference, Pair, difference, holm, shared_episodes
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import Trials, chance_of, chose_right, made_choice
from memobench.metrics.summary import PROBE_NOTE
from memobench.phrasing import counted
from memobench.results.run import Run
from memobench.studies.conditions import Kind
from memobench.studies.failure_shares import Share, share_of_failures
from memobench.studies.folder import Study

OUTCOME_FORMAT = 1
SPLIT_CONDITIONS = ("baseline", "oracle", "scripted", "oracle-scripted")
SPLIT_WEIGHTS = {"memory": (0.5, -0.5, 0.5, -0.5), "motor": (0.5, 0.5, -0.5, -0.5), "rest": (0, 0, 0, 1)}
"""Of each condition's failures. A remedy is credited with the mean of what it removes when it is applied
first and when it is applied second, so that an episode which needs both counts half for each."""


class Measure(msgspec.Struct, frozen=True, kw_only=True):
    rate: Rate
    chance: float | None = None
    """For a choice accuracy. So is `p_above_chance`."""
    p_above_chance: float | None = None
    change: Difference | None = None
    """From the baseline. None for the baseline, and for another level, whose episodes are other ones."""


class Condition(msgspec.Struct, frozen=True):
    settings: Settings
    scored: int
    measures: dict[str, Measure] = {}


class StudySummary(msgspec.Struct, frozen=True, kw_only=True):
    """It has no rate while an episode is missing."""

    complete: bool
    format_version: int = OUTCOME_FORMAT
    study: Kind
    policy: str
    tasks: tuple[str, ...]
    planned: int | None
    """Episodes in each condition. None if no condition has been started."""
    notes: tuple[str, ...]
    conditions: dict[str, Condition]
    gap_closed: dict[str, Share] = {}
    """Oracle: by rate, (oracle − baseline) / (1 − baseline). A rate with no gap is left out."""
    failure_split: dict[str, Share] = {}
    """Oracle: the baseline's failed episodes, as `memory`, `motor` and `rest`."""
    follows: dict[str, Measure] = {}
    """Order: how many of the choices under a swapped history fit the `swapped` one, and the `true` one."""


def summarize_study(study: Study) -> StudySummary:
    plan, runs = study.plan, study.runs
    first = next(iter(runs.values()), None)
    outcome = StudySummary(
        complete=len(runs) == len(plan.conditions) and all(run.complete for run in runs.values()),
        study=plan.study,
        policy=plan.policy,
        tasks=tuple(task.name for task in first.plan.tasks) if first else (),
        planned=first.planned if first else None,
        notes=(*plan.notes, *_notes(runs)),
        conditions={
            name: Condition(settings, len(runs[name].records) if name in runs else 0)
            for name, settings in plan.conditions.items()
        },
    )
    if not outcome.complete or first is None:
        return outcome
    measures = _with_holm({name: _measures(plan.study, run, first) for name, run in runs.items()})
    conditions = {name: replace(found, measures=measures[name]) for name, found in outcome.conditions.items()}
    return replace(
        outcome,
        conditions=conditions,
        gap_closed=_gap_closed(first, runs["oracle"]) if "oracle" in runs else {},
        failure_split=_failure_split(runs),
        follows=_follows(runs["swapped"].records) if "swapped" in runs else {},
    )


def _notes(runs: dict[str, Run]) -> Iterator[str]:
    if any(run.plan.settings.probe for run in runs.values()):
        yield PROBE_NOTE
    for name, run in runs.items():
        yield from run.notes
        if errors := sum(record.status == "policy_error" for record in run.records):
            yield f"In {name}, {counted(errors, 'episode')} ended in a policy error, not a memory failure."
    for baseline in list(runs.values())[:1]:
        shown = [c.cue_shown for record in baseline.records for c in record.checkpoints]
        if baseline.plan.goal_protocol:
            yield _about_libero(baseline.plan.goal_protocol, unseen=False in shown)
        elif missed := shown.count(False):
            yield (
                f"In {baseline.name}, no frame sent to the policy held the cue at {missed:,} of "
                f"{counted(missed + shown.count(True), 'checkpoint')} reached."
            )


def _about_libero(protocol: GoalProtocol, unseen: bool) -> str:
    return (
        f"The tasks ran on LIBERO, at memory level {protocol.memory_level} and for up to "
        f"{protocol.max_steps:,} steps. MSR, MUR and MCR count checkpoints met in any order; in their "
        "ordered forms one counts only if all earlier ones were met too."
        + " The policy was not shown the prompt videos."
        * unseen
    )


def _prefixes(run: Run) -> dict[str, Trials]:
    longest = max(len(record.checkpoints) for record in run.records)
    return {f"prefix_{k}": rates.passes_first(k) for k in range(1, longest + 1)}


def _measures(kind: Kind, run: Run, baseline: Run) -> dict[str, Measure]:
    paired = run is not baseline and run.plan.settings.level == baseline.plan.settings.level
    pairs = shared_episodes(baseline.records, run.records) if paired else []
    if kind == "forgetting":
        return {
            operation or "accuracy": measure
            for operation in (None, *OPERATIONS)
            if (measure := _accuracy(run.records, pairs, operation))
        }
    counts = (
        _prefixes(run) if kind == "order" and not run.plan.settings.probe else rates.paper_rates(run.plan)
    )
    return {
        name: Measure(rate=rate, change=difference(pairs, trials))
        for name, trials in counts.items()
        if (rate := rates.mean_rate(run.records, trials))
    }


def _accuracy(
    records: Sequence[EpisodeRecord], pairs: Sequence[Pair] = (), operation: Operation | None = None
) -> Measure | None:
    made = rates.choices(records, lambda checkpoint: operation in (None, checkpoint.operation))
    if made is None:
        return None
    change = difference(
        [_chosen_in_both(*pair) for pair in pairs],
        lambda record: [chose_right(c) for c in record.checkpoints if operation in (None, c.operation)],
    )
    return Measure(rate=made.accuracy, chance=made.chance, p_above_chance=made.p_above_chance, change=change)


def _chosen_in_both(a: EpisodeRecord, b: EpisodeRecord) -> Pair:
    both = [pair for pair in zip(a.checkpoints, b.checkpoints, strict=True) if all(map(made_choice, pair))]
    return replace(a, checkpoints=tuple(x for x, _ in both)), replace(
        b, checkpoints=tuple(y for _, y in both)
    )


def _with_holm(measures: dict[str, dict[str, Measure]]) -> dict[str, dict[str, Measure]]:
    tests = [(row, name, m.change) for row in measures.values() for name, m in row.items() if m.change]
    for (row, name, change), p in zip(tests, holm([change.p for *_, change in tests]), strict=True):
        row[name] = replace(row[name], change=replace(change, p_holm=p))
    return measures


def _gap_closed(baseline: Run, oracle: Run) -> dict[str, Share]:
    return {
        name: share
        for name, trials in rates.paper_rates(baseline.plan).items()
        if (share := share_of_failures([baseline.records, oracle.records], (1, -1), trials))
    }


def _failure_split(runs: dict[str, Run]) -> dict[str, Share]:
    if not runs.keys() >= set(SPLIT_CONDITIONS):
        return {}
    records = [runs[name].records for name in SPLIT_CONDITIONS]
    return {
        cause: share
        for cause, weights in SPLIT_WEIGHTS.items()
        if (share := share_of_failures(records, weights, rates.successes))
    }


def _follows(records: Sequence[EpisodeRecord]) -> dict[str, Measure]:
    """The choices, scored again by each history. One counts only where the two share no right option."""

    def scored_by(history: str, record: EpisodeRecord) -> EpisodeRecord:
        checkpoints = []
        for c in record.checkpoints:
            if made_choice(c) and c.swapped and not set(c.swapped) & set(c.expected):
                right = c.swapped if history == "swapped" else c.expected
                chance = min(1.0, chance_of(c) * len(right) / len(c.expected))
                checkpoints.append(
                    replace(c, outcome="passed" if c.chosen in right else "wrong", chance=chance)
                )
        return replace(record, checkpoints=tuple(checkpoints))

    return {
        history: measure
        for history in ("swapped", "true")
        if (measure := _accuracy([scored_by(history, record) for record in records]))
    }
