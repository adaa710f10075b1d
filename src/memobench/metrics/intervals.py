"""Rates with 95% confidence intervals that are clustered by scene.

The checkpoints of an episode and the twins of a scene are correlated, positively or negatively, so the
variance is measured between the scenes of each task. As a prior, half a scene that wholly passes and half
a scene that wholly fails are added. The bounds are the quantiles of the beta distribution with the
resulting mean and variance. For scenes of one trial each, this is close to the Jeffreys interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from scipy.special import betaincinv

TAIL = 0.025


class Rate(msgspec.Struct, frozen=True):
    """A share with its 95% confidence interval.

    Attributes:
        value: The share, from 0 to 1.
        low: The lower bound of the interval.
        high: The upper bound of the interval.
        n: The number of episodes, checkpoints or choices that were counted.
    """

    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Stratum:
    """The scenes of one task, and the task's weight in an average."""

    scenes: Sequence[tuple[float, int]]
    """The number of hits and of trials in each scene. Every scene has at least one trial."""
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
    """Returns the weighted mean of the tasks' shares with its interval, or None if there is no task."""
    if not strata:
        return None
    value, total = weighted_share(strata), sum(s.weight for s in strata)
    # A rate near 0 can only be underestimated, and one near 1 overestimated. One beta distribution for both
    # would lose that skew, so each half gets its own, and their margins are added in quadrature.
    below, above = 0.0, 0.0
    for side in ([s for s in strata if s.share < 0.5], [s for s in strata if s.share >= 0.5]):
        if side:
            part = sum(s.weight for s in side) / total
            down, up = margins(side)
            below, above = math.hypot(below, part * down), math.hypot(above, part * up)
    return Rate(value, max(0.0, value - below), min(1.0, value + above), sum(s.trials for s in strata))


def margins(strata: Sequence[Stratum]) -> tuple[float, float]:
    """Returns how far the interval reaches below and above the weighted share, from one beta distribution."""
    value, total = weighted_share(strata), sum(s.weight for s in strata)
    scales = [s.weight / total / s.trials for s in strata]
    # The weight of a typical scene in the average: 1 / scenes, when all weigh the same.
    unit = sum((scale * n) ** 2 for s, scale in zip(strata, scales, strict=True) for _, n in s.scenes)
    mean = (value + unit / 2) / (1 + unit)
    spread = unit * (value - mean) ** 2 + unit**2 * (mean**2 + (1 - mean) ** 2) / 2
    for stratum, scale in zip(strata, scales, strict=True):
        count, share = len(stratum.scenes), stratum.share
        if count == 1:  # One scene shows no variance, so assume the largest possible.
            spread += (stratum.weight / total) ** 2 * mean * (1 - mean)
        else:
            squares = sum((hits - share * n) ** 2 for hits, n in stratum.scenes)
            spread += scale**2 * squares * count / (count - 1)
    variance = spread / ((1 + unit) * (1 + 2 * unit))
    size = max(mean * (1 - mean) / variance - 1, 1.0)
    low, high = betaincinv(mean * size, (1 - mean) * size, [TAIL, 1 - TAIL])
    return max(0.0, value - float(low)), max(0.0, float(high) - value)
