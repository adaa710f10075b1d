"""Shares of a baseline's failures, such as the share of a gap that the oracle closes.

A share is a ratio, so its interval is Fieller's: the values t for which the numerator less t times the
denominator is not clearly different from zero. That difference is taken scene by scene, and gets its
interval as a rate does.
"""

from collections.abc import Callable, Sequence

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.metrics.intervals import Stratum, margins, weighted_share
from memobench.metrics.rates import Trials, strata

FARTHEST = 10.0
"""A bound beyond this is no bound."""


class Share(msgspec.Struct, frozen=True):
    """1 is all of the baseline's failures. A bound is None where those are too few to give one."""

    value: float
    low: float | None
    high: float | None
    n: int
    """The baseline's failures."""


def share_of_failures(
    runs: Sequence[Sequence[EpisodeRecord]], weights: Sequence[float], trials: Trials
) -> Share | None:
    """The weighted sum of the runs' failure rates, over the first run's. None if that never failed.

    The runs must hold the same episodes in the same order.
    """
    failures = [strata(records, lambda record: [not hit for hit in trials(record)]) for records in runs]
    count = round(sum(hits for task in failures[0] for hits, _ in task.scenes))
    if not count:
        return None
    rates = [weighted_share(tasks) for tasks in failures]
    value = sum(weight * rate for weight, rate in zip(weights, rates, strict=True)) / rates[0]

    def plausible(share: float) -> bool:
        return _may_be_zero(failures, [weights[0] - share, *weights[1:]])

    return Share(value, _edge(plausible, value, -1), _edge(plausible, value, 1), count)


def _may_be_zero(failures: Sequence[Sequence[Stratum]], weights: Sequence[float]) -> bool:
    """The weighted sum is moved from its own range to lie from 0 to 1."""
    least, span = sum(min(weight, 0) for weight in weights), sum(map(abs, weights))
    moved = []
    for task in zip(*failures, strict=True):
        scenes = []
        for scene in zip(*(run.scenes for run in task), strict=True):
            total, trials = sum(w * hits for w, (hits, _) in zip(weights, scene, strict=True)), scene[0][1]
            scenes.append(((total - least * trials) / span, trials))
        moved.append(Stratum(scenes, task[0].weight))
    middle, (down, up) = weighted_share(moved), margins(moved)
    return middle - down <= -least / span <= middle + up


def _edge(plausible: Callable[[float], bool], inside: float, direction: int) -> float | None:
    outside = inside + direction * FARTHEST
    if plausible(outside):
        return None
    while abs(outside - inside) > 1e-5:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if plausible(middle) else (inside, middle)
    return inside
