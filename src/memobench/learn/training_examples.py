"""Turns demonstrations into training examples: what a policy would have observed, and the labels."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.taxonomy import GRANULARITIES
from memobench.datasets.collection import Collection
from memobench.datasets.demonstration import OPTION_RESOLUTION, ChoicePoint, Floats, Trajectory
from memobench.learn.cached_frames import decision_points, load_frames
from memobench.learn.collate import DecisionInput
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.frame_features import FeatureStore
from memobench.learn.memories import memory_type
from memobench.learn.pretrained_encoder import PretrainedEncoder
from memobench.learn.stored_frames import FramesOnDisk
from memobench.learn.train_config import TrainConfig


@dataclass(frozen=True)
class LabelledDecision(DecisionInput):
    """A step of a demonstration at which the policy is queried, with its labels."""

    step: int
    checkpoint: CheckpointRecord
    """The next checkpoint to be passed, or the last one if all have been."""
    right: tuple[int, ...]
    """The indices of the right options."""


@dataclass(frozen=True)
class ExpertActions:
    """The expert's delta actions at the steps of its acts. Indexing it with steps, [...], gives [..., 7]."""

    steps: NDArray[np.intp]
    rows: Floats

    def __getitem__(self, steps: ArrayLike) -> Floats:
        return self.rows[np.searchsorted(self.steps, np.asarray(steps))]


@dataclass(frozen=True)
class TrainingExample:
    """One demonstration. An act is a run of consecutive steps in which the policy controls the arm."""

    record: EpisodeRecord
    history: FrameBatch | FramesOnDisk
    """Every n-th frame, up to the last decision."""
    cues: NDArray[np.bool_]
    """A label for each frame of `history`: whether it shows a cue."""
    decisions: tuple[LabelledDecision, ...]
    decision_frames: FrameBatch | FramesOnDisk
    """The `agentview` frame of each decision."""
    wrist_frames: FrameBatch | FramesOnDisk | None
    """The wrist camera's frame of each decision. Only an arm head that observes pixels has them."""
    actions: ExpertActions
    """Only an arm head has any."""
    act_ends: NDArray[np.int64]
    """For each decision, the step at which its act ends."""

    @property
    def is_long(self) -> bool:
        return isinstance(self.history, FramesOnDisk)


def load_examples(
    collection: Collection,
    config: TrainConfig,
    workers: int | None = None,
    show_progress: Callable[[float, str], None] = lambda *_: None,
    device: str = "cpu",
) -> list[TrainingExample]:
    """Returns an example for each demonstration. They hold the oracle's text only for a privileged memory.

    Args:
        collection: The demonstrations.
        config: Decides the frames, the decisions and the granularity of the oracle's text.
        workers: The most processes that render frames. The default is one for each core.
        show_progress: Called after each demonstration with the share that is done and an empty remark.
        device: Where a pretrained encoder runs.
    """
    records, inputs, examples = collection.demonstrations, config.inputs, []
    paths = [collection.path(record) for record in records]
    for record, path in zip(records, paths, strict=True):
        if not path.is_file():
            collection.trajectory(record)  # This raises an error that says how to make the file again.
    level = GRANULARITIES.index(config.granularity) if memory_type(config.module).privileged else None
    features = FeatureStore(PretrainedEncoder(config.encoder, device)) if config.encoder else None
    views = load_frames(collection, inputs, "motions" if config.moves_arm else "choices", workers, features)
    wrists = (
        load_frames(collection, inputs, "wrist", workers, features) if config.uses_wrist else repeat(None)
    )
    for record, frames, wrist in zip(records, views, wrists, strict=False):
        demo = collection.trajectory(record)
        decisions = tuple(_decision(demo, point, level) for point in decision_points(demo, config.moves_arm))
        count, cues = len(frames) - len(decisions), np.zeros(demo.trace.steps, bool)
        for cue in demo.trace.timeline.cues:
            cues[cue.start : cue.stop] = True
        cues = cues[:: inputs.every][:count].copy()
        stops = np.flatnonzero(np.append(demo.trace.watching, True))
        ends = stops[np.searchsorted(stops, [decision.step for decision in decisions])]
        part = frames.part if isinstance(frames, FramesOnDisk) else frames.__getitem__
        history, current = part(slice(count)), part(slice(count, None))
        acted = np.flatnonzero(~demo.trace.watching & config.moves_arm)
        actions = ExpertActions(acted, demo.actions[acted])
        examples.append(TrainingExample(record, history, cues, decisions, current, wrist, actions, ends))
        show_progress(len(examples) / len(records), "")
    return examples


def _decision(demo: Trajectory, point: ChoicePoint, level: int | None) -> LabelledDecision:
    """Labels one decision. `level` indexes the oracle's texts by granularity, and None leaves them out."""
    step, checkpoints = point.step, demo.labels.record.checkpoints
    instruction = next(s.text for s in demo.trace.timeline.instructions if s.start <= step < s.stop)
    texts = [entry.texts for entry in demo.labels.oracle_texts if entry.start <= step]
    text = texts[-1][level] if texts and level is not None else ""
    due = next((checkpoint for checkpoint in checkpoints if step < (checkpoint.step or 0)), checkpoints[-1])
    return LabelledDecision(instruction, text, point.options, OPTION_RESOLUTION, step, due, point.right)
