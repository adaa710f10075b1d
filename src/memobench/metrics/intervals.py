"""Rates with 95% intervals that take scenes as their units.

The checkpoints of an episode and the twins of a scene are correlated, in either direction, so the
variance is measured between the scenes of each task. Half a scene that wholly passes and half a scene that
wholly fails are added, and the bounds are the quantiles of the beta distribution with that mean and
variance. For scenes of one trial each this is close to the Jeffreys interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from scipy.special import betaincinv

TAIL = 0.025


class Rate(msgspec.Struct, frozen=True):
    """A share from 0 to 1, its 95% interval, and how many episodes or checkpoints it rests on."""

    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Stratum:
    """The scenes of one task, and the task's weight in an average."""

    scenes: Sequence[tuple[float, int]]
    """Hits and trials. Every scene has a trial."""
    weight: float = 1.0

    @property
    def trials(self) -> int:
        return sum(trials for _, trials in self.scenes)

    @property
    def share(self) -> float:
        return sum(hits for hits, _ in self.scenes) / self.trials


def weighted_share(strata: Sequence[Stratum]) -> float:
    return math.fsum(s.weight * s.share for s in strata) / math.fsum(s.weight for s in strata)


def estimate(strata: Sequence[Stratum]) -> Rate | None:
    """The weighted mean of the tasks' shares, or None without a task."""
    if not strata:
        return None
    value, total = weighted_share(strata), sum(s.weight for s in strata)
    # Tasks near 0 can only be underrated and tasks near 1 overrated. One beta distribution for both would
    # lose that skew, so each side gets its own, and their margins add as independent errors do.
    below, above = 0.0, 0.0
    for side in ([s for s in strata if s.share < 0.5], [s for s in strata if s.share >= 0.5]):
        if side:
            part = sum(s.weight for s in side) / total
            down, up = margins(side)
            below, above = math.hypot(below, part * down), math.hypot(above, part * up)
    return Rate(value, max(0.0, value - below), min(1.0, value + above), sum(s.trials for s in strata))


def margins(strata: Sequence[Stratum]) -> tuple[float, float]:
    """How far the interval reaches below and above the weighted share, by one beta distribution."""
    value, total = weighted_share(strata), sum(s.weight for s in strata)
    scales = [s.weight / total / s.trials for s in strata]
    # The weight of a typical scene in the average: 1 / scenes, when all weigh the same.
    unit = sum((scale * n) ** 2 for s, scale in zip(strata, scales, strict=True) for _, n in s.scenes)
    mean = (value + unit / 2) / (1 + unit)
    spread = unit * (value - mean) ** 2 + unit**2 * (mean**2 + (1 - mean) ** 2) / 2
    for stratum, scale in zip(strata, scales, strict=True):
        count, share = len(stratum.scenes), stratum.share
        if count == 1:  # One scene shows no variance, so assume the most that there can be.
            spread += (stratum.weight / total) ** 2 * mean * (1 - mean)
        else:
            squares = sum((hits - share * n) ** 2 for hits, n in stratum.scenes)
            spread += scale**2 * squares * count / (count - 1)
    variance = spread / ((1 + unit) * (1 + 2 * unit))
    size = max(mean * (1 - mean) / variance - 1, 1.0)
    low, high = betaincinv(mean * size, (1 - mean) * size, [TAIL, 1 - TAIL])
    return max(0.0, value - float(low)), max(0.0, float(high) - value)
