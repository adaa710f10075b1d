"""Paired differences between the conditions of the causes study, with the scene as the unit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.taxonomy import Operation
from memobench.metrics.chance import p_above_chance
from memobench.metrics.intervals import Rate, Stratum, estimate, margins
from memobench.metrics.rates import chance_of, chose_right, made_choice

SIGNIFICANCE = 0.01
HINT = 0.05
"""A p-value that names no cause, but keeps another from being named."""
NOT_CHANCE = 0.001


class Key(NamedTuple):
    """Names one checkpoint of one episode. It is the same in every condition."""

    task: str
    scene: int
    episode: int
    checkpoint: str = ""
    operation: Operation | None = None


Outcomes = Mapping[Key, bool]
Keep = Callable[[Key], bool]
Choices = dict[Key, CheckpointRecord]


class Contrast(msgspec.Struct, frozen=True, kw_only=True):
    """How much more often the policy is right in condition `b` than in `a`, on the trials that both have."""

    a: str
    b: str
    of: str
    """What is counted: all `choices`, those of one operation, or episodes in which the `hands` held."""
    rate_a: float
    rate_b: float
    value: float
    """`rate_b` minus `rate_a`. `low` to `high` is its 95% interval, clustered by scene."""
    low: float
    high: float
    n: int
    scenes: int
    p: float
    """The one-sided p-value of an exact test that exchanges the two conditions within whole scenes."""

    @property
    def clear(self) -> bool:
        """Whether `b` is better beyond doubt. The interval decides where scenes are too few for the test."""
        return self.value > 0 and (self.p <= SIGNIFICANCE or self.low > 0)

    def removes(self, share: float) -> bool:
        """Returns whether `b` is clearly better, and by at least this share of the errors in `a`."""
        return self.clear and self.value >= share * (1 - self.rate_a)

    @property
    def halves(self) -> bool:
        """Whether `b` removes half of the errors in `a`, in four scenes' worth of evidence or more."""
        return self.p <= 0.5**4 and self.value >= (1 - self.rate_a) / 2

    @property
    def hints(self) -> bool:
        """Whether `b` may well remove a third of the errors in `a`."""
        return (self.clear or self.p <= HINT) and self.value >= (1 - self.rate_a) / 3


def choices_of(records: Iterable[EpisodeRecord]) -> Choices:
    """Returns each checkpoint at which the policy made a choice."""
    return {
        Key(record.task, record.scene, record.index, c.name, c.operation): c
        for record in records
        for c in record.checkpoints
        if made_choice(c)
    }


def rightness(choices: Choices, keep: Keep = lambda _: True) -> Outcomes:
    return {key: chose_right(choice) for key, choice in choices.items() if keep(key)}


def contrast(a: str, b: str, of: str, first: Outcomes, second: Outcomes) -> Contrast:
    """Compares two conditions. With no trial in common, the interval holds every possible difference."""
    keys = [key for key in first if key in second]
    # Rescaled from [-1, 1] to [0, 1], a difference gets its interval as a rate does.
    strata = _strata({key: (1 + second[key] - first[key]) / 2 for key in keys})
    gains = [round(2 * hits - n) for stratum in strata for hits, n in stratum.scenes]
    down, up = margins(strata) if keys else (0.5, 0.5)
    rate_a, rate_b = (sum(side[key] for key in keys) / max(len(keys), 1) for side in (first, second))
    value = sum(gains) / max(len(keys), 1)
    return Contrast(
        a=a, b=b, of=of, rate_a=rate_a, rate_b=rate_b, value=value, low=value - 2 * down, high=value + 2 * up,
        n=len(keys), scenes=len(gains), p=_sign_flip_test(gains),
    )  # fmt: skip


def error_rate(outcomes: Outcomes) -> Rate | None:
    return estimate(_strata({key: not right for key, right in outcomes.items()}))


def scenes_with_errors(outcomes: Outcomes) -> int:
    return len({(key.task, key.scene) for key, right in outcomes.items() if not right})


def above_chance(choices: Sequence[CheckpointRecord]) -> bool:
    return p_above_chance(list(map(chose_right, choices)), list(map(chance_of, choices))) < NOT_CHANCE


def unlike_guessing(choices: Sequence[CheckpointRecord]) -> bool:
    """Returns whether the choices are right more often than guesses would be, or less often."""
    misses = [not chose_right(c) for c in choices]
    return above_chance(choices) or p_above_chance(misses, [1 - chance_of(c) for c in choices]) < NOT_CHANCE


def _strata(scores: Mapping[Key, float]) -> list[Stratum]:
    """Returns a stratum for each task, weighted so that every trial counts equally."""
    tasks: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for key, score in scores.items():
        tasks[key.task][key.scene].append(score)
    counts = ([(sum(scene), len(scene)) for scene in scenes.values()] for scenes in tasks.values())
    return [Stratum(scenes, sum(n for _, n in scenes)) for scenes in counts]


def _sign_flip_test(gains: Sequence[int]) -> float:
    """Returns the probability that the scenes' gains, given random signs, have as large a sum."""
    distribution = np.ones(1)  # Of the total size of the gains that come out positive.
    for size in (abs(gain) for gain in gains if gain):
        distribution = (np.pad(distribution, (0, size)) + np.pad(distribution, (size, 0))) / 2
    return float(min(1.0, distribution[sum(gain for gain in gains if gain > 0) :].sum()))
