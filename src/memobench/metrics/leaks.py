"""Signs that a policy's answers come from something other than the cues of their own episode."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from scipy.special import ndtr

from memobench.core.record import NOT_SHOWN, CheckpointRecord, EpisodeRecord
from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.metrics import rates
from memobench.metrics.rates import ChoiceStats

SIGNIFICANCE = 0.001
"""The level of each of the four tests: one for the order of twins, and one for each operation."""

LeakSign = Literal["twin_order", "without_cue"]


class Leaks(msgspec.Struct, frozen=True, kw_only=True):
    """The tests for answers that do not come from an episode's own cues.

    Attributes:
        signs: `twin_order` if the later twins of a scene get more right choices than the earlier ones, and
            `without_cue` if choices beat chance where no cue was shown. Empty if neither is found.
        p_twin_order: The one-sided p-value of the first test.
        without_cue: For each operation that has them, the choices that were made with none of their cues
            shown. For an update, `chance` here is the level that storage alone can reach, since a lucky
            guess at an earlier checkpoint can reveal the first value.
    """

    signs: tuple[LeakSign, ...]
    p_twin_order: float
    without_cue: dict[Operation, ChoiceStats]


def find_leaks(records: Sequence[EpisodeRecord]) -> Leaks:
    p, unseen = p_twin_order(records), [_without_cue(record) for record in records]
    without_cue = {op: made for op in OPERATIONS if (made := _choices_at(unseen, op))}
    signs: list[LeakSign] = ["twin_order"] if p < SIGNIFICANCE else []
    if any(map(is_suspect, without_cue.values())):
        signs.append("without_cue")
    return Leaks(signs=tuple(signs), p_twin_order=p, without_cue=without_cue)


def is_suspect(made: ChoiceStats) -> bool:
    """Returns whether choices that were made without a cue are too good to be guesses."""
    return made.p_above_chance < SIGNIFICANCE and made.accuracy.low > made.chance


def _choices_at(records: Sequence[EpisodeRecord], operation: Operation) -> ChoiceStats | None:
    return rates.choices(records, lambda c: c.operation == operation)


def _without_cue(record: EpisodeRecord) -> EpisodeRecord:
    """Returns the record with only the checkpoints at which no cue was shown, at their best guess's level."""
    checkpoints = tuple(
        msgspec.structs.replace(c, chance=max(rates.chance_of(c), c.storage_level or 0), storage_level=None)
        for c in record.checkpoints
        if _no_cue_shown(c)
    )
    return msgspec.structs.replace(record, checkpoints=checkpoints)


def _no_cue_shown(checkpoint: CheckpointRecord) -> bool:
    if NOT_SHOWN in checkpoint.options:  # Whether there was a cue to miss depends on the answer.
        return False
    if checkpoint.any_cue_shown is None:
        # An older record says only that some cue was missed. Of the operations, only storage has just one.
        return checkpoint.cue_shown is False and checkpoint.operation == "storage"
    return not checkpoint.any_cue_shown


def p_twin_order(records: Sequence[EpisodeRecord]) -> float:
    """Returns the one-sided p-value that right choices become more frequent through a scene's twins.

    Twins are played in the order of their indices, and their histories are dealt to those at random. So
    without memory between episodes, every order of a scene's results is equally likely. The first checkpoint
    is tested alone, since later ones add noise, and then all together, with Bonferroni's correction.
    """
    return min(1.0, 2 * _p_trend(records, slice(1)), 2 * _p_trend(records, slice(None)))


def _p_trend(records: Sequence[EpisodeRecord], checkpoints: slice) -> float:
    """Returns the normal approximation to the permutation test (Mantel's test for a trend within strata)."""
    scenes: dict[tuple[str, int], list[int]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.index):
        scenes[record.task, record.scene].append(sum(map(rates.chose_right, record.checkpoints[checkpoints])))
    trend = variance = 0.0
    for right in scenes.values():
        if len(set(right)) > 1:
            turns = np.arange(len(right)) - (len(right) - 1) / 2
            trend += float(turns @ right)
            variance += float(turns @ turns * np.var(right, ddof=1))
    return float(ndtr(-trend / math.sqrt(variance))) if variance else 1.0
