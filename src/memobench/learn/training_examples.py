"""Demonstrations as a policy would have seen them, with what it is to learn from each."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.datasets.collection import Collection
from memobench.datasets.demonstration import OPTION_RESOLUTION, ChoicePoint, Floats, Trajectory
from memobench.learn.cached_frames import motion_steps, reels
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.train_config import InputConfig


@dataclass(frozen=True)
class LabelledDecision:
    """A step at which the policy is asked. Only with scripted hands are there options."""

    step: int
    instruction: str
    told: tuple[str, str, str]
    """What the oracle would say."""
    checkpoint: CheckpointRecord
    """The next to be passed, or else the last."""
    words: tuple[str, ...]
    places: Floats
    """(options, 2): each option's pixel, down and across from 0 to 1."""
    right: tuple[int, ...]


@dataclass(frozen=True)
class Motions:
    """What a head that moves the arm needs as well."""

    actions: Floats
    """(steps, 7)."""
    ends: NDArray[np.int64]
    """For each decision, the step at which its act ends."""
    wrist: FrameBatch | None
    """The wrist camera's frame of each decision."""


@dataclass(frozen=True)
class TrainingExample:
    record: EpisodeRecord
    history: FrameBatch
    """Every n-th frame, up to the last decision."""
    cues: NDArray[np.bool_]
    """A label: whether each frame of `history` shows a cue."""
    decisions: tuple[LabelledDecision, ...]
    moments: FrameBatch
    """The frame of each decision."""
    motions: Motions | None


def load_examples(
    collection: Collection, senses: InputConfig, workers: int | None = None,
    advance: Callable[[], None] = lambda: None, *, moving: bool = False,
) -> list[TrainingExample]:  # fmt: skip
    """One for each demonstration, calling `advance` after each. `moving` is for a head that moves the arm."""
    records, examples = collection.demonstrations, []
    paths = [collection.path(record) for record in records]
    for record, path in zip(records, paths, strict=True):
        if not path.is_file():
            collection.take(record)  # This says which is missing, and how to make it again.
    views = reels(paths, senses, "motions" if moving else "choices", workers)
    wrists = reels(paths, senses, "wrist", workers) if moving and senses.observe == "pixels" else repeat(None)
    for record, frames, wrist in zip(records, views, wrists, strict=False):
        take = collection.take(record)
        asked = [ChoicePoint(step, (), ()) for step in motion_steps(take)] if moving else take.notes.asked
        count, cues = len(frames) - len(asked), np.zeros(take.trace.steps, bool)
        for cue in take.trace.timeline.cues:
            cues[cue.start : cue.stop] = True
        stops = np.flatnonzero(np.append(take.trace.watching, True))
        ends = stops[np.searchsorted(stops, [one.step for one in asked])]
        examples.append(
            TrainingExample(
                record, frames[:count], cues[:: senses.every][:count],
                tuple(_decision(take, one) for one in asked), frames[count:],
                Motions(take.actions, ends, wrist) if moving else None,
            )
        )  # fmt: skip
        advance()
    return examples


def _decision(take: Trajectory, asked: ChoicePoint) -> LabelledDecision:
    step, checkpoints = asked.step, take.notes.record.checkpoints
    pixels = np.array([option.pixel for option in asked.options], np.float32).reshape(-1, 2)
    return LabelledDecision(
        step,
        next(span.text for span in take.trace.timeline.instructions if span.start <= step < span.stop),
        next((told.texts for told in reversed(take.notes.told) if told.start <= step), ("", "", "")),
        next((checkpoint for checkpoint in checkpoints if step < (checkpoint.step or 0)), checkpoints[-1]),
        tuple(option.words for option in asked.options),
        (pixels + 0.5) / OPTION_RESOLUTION,
        asked.right,
    )
