"""What the records show of each operation and of the hands. Nothing here knows the policy's name."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.core.vocabulary import OPERATIONS, Operation
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import Choices, choices, chose_right, made_choice, pooled_rate, was_reached

SOUND = 0.9
"""A fault is named when a whole interval lies below this."""
MIN_TRIALS = 10
SIGNIFICANCE = 0.01

Verdict = Literal["holds", "fails", "follows", "too_few", "not_shown", "no_attempt", "untested"]
"""`follows` is a failure that the fault of an earlier operation would explain."""


class OperationFinding(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on one operation."""

    verdict: Verdict
    choices: Choices | None = None
    """Those whose cue the policy was shown. The others say nothing about its memory."""
    stale: int = 0
    """How many of them were right earlier."""
    earlier: tuple[Operation, ...] = ()
    """For `follows`, the faults that it follows. For `fails`, the operations that are not ruled out."""


class HandsFinding(msgspec.Struct, frozen=True):
    verdict: Verdict
    carried_out: Rate | None
    """Of the right choices, and the failed steps that need no memory."""
    between_choices: int = 0
    """How many of the failures were such steps."""


def clearly_poor(rate: Rate | None) -> bool:
    return rate is not None and rate.n >= MIN_TRIALS and rate.high < SOUND


def beats_chance(made: Choices) -> bool:
    return made.accuracy.low > made.chance and made.p_above_chance < SIGNIFICANCE


def beats_storage_alone(made: Choices) -> bool:
    """Also true where the question does not arise, or a two-way state leaves no room above that level."""
    return made.storage_level is None or made.storage_level >= SOUND or made.accuracy.low > made.storage_level


def shown_choices(records: Sequence[EpisodeRecord], operation: Operation) -> Choices | None:
    return choices(records, lambda c: c.operation == operation and c.cue_shown is not False)


def find_memory(records: Sequence[EpisodeRecord]) -> dict[Operation, OperationFinding]:
    """Each operation needs those before it, so a failure is laid on the first one that can explain it."""
    findings: dict[Operation, OperationFinding] = {}
    for operation in OPERATIONS:
        finding = _on_its_own(records, operation)
        if finding.verdict == "fails" and finding.choices:
            open_ = [name for name, before in findings.items() if not _ruled_out(before, finding.choices)]
            causes = [name for name in open_ if findings[name].verdict == "fails"]
            finding = msgspec.structs.replace(
                finding, verdict="follows" if causes else "fails", earlier=tuple(causes or open_)
            )
        findings[operation] = finding
    return findings


def _on_its_own(records: Sequence[EpisodeRecord], operation: Operation) -> OperationFinding:
    checkpoints = [c for record in records for c in record.checkpoints if c.operation == operation]
    reached = [c for c in checkpoints if was_reached(c)]
    made = shown_choices(records, operation)
    verdict: Verdict = "too_few"
    if not checkpoints:
        verdict = "untested"
    elif made and clearly_poor(made.accuracy):
        verdict = "fails"
    elif made and made.accuracy.n >= MIN_TRIALS:
        if made.accuracy.value >= SOUND and beats_chance(made) and beats_storage_alone(made):
            verdict = "holds"
    elif 2 * sum(c.cue_shown is False for c in reached) > len(reached):
        verdict = "not_shown"
    elif len(reached) >= MIN_TRIALS and 2 * sum(c.outcome == "idle" for c in reached) > len(reached):
        verdict = "no_attempt"
    stale = sum(c.outcome == "stale" and made_choice(c) and c.cue_shown is not False for c in reached)
    return OperationFinding(verdict=verdict, choices=made, stale=stale)


def _ruled_out(before: OperationFinding, later: Choices) -> bool:
    """Whether an earlier operation works too well to explain the later one's failure."""
    if before.verdict == "holds":
        return True
    if before.choices is None or not beats_chance(before.choices):
        return False
    return _skill(later.accuracy.high, later.chance) < _skill(
        before.choices.accuracy.low, before.choices.chance
    )


def _skill(accuracy: float, chance: float) -> float:
    """0 at chance and 1 when always right, so that checkpoints with more or fewer options compare."""
    return (accuracy - chance) / (1 - chance) if chance < 1 else 1.0


def find_hands(records: Sequence[EpisodeRecord]) -> HandsFinding:
    def failed_between(record: EpisodeRecord) -> bool:
        fumbled = any(c.outcome == "fumbled" for c in record.checkpoints)
        return record.status == "ok" and record.failure_mode == "execution_failure" and not fumbled

    def carried_out(record: EpisodeRecord) -> list[bool]:
        trials = [c.outcome == "passed" for c in record.checkpoints if chose_right(c)]
        return trials + [False] * failed_between(record)

    rate = pooled_rate(records, carried_out)
    sound = rate is not None and rate.n >= MIN_TRIALS and rate.value >= SOUND
    verdict: Verdict = "fails" if clearly_poor(rate) else "holds" if sound else "too_few"
    return HandsFinding(verdict, rate, sum(map(failed_between, records)))


def attempt_rate(records: Sequence[EpisodeRecord]) -> Rate | None:
    """How often the policy tried anything when a choice came up."""
    return pooled_rate(records, lambda r: [c.outcome != "idle" for c in r.checkpoints if was_reached(c)])
