"""The rules that give each memory operation, and the policy's motor control, a verdict.

They read only the episode records, never the policy's name. Reports call motor control "the hands".
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.metrics import rates
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import ChoiceStats, chose_right, made_choice, pooled_rate, was_reached

FAULT_THRESHOLD = 0.9
"""A fault is reported when a rate's whole 95% interval lies below this share."""
NEAR_THRESHOLD = 0.75
"""A rate whose whole interval lies above this share is known well enough to be called borderline."""
MIN_TRIALS = 10
SIGNIFICANCE = 0.01

Verdict = Literal["holds", "fails", "follows", "too_few", "not_shown", "no_attempt", "untested"]
"""`follows` is a failure that the fault of an earlier operation would explain. docs/metrics.md has the
rules."""


class OperationFinding(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on one memory operation, and the evidence for it.

    Attributes:
        verdict: `holds`, `fails`, `follows`, `too_few`, `not_shown`, `no_attempt` or `untested`.
        choices: The accuracy of the choices whose cue the policy was shown, or None if there are none.
            Other choices say nothing about its memory.
        stale: How many of those choices picked an option that was right earlier in the episode.
        earlier: For `follows`, the earlier operations whose faults would explain this one. For `fails`,
            the earlier operations that are not ruled out as its cause.
        borderline: Whether a `too_few` is due to an accuracy close to the threshold, not to a small sample.
        tasks: The number of tasks that have a checkpoint of this operation.
        seldom_judged: The tasks in which fewer than half of those checkpoints gave a choice that could be
            judged. A `holds` says little about them.
    """

    verdict: Verdict
    choices: ChoiceStats | None = None
    stale: int = 0
    earlier: tuple[Operation, ...] = ()
    borderline: bool = False
    tasks: int = 0
    seldom_judged: tuple[str, ...] = ()


class HandsFinding(msgspec.Struct, frozen=True):
    """The verdict on the policy's motor control, and the evidence for it.

    Attributes:
        verdict: `holds`, `fails`, `too_few` or, with scripted hands, `untested`.
        carried_out: The share of moves that succeeded. A move is a right choice, a chore, or a failed step
            that needs no memory. None if there was no such move.
        between_choices: How many of the failed moves were steps that need no memory.
        borderline: Whether a `too_few` is due to a share close to the threshold, not to a small sample.
    """

    verdict: Verdict
    carried_out: Rate | None
    between_choices: int = 0
    borderline: bool = False


def clearly_poor(rate: Rate | None) -> bool:
    """Returns whether there are enough trials and the whole interval lies below `FAULT_THRESHOLD`."""
    return rate is not None and rate.n >= MIN_TRIALS and rate.high < FAULT_THRESHOLD


def is_borderline(rate: Rate | None) -> bool:
    """Returns whether a rate is just short of `FAULT_THRESHOLD`, with a narrow interval that includes it."""
    return rate is not None and rate.low >= NEAR_THRESHOLD and rate.value < FAULT_THRESHOLD <= rate.high


def beats_chance(made: ChoiceStats) -> bool:
    return made.accuracy.low > made.chance and made.p_above_chance < SIGNIFICANCE


def beats_storage_alone(made: ChoiceStats) -> bool:
    """Returns whether the accuracy is clearly above what storage alone can reach.

    Also True where there is no such level, or where it leaves no room above it, as with a two-way state.
    """
    return (
        made.storage_level is None
        or made.storage_level >= FAULT_THRESHOLD
        or made.accuracy.low > made.storage_level
    )


def shown_choices(records: Sequence[EpisodeRecord], operation: Operation) -> ChoiceStats | None:
    """Returns the statistics of an operation's choices, without those whose cue the policy was not shown."""
    return rates.choices(records, lambda c: c.operation == operation and c.cue_shown is not False)


def judge_operations(records: Sequence[EpisodeRecord]) -> dict[Operation, OperationFinding]:
    """Judges each operation.

    An operation needs those before it, so a failure is attributed to the first one that can explain it.
    """
    findings: dict[Operation, OperationFinding] = {}
    for operation in OPERATIONS:
        finding = _judge_alone(records, operation)
        if finding.verdict == "fails" and finding.choices:
            suspects = [name for name, before in findings.items() if not _ruled_out(before, finding.choices)]
            causes = [name for name in suspects if findings[name].verdict == "fails"]
            finding = msgspec.structs.replace(
                finding, verdict="follows" if causes else "fails", earlier=tuple(causes or suspects)
            )
        findings[operation] = finding
    return findings


def _judge_alone(records: Sequence[EpisodeRecord], operation: Operation) -> OperationFinding:
    """Judges one operation without regard to the others."""
    checkpoints = rates.checkpoints_of(records, operation)
    reached = [c for c in checkpoints if was_reached(c)]
    made = shown_choices(records, operation)
    verdict: Verdict = "too_few"
    if not checkpoints:
        verdict = "untested"
    elif made and clearly_poor(made.accuracy):
        verdict = "fails"
    elif made and made.accuracy.n >= MIN_TRIALS:
        if made.accuracy.value >= FAULT_THRESHOLD and beats_chance(made) and beats_storage_alone(made):
            verdict = "holds"
    elif 2 * sum(c.cue_shown is False for c in reached) > len(reached):
        verdict = "not_shown"
    elif len(reached) >= MIN_TRIALS and 2 * sum(c.outcome == "idle" for c in reached) > len(reached):
        verdict = "no_attempt"
    stale = sum(c.outcome == "stale" and made_choice(c) and c.cue_shown is not False for c in reached)
    judged = {
        task: [made_choice(c) and c.cue_shown is not False for c in found]
        for task, episodes in rates.by_task(records).items()
        if (found := rates.checkpoints_of(episodes, operation))
    }
    return OperationFinding(
        verdict=verdict,
        choices=made,
        stale=stale,
        borderline=verdict == "too_few" and made is not None and is_borderline(made.accuracy),
        tasks=len(judged),
        seldom_judged=tuple(task for task, each in judged.items() if 2 * sum(each) < len(each)),
    )


def _ruled_out(earlier: OperationFinding, later: ChoiceStats) -> bool:
    """Returns whether an earlier operation works too well to explain the later one's failure."""
    if earlier.verdict == "holds":
        return True
    made = earlier.choices
    if made is None or not beats_chance(made):
        return False
    return _normalized(later.accuracy.high, later.chance) < _normalized(made.accuracy.low, made.chance)


def _normalized(accuracy: float, chance: float) -> float:
    """Rescales an accuracy so that chance is 0 and perfect is 1, whatever the number of options."""
    return (accuracy - chance) / (1 - chance) if chance < 1 else 1.0


def judge_hands(records: Sequence[EpisodeRecord]) -> HandsFinding:
    """Judges motor control, on the moves in which memory was not at fault."""

    def failed_between(record: EpisodeRecord) -> int:
        if record.continuing:
            return record.chores_failed
        fumbled = any(c.outcome == "fumbled" for c in record.checkpoints)
        return record.status == "ok" and record.failure_mode == "execution_failure" and not fumbled

    def carried_out(record: EpisodeRecord) -> list[bool]:
        trials = [c.outcome == "passed" for c in record.checkpoints if chose_right(c)]
        return trials + [True] * (record.chores - record.chores_failed) + [False] * failed_between(record)

    rate = pooled_rate(records, carried_out)
    good = rate is not None and rate.n >= MIN_TRIALS and rate.value >= FAULT_THRESHOLD
    good &= len({(record.task, record.scene) for record in records}) > 1  # One long episode has many moves.
    verdict: Verdict = "fails" if clearly_poor(rate) else "holds" if good else "too_few"
    return HandsFinding(verdict, rate, sum(map(failed_between, records)), is_borderline(rate))


def attempt_rate(records: Sequence[EpisodeRecord]) -> Rate | None:
    """Returns the share of reached checkpoints at which the policy tried any option."""
    return pooled_rate(records, lambda r: [c.outcome != "idle" for c in r.checkpoints if was_reached(c)])
