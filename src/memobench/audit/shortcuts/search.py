"""Chooses each checkpoint's best one-frame reader on training scripts, and scores it on test scripts."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes, chance, kind_of
from memobench.audit.shortcuts.moments import Moments, QuestionMoments, event_moments, timed_moments
from memobench.audit.shortcuts.readings import ANY_EVENT, Readings
from memobench.audit.shortcuts.video import Frames, Mask, Video
from memobench.core.audit_result import CheckResult, Shortcut
from memobench.core.scene import Array
from memobench.tasks.episode_spec import EpisodeSpec

LIMIT = 0.15
"""How far above chance a shortcut may be at an update or compression checkpoint."""
_LEAST_TRAINING_SCRIPTS = 400
"""With fewer, a reader that is merely lucky is too often chosen in place of one that is over the limit."""
_BATCH, _MOST_TEST_SCRIPTS = 100, 2000
_CONTINUING_BATCH, _MOST_CONTINUING_SCRIPTS = 40, 240
_STANDARD_ERRORS = 3
"""Test scripts are added, a batch at a time, until the estimate is this far from the limit."""
_LUCK = 2.0
"""The best of many useless readers gains about this much on n training scripts, over the root of n."""


class _Reader(NamedTuple):
    moment: str
    reading: str
    n: int
    """The number of steps, if the moment has one."""


_Totals = dict[tuple[str, str], Array]
"""For each moment and reading, the gain for each `n`, summed over scripts."""


class _SearchedScript:
    """One script, with what the searches of all its checkpoints share."""

    def __init__(self, spec: EpisodeSpec) -> None:
        self.spec, self._video = spec, Video(spec)
        self._moments = QuestionMoments(spec, self._video) if spec.continuing else None
        self._read: dict[Hashable, list[tuple[str, Mask]]] = {}

    def gain(self, number: int, reader: _Reader) -> float:
        """Returns one reader's gain over chance. It guesses if its moment does not occur in this script."""
        found = (gains for moment, _, gains in self.gains(number, reader.reading) if moment == reader.moment)
        gains = next(found, np.zeros(0))
        return float(gains[reader.n]) if reader.n < len(gains) else 0.0

    def gains(self, number: int, only: str | None = None) -> Iterator[tuple[str, str, Array]]:
        """Yields each moment and reading for checkpoint `number`, with its gain over chance for each `n`.

        A reader guesses among the options that its frame names, or among all options if it names none. The
        gain is the expected result of that guess, minus chance. `only` picks one reading.
        """
        decision = self.spec.decisions[number]
        right = np.array([label in decision.right for label in decision.checkpoint.options])
        timed, at_events = self._rules(number)
        for reading, named in self._readings(number):
            if only not in (None, reading):
                continue
            options = named[:, : len(right)]
            count = options.sum(axis=1)
            gains = np.where(
                count, options[:, right].sum(axis=1) / np.maximum(count, 1) - chance(decision), 0.0
            )
            if not gains.any():
                continue
            # To keep a new write and ignore decoys is to update, so there all events must be treated alike.
            by_events = decision.checkpoint.operation != "update" or reading == ANY_EVENT
            for moment, frames in chain(timed, at_events(named) if by_events else ()):
                yield moment, reading, gains[frames]

    def _rules(self, number: int) -> tuple[list[tuple[str, Frames]], Callable[[Mask], Moments]]:
        """Returns the moments that all readings share, and a function that gives a reading's own."""
        if self._moments:
            return list(self._moments.timed(number)), partial(self._moments.by_events, number)
        video, watch_steps = self._video, self.spec.decisions[number].watch_steps
        watched = accumulate(segment.watch.steps for segment in video.segments)
        segments = video.segments[: sum(steps <= watch_steps for steps in watched)]
        return list(timed_moments(video, segments)), partial(event_moments, segments=segments)

    def _readings(self, number: int) -> list[tuple[str, Mask]]:
        """Reads the video for a checkpoint's choices. Questions with the same choices share the result."""
        decision = self.spec.decisions[number]
        choices = dict(decision.checkpoint.choices)
        # What earlier answers exclude was still a candidate while the video ran, so its events count.
        for earlier in () if self.spec.continuing else self.spec.decisions[:number]:
            if (others := earlier.checkpoint.choices).keys() & decision.checkpoint.options.keys():
                choices |= {label: option for label, option in others.items() if label not in choices}
        firsts = {label: option[0] for label, option in choices.items()}
        key = tuple(
            (label, first, first.target(decision.values).tobytes()) for label, first in firsts.items()
        )
        shared = key if self.spec.continuing else number
        if shared not in self._read:
            self._read[shared] = list(Readings(self._video, firsts, decision.values))
        return self._read[shared]


def check_shortcuts(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    operations = [template.operation for template in sample.task.templates(sample.settings.level)]
    # Storage cannot fail, and on long episodes the limited readers say more about it at less cost.
    continuing = sample.task.continuing
    numbers = [n for n, operation in enumerate(operations) if operation != "storage" or not continuing]
    least = 0 if set(operations) == {"storage"} or continuing else _LEAST_TRAINING_SCRIPTS
    readers = _best_readers(sample, numbers, max(sample.scripts, least)) if numbers else {}
    gains: dict[int, list[float]] = {number: [] for number in numbers}
    chances: dict[int, list[float]] = {number: [] for number in numbers}
    batch, most = (
        (_CONTINUING_BATCH, _MOST_CONTINUING_SCRIPTS) if continuing else (_BATCH, _MOST_TEST_SCRIPTS)
    )
    undecided = numbers
    for start in range(0, most, batch):
        if not undecided:
            break
        for script in map(_SearchedScript, sample.of_scenes("test", range(start, start + batch))):
            for number in undecided:
                gains[number].append(script.gain(number, readers[number]))
                chances[number].append(chance(script.spec.decisions[number]))
        undecided = [n for n in undecided if operations[n] != "storage" and _too_close_to_call(gains[n])]
    for number, reader in readers.items():
        gain, level = fmean(gains[number]), fmean(chances[number])
        shortcut = Shortcut(_words(reader), level + gain, level, _margin(gains[number]), len(gains[number]))
        detail = (
            f"taking {shortcut.reader} is right {shortcut.accuracy:.0%} of the time, against {level:.0%} by "
            f"chance, on {shortcut.scripts} test scripts"
        )
        if operations[number] == "storage":
            claim, passed = "one frame may answer a storage question", True
        else:
            claim, passed = (
                f"no one frame gives more than {100 * LIMIT:.0f} points above chance",
                gain <= LIMIT,
            )
        yield CheckResult("shortcuts", sample.names[number], claim, passed, detail, shortcut=shortcut)


def _best_readers(sample: AuditedEpisodes, numbers: Sequence[int], scripts: int) -> dict[int, _Reader]:
    """Returns, for each checkpoint, the reader with the largest gain over chance on training scripts.

    A continuing task has fewer scripts, but many questions of a kind. Those share the reader that is best
    on all of them, unless a question's own is better by more than luck could make it.
    """
    totals: dict[int, _Totals] = {number: {} for number in numbers}
    for script in map(_SearchedScript, sample.of_scenes("train", range(scripts))):
        for number, total in totals.items():
            for moment, reading, gains in script.gains(number):
                _add(total, (moment, reading), gains)
    best = {number: _best(total) for number, total in totals.items()}
    if sample.task.continuing:
        for kind in {kind_of(sample.names[number]) for number in numbers}:
            group, pooled = [n for n in numbers if kind_of(sample.names[n]) == kind], _Totals()
            for key, gains in (entry for number in group for entry in totals[number].items()):
                _add(pooled, key, gains)
            shared, gain = _best(pooled)
            enough = gain / len(group) + _LUCK * math.sqrt(scripts)
            best |= {number: (shared, gain) for number in group if best[number][1] < enough}
    return {number: reader for number, (reader, _) in best.items()}


def _add(totals: _Totals, key: tuple[str, str], gains: Array) -> None:
    total = totals.setdefault(key, np.zeros(1))
    if (missing := len(gains) - len(total)) > 0:
        total = totals[key] = np.pad(total, (0, missing))
    total[: len(gains)] += gains


def _best(totals: _Totals) -> tuple[_Reader, float]:
    """Returns the reader with the largest total gain, and that total."""
    moment, reading = max(totals, key=lambda key: totals[key].max(), default=("", ""))
    best = totals.get((moment, reading), np.zeros(1))
    ties = np.flatnonzero(best >= best.max() - 1e-9)
    return _Reader(moment, reading, int(ties[len(ties) // 2])), float(best.max())


def _margin(gains: Sequence[float]) -> float:
    return _STANDARD_ERRORS * stdev(gains) / math.sqrt(len(gains))


def _too_close_to_call(gains: Sequence[float]) -> bool:
    return abs(fmean(gains) - LIMIT) < _margin(gains)


def _words(reader: _Reader) -> str:
    if not reader.moment:
        return "a guess"
    return f"the option that is {reader.reading} in {reader.moment.format(n=reader.n)}"
