"""Intervals for any statistic of runs, which allow for the luck both of training and of the scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy import stats

from memobench.core.record import EpisodeRecord

Records = Sequence[EpisodeRecord]


@dataclass(frozen=True)
class Estimate:
    """A mean, with its 95% interval."""

    value: float
    low: float
    high: float

    def as_rate(self) -> str:
        return f"{100 * self.value:.0f} [{100 * max(self.low, 0):.0f}, {100 * min(self.high, 1):.0f}]"

    def as_points(self) -> str:
        return f"{100 * self.value:+.0f} [{100 * self.low:+.0f}, {100 * self.high:+.0f}]"


def estimate(statistic: Callable[..., float], samples: Sequence[Sequence[Records]]) -> Estimate:
    """Returns the mean of `statistic(*sample)` over independent samples, such as seeds, of the same scenes.

    The variance is that between the samples, plus that of a jackknife which leaves out one scene at a time.
    Both hold a single sample's luck in a scene, so the sum errs on the wide side. The interval is Student's,
    with Satterthwaite's degrees of freedom. That of a single sample is over the scenes alone.
    """
    values = [statistic(*sample) for sample in samples]
    scenes = sorted({(record.task, record.scene) for record in samples[0][0]})

    def without(scene: tuple[str, int]) -> float:
        parts = ([[r for r in run if (r.task, r.scene) != scene] for run in sample] for sample in samples)
        return fmean(statistic(*part) for part in parts)

    # The tasks are fixed, so each task's scenes are a sample of their own.
    by_task = [[without(s) for s in scenes if s[0] == task] for task in dict.fromkeys(s[0] for s in scenes)]
    parts = [(variance(left) * (len(left) - 1) ** 2 / len(left), len(left) - 1) for left in by_task]
    if len(values) > 1:
        parts.append((variance(values) / len(values), len(values) - 1))
    mean, total = fmean(values), sum(part for part, _ in parts)
    if not total:
        return Estimate(mean, mean, mean)
    freedom = total**2 / sum(part**2 / degrees for part, degrees in parts)
    margin = stats.t.ppf(0.975, freedom) * total**0.5
    return Estimate(mean, mean - margin, mean + margin)
