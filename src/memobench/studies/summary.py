"""Computes every number that a study reports."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from memobench.core.look import HeldOut, Variation, look_sentences
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import LEVELS, OPERATIONS, Operation
from memobench.metrics import rates
from memobench.metrics.comparison import Difference, Pair, difference, holm, shared_episodes
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import chance_of, chose_right, made_choice
from memobench.metrics.summary import PROBE_NOTE
from memobench.results.run import Run
from memobench.studies.causes.evidence import Contrast
from memobench.studies.causes.rule import Cause, Inquiry
from memobench.studies.causes.statement import contrasts, statement
from memobench.studies.conditions import SEEN, Kind, unseen_name
from memobench.studies.failure_shares import FailureShare, share_of_failures
from memobench.studies.folder import Study
from memobench.studies.generalization import statement as generalization
from memobench.studies.generalization.effects import HeldOutEffect, effects
from memobench.text_format import counted

SUMMARY_FORMAT = 1
SPLIT_CONDITIONS = ("baseline", "oracle", "scripted", "oracle-scripted")
SPLIT_WEIGHTS = {"memory": (0.5, -0.5, 0.5, -0.5), "motor": (0.5, 0.5, -0.5, -0.5), "rest": (0, 0, 0, 1)}
"""For each cause of failure, the weight of the failure rate of each of `SPLIT_CONDITIONS`.

The oracle and scripted hands are each credited with the mean of the failures that they remove when applied
first and when applied second. An episode that needs both therefore counts half for each."""


class Measure(msgspec.Struct, frozen=True, kw_only=True):
    """One rate under one condition."""

    rate: Rate
    chance: float | None = None
    """The accuracy of guessing. Like `p_above_chance`, it is set only for a choice accuracy."""
    p_above_chance: float | None = None
    change: Difference | None = None
    """The paired difference from the baseline. None for the baseline itself, and for another level, which
    has different episodes."""


class ConditionSummary(msgspec.Struct, frozen=True):
    """The settings of one condition, its number of scored episodes, and its measures by name."""

    settings: Settings
    scored: int
    measures: dict[str, Measure] = {}


class StudySummary(msgspec.Struct, frozen=True, kw_only=True):
    """The results of a study. Encoded as JSON, it is what `report --format json` prints for its folder.

    It holds no rate while an episode is missing.
    """

    complete: bool
    format_version: int = SUMMARY_FORMAT
    study: Kind
    policy: str
    tasks: tuple[str, ...]
    planned: int | None
    """The number of episodes in each condition. None if no condition has been started."""
    notes: tuple[str, ...]
    conditions: dict[str, ConditionSummary]
    gap_closed: dict[str, FailureShare] = {}
    """For the oracle study, (oracle − baseline) / (1 − baseline) of each rate that has a gap."""
    failure_split: dict[str, FailureShare] = {}
    """For the oracle study, the baseline's failed episodes by cause: `memory`, `motor` and `rest`."""
    follows: dict[str, Measure] = {}
    """For the order study, the share of choices under a swapped history that are right by the `swapped`
    history, and the share that are right by the `true` one."""
    causes: tuple[Cause, ...] | None = None
    """The causes that were found. None for another study, and while an episode is missing."""
    undecided: tuple[Cause, ...] = ()
    """The causes that could be neither shown nor ruled out."""
    statement: tuple[str, ...] = ()
    """For the causes and generalization studies, the conclusion: a headline, and then the evidence."""
    evidence: tuple[Contrast, ...] = ()
    """For the causes study, the paired differences between its conditions."""
    held_out: dict[HeldOut, HeldOutEffect] = {}
    """For the generalization study, the verdict on each held-out set, and the paired rates behind it."""

    def by_delay(self) -> dict[str, ConditionSummary]:
        """Returns the conditions at the baseline's level, by delay. Empty if the delay was not varied."""
        level = next(iter(self.conditions.values())).settings.level
        found = {f"{c.settings.delay:g} s": c for c in self.conditions.values() if c.settings.level == level}
        return found if len(found) > 1 else {}

    def by_level(self) -> dict[str, ConditionSummary]:
        """Returns the conditions at the baseline's delay, from easy to hard."""
        delay = next(iter(self.conditions.values())).settings.delay
        found = {c.settings.level: c for c in self.conditions.values() if c.settings.delay == delay}
        return {level: found[level] for level in LEVELS if level in found}


def measure_names(conditions: Mapping[str, ConditionSummary]) -> list[str]:
    """Returns the name of each measure that any of the conditions has."""
    return list(dict.fromkeys(name for condition in conditions.values() for name in condition.measures))


def title_of(name: str) -> str:
    """Returns the name of a measure or of a cause of failure as tables and plots show it."""
    if name.removesuffix(rates.ORDERED) in ("sr", "msr", "mur", "mcr"):
        return rates.rate_title(name)
    return "All" if name == "accuracy" else name.replace("_", " ").capitalize()


def summarize_study(study: Study) -> StudySummary:
    plan, runs = study.plan, study.runs
    first = next(iter(runs.values()), None)
    summary = StudySummary(
        complete=len(runs) == len(plan.conditions) and all(run.complete for run in runs.values()),
        study=plan.study,
        policy=plan.policy,
        tasks=tuple(task.name for task in first.plan.tasks) if first else (),
        planned=first.planned if first else None,
        notes=(*plan.notes, *_notes(runs)),
        conditions={
            name: ConditionSummary(settings, len(runs[name].records) if name in runs else 0)
            for name, settings in plan.conditions.items()
        },
    )
    if not summary.complete or first is None:
        return summary
    if plan.study == "generalization":
        return _with_effects(summary, study)
    measures = _with_holm({name: _measures(plan.study, run, first) for name, run in runs.items()})
    conditions = {name: replace(found, measures=measures[name]) for name, found in summary.conditions.items()}
    if plan.study == "causes":
        return _with_causes(replace(summary, conditions=conditions), runs)
    return replace(
        summary,
        conditions=conditions,
        gap_closed=_gap_closed(first, runs["oracle"]) if "oracle" in runs else {},
        failure_split=_failure_split(runs),
        follows=_follows(runs["swapped"].records) if "swapped" in runs else {},
    )


def _with_causes(summary: StudySummary, runs: dict[str, Run]) -> StudySummary:
    inquiry = Inquiry({name: run.records for name, run in runs.items()})
    findings = inquiry.findings()
    return replace(
        summary,
        causes=tuple(finding.cause for finding in findings if finding.found),
        undecided=tuple(finding.cause for finding in findings if not finding.found),
        statement=tuple(statement(inquiry, findings)),
        evidence=tuple(contrasts(inquiry)),
    )


def _with_effects(summary: StudySummary, study: Study) -> StudySummary:
    """Gives each unseen condition its rates on the paired trials, and `seen` its rates on all of its own."""
    found, seen = effects(study.runs, study.plan.swaps), study.runs[SEEN]
    measures = {SEEN: _measures("generalization", seen, seen)}
    if not seen.plan.settings.probe and (sr := rates.mean_rate(seen.records, rates.successes)):
        measures[SEEN]["sr"] = Measure(rate=sr)
    for held_out, effect in found.items():
        measures[unseen_name(held_out)] = {
            name: Measure(rate=m.unseen, chance=m.chance, p_above_chance=m.p_unseen, change=m.change)
            for name, m in effect.measures.items()
        }
    return replace(
        summary,
        conditions={name: replace(c, measures=measures[name]) for name, c in summary.conditions.items()},
        statement=tuple(generalization.statement(found, seen.plan.settings, summary.tasks)),
        held_out=found,
    )


def _notes(runs: dict[str, Run]) -> Iterator[str]:
    for first in list(runs.values())[:1]:
        yield from look_sentences(
            {first.name: Variation(first.plan.settings.look, first.plan.settings.unseen)}
        )
    if any(run.plan.settings.probe for run in runs.values()):
        yield PROBE_NOTE
    for name, run in runs.items():
        yield from run.notes
        if errors := sum(record.status == "policy_error" for record in run.records):
            yield f"In {name}, {counted(errors, 'episode')} ended in a policy error, not a memory failure."
    for baseline in list(runs.values())[:1]:
        shown = [c.cue_shown for record in baseline.records for c in record.checkpoints]
        if baseline.plan.goal_protocol:
            yield _about_goals(baseline.plan.goal_protocol, unseen=False in shown)
        elif missed := shown.count(False):
            yield (
                f"In {baseline.name}, no frame sent to the policy held the cue at {missed:,} of "
                f"{counted(missed + shown.count(True), 'checkpoint')} reached."
            )


def _about_goals(protocol: GoalProtocol, unseen: bool) -> str:
    return (
        f"The tasks ran on {protocol.simulator}, at memory level {protocol.memory_level} and for up to "
        f"{protocol.max_steps:,} steps. MSR, MUR and MCR count checkpoints met in any order; in their "
        "ordered forms one counts only if all earlier ones were met too."
        + " The policy was not shown the prompt videos."
        * unseen
    )


def _measures(kind: Kind, run: Run, baseline: Run) -> dict[str, Measure]:
    paired = run is not baseline and run.plan.settings.level == baseline.plan.settings.level
    # The causes study pairs its conditions with their own controls, and not all with the baseline.
    pairs = shared_episodes(baseline.records, run.records) if paired and kind != "causes" else []
    if kind in ("forgetting", "causes", "generalization"):
        return {
            operation or "accuracy": measure
            for operation in (None, *OPERATIONS)
            if (measure := _accuracy(run.records, pairs, operation))
        }
    counts = rates.paper_rates(run.plan)
    if kind == "order" and not run.plan.settings.probe:
        longest = max(len(record.checkpoints) for record in run.records)
        counts = {f"prefix_{k}": rates.passes_first(k) for k in range(1, longest + 1)}
    return {
        name: Measure(rate=rate, change=difference(pairs, trials))
        for name, trials in counts.items()
        if (rate := rates.mean_rate(run.records, trials))
    }


def _accuracy(
    records: Sequence[EpisodeRecord], pairs: Sequence[Pair] = (), operation: Operation | None = None
) -> Measure | None:
    """Returns the choice accuracy at one operation, or at all of them, with its change over `pairs`."""
    made = rates.choices(records, lambda checkpoint: operation in (None, checkpoint.operation))
    if made is None:
        return None
    change = difference(
        [_chosen_in_both(*pair) for pair in pairs],
        lambda record: [chose_right(c) for c in record.checkpoints if operation in (None, c.operation)],
    )
    return Measure(rate=made.accuracy, chance=made.chance, p_above_chance=made.p_above_chance, change=change)


def _chosen_in_both(a: EpisodeRecord, b: EpisodeRecord) -> Pair:
    """Returns the two records with only the checkpoints at which both made a choice."""
    both = [pair for pair in zip(a.checkpoints, b.checkpoints, strict=True) if all(map(made_choice, pair))]
    of_a, of_b = tuple(x for x, _ in both), tuple(y for _, y in both)
    return replace(a, checkpoints=of_a), replace(b, checkpoints=of_b)


def _with_holm(measures: dict[str, dict[str, Measure]]) -> dict[str, dict[str, Measure]]:
    """Applies Holm's correction over all the changes of a study, in place, and returns `measures`."""
    tests = [(row, name, m.change) for row in measures.values() for name, m in row.items() if m.change]
    for (row, name, change), p in zip(tests, holm([change.p for *_, change in tests]), strict=True):
        row[name] = replace(row[name], change=replace(change, p_holm=p))
    return measures


def _gap_closed(baseline: Run, oracle: Run) -> dict[str, FailureShare]:
    return {
        name: share
        for name, trials in rates.paper_rates(baseline.plan).items()
        if (share := share_of_failures([baseline.records, oracle.records], (1, -1), trials))
    }


def _failure_split(runs: dict[str, Run]) -> dict[str, FailureShare]:
    if not runs.keys() >= set(SPLIT_CONDITIONS):
        return {}
    records = [runs[name].records for name in SPLIT_CONDITIONS]
    return {
        cause: share
        for cause, weights in SPLIT_WEIGHTS.items()
        if (share := share_of_failures(records, weights, rates.successes))
    }


def _follows(records: Sequence[EpisodeRecord]) -> dict[str, Measure]:
    """Scores the choices by the swapped history and by the true one.

    A choice counts only if the two histories share no right option.
    """

    def scored_by(history: str, record: EpisodeRecord) -> EpisodeRecord:
        checkpoints = []
        for c in record.checkpoints:
            if made_choice(c) and c.swapped and not set(c.swapped) & set(c.expected):
                right = c.swapped if history == "swapped" else c.expected
                chance = min(1.0, chance_of(c) * len(right) / len(c.expected))
                outcome = "passed" if c.chosen in right else "wrong"
                checkpoints.append(replace(c, outcome=outcome, chance=chance))
        return replace(record, checkpoints=tuple(checkpoints))

    return {
        history: measure
        for history in ("swapped", "true")
        if (measure := _accuracy([scored_by(history, record) for record in records]))
    }
