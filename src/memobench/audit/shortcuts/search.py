"""Chooses each checkpoint's best one-frame reader on training scripts, and scores it on test scripts."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes, chance
from memobench.audit.shortcuts.moments import event_moments, timed_moments
from memobench.audit.shortcuts.readings import ANY_EVENT, Readings
from memobench.audit.shortcuts.video import Video
from memobench.core.audit_result import CheckResult, Shortcut
from memobench.core.scene import Array
from memobench.core.taxonomy import Split
from memobench.tasks.episode_spec import EpisodeSpec

LIMIT = 0.15
"""How far above chance a shortcut may be at an update or compression checkpoint."""
_LEAST_TRAINING_SCRIPTS = 400
"""With fewer, a reader that is merely lucky is too often chosen in place of one that is over the limit."""
_BATCH, _MOST_TEST_SCRIPTS = 100, 2000
_STANDARD_ERRORS = 3
"""Test scripts are added, a batch at a time, until the estimate is this far from the limit."""


class _Reader(NamedTuple):
    moment: str
    reading: str
    n: int
    """The number of steps, if the moment has one."""


def check_shortcuts(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    operations = [template.operation for template in sample.task.templates(sample.settings.level)]
    least = 0 if set(operations) == {"storage"} else _LEAST_TRAINING_SCRIPTS
    readers = _best_readers(sample, max(sample.scripts, least))
    gains: list[list[float]] = [[] for _ in readers]
    chances: list[list[float]] = [[] for _ in readers]
    undecided = list(range(len(readers)))
    for start in range(0, _MOST_TEST_SCRIPTS, _BATCH):
        for spec in _scripts(sample, "test", range(start, start + _BATCH)):
            video = Video(spec)
            for number in undecided:
                gains[number].append(_gain(spec, video, number, readers[number]))
                chances[number].append(chance(spec.decisions[number]))
        undecided = [n for n in undecided if operations[n] != "storage" and _too_close_to_call(gains[n])]
        if not undecided:
            break
    for number, (name, reader) in enumerate(zip(sample.names, readers, strict=True)):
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
        yield CheckResult("shortcuts", name, claim, passed, detail, shortcut=shortcut)


def _scripts(sample: AuditedEpisodes, split: Split, scenes: range) -> Iterator[EpisodeSpec]:
    """Yields one episode of each scene. Twins share a timetable, so they are not independent samples."""
    for scene in scenes:
        key = sample.key(scene * sample.twins + scene % sample.twins)
        yield sample.task.episode_spec(dataclasses.replace(key, split=split))


def _best_readers(sample: AuditedEpisodes, scripts: int) -> list[_Reader]:
    """Returns, for each checkpoint, the reader with the largest gain over chance on training scripts."""
    totals = [defaultdict[tuple[str, str], Array](lambda: np.zeros(1)) for _ in sample.names]
    for spec in _scripts(sample, "train", range(scripts)):
        video = Video(spec)
        for number, total in enumerate(totals):
            for moment, reading, gains in _gains(spec, video, number):
                if (missing := len(gains) - len(total[moment, reading])) > 0:
                    total[moment, reading] = np.pad(total[moment, reading], (0, missing))
                total[moment, reading][: len(gains)] += gains
    readers = []
    for total in totals:
        moment, reading = max(total, key=lambda key: total[key].max(), default=("", ""))
        best = total[moment, reading]
        ties = np.flatnonzero(best >= best.max() - 1e-9)
        readers.append(_Reader(moment, reading, int(ties[len(ties) // 2])))
    return readers


def _gain(spec: EpisodeSpec, video: Video, number: int, reader: _Reader) -> float:
    """Returns one reader's gain over chance on one script. It guesses if its moment does not occur there."""
    found = (
        gains for moment, _, gains in _gains(spec, video, number, reader.reading) if moment == reader.moment
    )
    gains = next(found, np.zeros(0))
    return float(gains[reader.n]) if reader.n < len(gains) else 0.0


def _gains(
    spec: EpisodeSpec, video: Video, number: int, only: str | None = None
) -> Iterator[tuple[str, str, Array]]:
    """Yields each moment and reading for checkpoint `number`, with its gain over chance for each `n`.

    A reader guesses among the options that its frame names, or among all options if it names none. The gain
    is the expected result of that guess, minus chance. `only` picks one reading.
    """
    decision = spec.decisions[number]
    checkpoint = decision.checkpoint
    # What earlier answers exclude was still a candidate while the video ran, so events that name it count.
    choices = dict(checkpoint.choices)
    for earlier in (each.checkpoint.choices for each in spec.decisions[:number]):
        if earlier.keys() & checkpoint.options.keys():
            choices |= {label: option for label, option in earlier.items() if label not in choices}
    right = np.array([label in decision.right for label in checkpoint.options])
    watched = accumulate(segment.watch.steps for segment in video.segments)
    segments = video.segments[: sum(steps <= decision.watch_steps for steps in watched)]
    timed = list(timed_moments(video, segments))
    for reading, named in Readings(video, {k: option[0] for k, option in choices.items()}, decision.values):
        if only not in (None, reading):
            continue
        options = named[:, : len(right)]
        count = options.sum(axis=1)
        gains = np.where(count, options[:, right].sum(axis=1) / np.maximum(count, 1) - chance(decision), 0.0)
        if not gains.any():
            continue
        # To keep a new write and ignore decoys is to update, so there a reader must treat all events alike.
        by_events = checkpoint.operation != "update" or reading == ANY_EVENT
        for moment, frames in chain(timed, event_moments(named, segments) if by_events else ()):
            yield moment, reading, gains[frames]


def _margin(gains: Sequence[float]) -> float:
    return _STANDARD_ERRORS * stdev(gains) / math.sqrt(len(gains))


def _too_close_to_call(gains: Sequence[float]) -> bool:
    return abs(fmean(gains) - LIMIT) < _margin(gains)


def _words(reader: _Reader) -> str:
    if not reader.moment:
        return "a guess"
    return f"the option that is {reader.reading} in {reader.moment.format(n=reader.n)}"
