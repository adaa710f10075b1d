"""The test of a difference between two methods, over their training seeds and the scenes that they played.

Seeds and scenes are both samples, and they are crossed, since every seed plays every scene. A t-test takes
the variance from both. Three bounds keep it honest where few or all-or-nothing seeds would mislead it;
docs/seeds.md gives them, and benchmarks/seed_test.py measures the result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from memobench.metrics.comparison import sign_flip_test
from memobench.metrics.intervals import TAIL, Stratum, margins

MIN_SEEDS = 3
"""With two seeds of each method, all-or-nothing seeds split perfectly by luck in one case of eight."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class SceneCounts:
    """The results of one task. Both arrays have a row for each seed and a column for each scene."""

    hits: Floats
    trials: Floats
    weight: float
    """The task's weight in the rate. The weights of all the tasks add up to 1."""

    @property
    def shares(self) -> Floats:
        """Each seed's rate on this task."""
        shares: Floats = self.hits.sum(1) / self.trials.sum(1)
        return shares

    def parts(self, about: Floats | float = 0.0) -> Floats:
        """Returns what each scene adds to each seed's rate, over what it would add at the rate `about`."""
        excess = self.hits - np.reshape(about, (-1, 1)) * self.trials
        parts: Floats = self.weight * excess / self.trials.sum(1, keepdims=True)
        return parts


Method = Sequence[SceneCounts]
"""One `SceneCounts` for each task. Two methods must have the same tasks and scenes, in the same order."""


@dataclass(frozen=True)
class SeedTest:
    """The two-sided p-value of B minus A, before `least_p` is applied, and its 95% interval."""

    p: float
    low: float
    high: float


def seed_rates(method: Method) -> Floats:
    """Returns each seed's rate."""
    rates: Floats = np.sum([task.weight * task.shares for task in method], axis=0)
    return rates


def least_p(seeds_a: int, seeds_b: int) -> float:
    """Returns the highest chance that seeds which wholly fail or wholly succeed split perfectly by method.

    No result of so few seeds is stronger evidence than that: 0.031 for three of each, and 0.002 for five.
    """
    share = seeds_a / (seeds_a + seeds_b)
    return 2 * share**seeds_a * (1 - share) ** seeds_b


def seed_test(a: Method, b: Method) -> SeedTest:
    """Tests B against A. Each needs two seeds at least.

    The result is no surer than that of a test over scenes alone, which is exact however few they are.
    """
    by_t = t_test(a, b)
    shifts = np.concatenate([y.parts().mean(0) - x.parts().mean(0) for x, y in zip(a, b, strict=True)])
    # Rounding lets equal shifts be drawn together, and drops those that are only an error of arithmetic.
    p_scenes = sign_flip_test([shift for shift in shifts.round(14) if shift])
    rescaled = []
    for x, y in zip(
        a, b, strict=True
    ):  # From [-1, 1] to [0, 1], a difference gets an interval as a rate does.
        sizes = (x.parts(-1).mean(0) - x.parts().mean(0) + y.parts(-1).mean(0) - y.parts().mean(0)) / 2
        gains = y.parts().mean(0) - x.parts().mean(0)
        rescaled.append(Stratum(list(zip((sizes + gains) / 2, sizes, strict=True)), x.weight))
    value, (down, up) = float(shifts.sum()), margins(rescaled)
    low, high = min(by_t.low, value - 2 * down), max(by_t.high, value + 2 * up)
    return SeedTest(max(by_t.p, p_scenes), max(low, -1.0), min(high, 1.0))


def t_test(a: Method, b: Method) -> SeedTest:
    """Returns Welch's t-test over seeds, with the variance that is due to the shared scenes added.

    On a few seeds Welch's test is too ready when they happen to agree. So the variance is at least the
    pooled one. And the degrees of freedom are only halfway from the safe value, which is one less than the
    smaller number of seeds, to Welch's, which is taken to be at most twice that.
    """
    rates = [seed_rates(a), seed_rates(b)]
    value, counts = float(rates[1].mean() - rates[0].mean()), np.array([len(each) for each in rates])
    spreads = np.array([each.var(ddof=1) for each in rates])
    of_seeds = spreads / counts
    pooled = np.average(spreads, weights=counts - 1) * np.sum(1 / counts)
    of_scenes, freedom_of_scenes = _scene_variance(a, b)
    variance = max(of_seeds.sum(), pooled) + of_scenes
    if variance < 1e-24:
        return SeedTest(float(abs(value) < 1e-12), value, value)
    unsure = np.sum(of_seeds**2 / (counts - 1)) + of_scenes**2 / freedom_of_scenes
    welch, safe = (of_seeds.sum() + of_scenes) ** 2 / unsure, counts.min() - 1
    freedom = min(welch, (safe + min(welch, 2 * safe)) / 2)
    margin = float(stdtrit(freedom, 1 - TAIL)) * math.sqrt(variance)
    p = 2 * float(stdtr(freedom, -abs(value) / math.sqrt(variance)))
    return SeedTest(p, value - margin, value + margin)


def _scene_variance(a: Method, b: Method) -> tuple[float, int]:
    """Returns the variance that comes from scenes suiting one method better, and its degrees of freedom.

    A single seed's luck in a scene is taken out, since the spread between seeds holds it already.
    """
    variance, freedom = 0.0, 0
    for x, y in zip(a, b, strict=True):
        if (scenes := x.hits.shape[1]) > 1:
            first, second = x.parts(x.shares), y.parts(y.shares)
            luck = sum(parts.var(0, ddof=1).sum() / len(parts) for parts in (first, second))
            variance += (np.sum((second.mean(0) - first.mean(0)) ** 2) - luck) * scenes / (scenes - 1)
            freedom += scenes - 1
    return max(float(variance), 0.0), max(freedom, 1)
