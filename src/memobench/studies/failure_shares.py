"""Shares of a baseline's failures, such as the share of the gap that the oracle closes.

A share is a ratio, so it gets Fieller's interval: the values t for which the numerator minus t times the
denominator is not significantly different from zero. That difference is taken scene by scene, and gets its
interval as a rate does.
"""

from collections.abc import Callable, Sequence

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.metrics.intervals import Stratum, margins, weighted_share
from memobench.metrics.rates import Trials, task_strata

MAX_BOUND_DISTANCE = 10.0
"""An interval that reaches further than this from the share is reported as unbounded."""


class FailureShare(msgspec.Struct, frozen=True):
    """A share of the baseline's failures, where 1 is all of them, with its 95% interval.

    A bound is None if the baseline has too few failures to give one.
    """

    value: float
    low: float | None
    high: float | None
    n: int
    """The number of the baseline's failures."""


def share_of_failures(
    runs: Sequence[Sequence[EpisodeRecord]], weights: Sequence[float], trials: Trials
) -> FailureShare | None:
    """Returns the weighted sum of the runs' failure rates, divided by the first run's failure rate.

    The runs must hold the same episodes in the same order. Returns None if the first run never failed.
    """
    failures = [task_strata(records, lambda record: [not hit for hit in trials(record)]) for records in runs]
    count = round(sum(hits for task in failures[0] for hits, _ in task.scenes))
    if not count:
        return None
    rates = [weighted_share(tasks) for tasks in failures]
    value = sum(weight * rate for weight, rate in zip(weights, rates, strict=True)) / rates[0]

    def plausible(share: float) -> bool:
        return _may_be_zero(failures, [weights[0] - share, *weights[1:]])

    return FailureShare(value, _find_bound(plausible, value, -1), _find_bound(plausible, value, 1), count)


def _may_be_zero(failures: Sequence[Sequence[Stratum]], weights: Sequence[float]) -> bool:
    """Returns whether the 95% interval of the weighted sum of failure rates includes zero.

    The sum is rescaled to lie from 0 to 1, so that it gets its interval as a rate does.
    """
    least, span = sum(min(weight, 0) for weight in weights), sum(map(abs, weights))
    rescaled = []
    for task in zip(*failures, strict=True):
        scenes = []
        for scene in zip(*(run.scenes for run in task), strict=True):
            total, trials = sum(w * hits for w, (hits, _) in zip(weights, scene, strict=True)), scene[0][1]
            scenes.append(((total - least * trials) / span, trials))
        rescaled.append(Stratum(scenes, task[0].weight))
    middle, (down, up) = weighted_share(rescaled), margins(rescaled)
    return middle - down <= -least / span <= middle + up


def _find_bound(plausible: Callable[[float], bool], inside: float, direction: int) -> float | None:
    """Bisects from `inside` in `direction` for the last plausible value. Returns None if it is too far."""
    outside = inside + direction * MAX_BOUND_DISTANCE
    if plausible(outside):
        return None
    while abs(outside - inside) > 1e-5:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
    return inside
