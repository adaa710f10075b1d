"""Choice accuracy against how old and how brief the cues were."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import msgspec

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import choices, made_choice

AGE_EDGES = (0.0, 2.5, 5.0, 10.0, 20.0, 40.0, math.inf)
CONTINUING_AGE_EDGES = (*AGE_EDGES[:-1], 80.0, 160.0, 320.0, 640.0, 1280.0, math.inf)
LENGTH_EDGES = (0.0, 0.5, 1.0, 1.5, 2.0, math.inf)


class CueBin(msgspec.Struct, frozen=True, kw_only=True):
    """The choices whose cue's age, or length, lies in one range.

    Attributes:
        start: The lower end of the range in seconds, which is included.
        stop: The upper end, which is not included. None if there is none.
        accuracy: The share of the choices that were right.
        chance: The accuracy of the best guess without memory, averaged over the same choices.
        tasks: The number of tasks that the choices come from.
    """

    start: float
    stop: float | None
    accuracy: Rate
    chance: float
    tasks: int


class CueTiming(msgspec.Struct, frozen=True, kw_only=True):
    """Choice accuracy by `cue_age` and by `cue_length`. A range that has no choice is left out.

    Attributes:
        not_recorded: The number of choices that are left out, because their records have no such times.
    """

    by_age: tuple[CueBin, ...]
    by_length: tuple[CueBin, ...]
    not_recorded: int


def cue_timing(records: Sequence[EpisodeRecord]) -> CueTiming:
    ending = [record for record in records if not record.continuing]
    ages = AGE_EDGES if len(ending) == len(records) else CONTINUING_AGE_EDGES
    return CueTiming(
        by_age=_bins(records, ages, lambda c: c.cue_age),
        by_length=_bins(records, LENGTH_EDGES, lambda c: c.cue_length),
        # A continuing episode lacks an age only where the answer is that there was no cue.
        not_recorded=sum(made_choice(c) and c.cue_age is None for r in ending for c in r.checkpoints),
    )


def _bins(
    records: Sequence[EpisodeRecord],
    edges: Sequence[float],
    seconds: Callable[[CheckpointRecord], float | None],
) -> tuple[CueBin, ...]:
    def between(start: float, stop: float) -> CueBin | None:
        def inside(checkpoint: CheckpointRecord) -> bool:
            value = seconds(checkpoint)
            return value is not None and start <= value < stop and made_choice(checkpoint)

        found = [record for record in records if any(map(inside, record.checkpoints))]
        if (made := choices(found, inside)) is None:
            return None
        return CueBin(
            start=start,
            stop=stop if math.isfinite(stop) else None,
            accuracy=made.accuracy,
            chance=made.chance,
            tasks=len({record.task for record in found}),
        )

    return tuple(found for start, stop in pairwise(edges) if (found := between(start, stop)))
