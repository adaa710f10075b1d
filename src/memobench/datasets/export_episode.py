"""One demonstration as it is exported: its frames' actions, states, prompts, labels and images."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Camera, Image
from memobench.core.rollout import oracle_prompt
from memobench.core.taxonomy import GRANULARITIES
from memobench.core.trace import render_changed_steps
from memobench.datasets.demonstration import Floats, Trajectory
from memobench.datasets.export_options import ExportOptions
from memobench.envs.native.replay import render_step
from memobench.policies.clients.base import apply_profile
from memobench.spill import release

PIECE_FRAMES = 4096
"""What is large for a whole long episode, such as its texts, is written this many frames at a time."""
_JOINTS = tuple(f"joint_{number}" for number in range(1, 8))
ACTION_NAMES: dict[ActionMode, tuple[str, ...]] = {
    "delta": ("dx", "dy", "dz", "drx", "dry", "drz", "gripper"),
    "joint": (*_JOINTS, "gripper"),
}
STATE_NAMES: dict[ActionMode, tuple[str, ...]] = {
    "delta": ("x", "y", "z", "rx", "ry", "rz", "left_finger", "right_finger"),
    "joint": (*_JOINTS, "finger"),
}


def frame_pieces(frames: int) -> list[slice]:
    return [slice(start, start + PIECE_FRAMES) for start in range(0, frames, PIECE_FRAMES)]


class ExportEpisode:
    """Row i of each array is frame i: the observation before an action, and that action."""

    def __init__(self, trajectory: Trajectory, options: ExportOptions, window: slice = slice(None)) -> None:
        self.trajectory, self.options, self.record = trajectory, options, trajectory.labels.record
        trace = trajectory.trace
        steps = np.flatnonzero(~trace.watching) if options.drop_watched else np.arange(trace.steps)
        self.steps = steps[window]
        """Which of the episode's steps each frame is."""
        self.watching = trace.watching[self.steps]
        self.arm: Floats = np.concatenate([poses[:, :9].copy() for poses in self.poses()])
        """(frames, 9): the seven joint angles and both fingers' positions."""
        self.actions: Floats = trajectory.actions[self.steps]
        if options.format == "robomme":  # In RoboMME, +1 opens the gripper.
            self.actions[:, -1] *= -1
        elif options.format == "groot":  # In GR00T's LIBERO sets, 1 is open and 0 is shut.
            self.actions[:, -1] = (1 - self.actions[:, -1]) / 2
        self.state: Floats = self.arm[:, :8] if options.actions == "joint" else trajectory.state[self.steps]
        """(frames, 8): the state that evaluation sends to a server in this action mode."""
        passed = [(checkpoint.step or 0) - 1 for checkpoint in self.record.checkpoints]
        self.key_frames: list[int] = np.searchsorted(self.steps, passed).tolist()
        """For each checkpoint, the frame whose action passes it."""

    def __len__(self) -> int:
        return len(self.steps)

    def poses(self) -> Iterator[Floats]:
        """Yields the frames' pose vectors, in the pieces of `frame_pieces`."""
        for rows in frame_pieces(len(self)):
            yield self.trajectory.trace.poses[self.steps[rows]]
            release(self.trajectory.trace.poses)

    @cached_property
    def instructions(self) -> list[str]:
        spans = self.trajectory.trace.timeline.instructions
        starts = [span.start for span in spans]
        return [spans[bisect_right(starts, step) - 1].text for step in self.steps]

    @cached_property
    def memories(self) -> list[str | None]:
        """The oracle's text at each frame. As in evaluation, it is None at a watched frame."""
        oracle_texts, level = (
            self.trajectory.labels.oracle_texts,
            GRANULARITIES.index(self.options.granularity),
        )
        starts, texts = (
            [entry.start for entry in oracle_texts],
            [None, *(entry.texts[level] for entry in oracle_texts)],
        )
        return [
            None if watching else texts[bisect_right(starts, step)]
            for step, watching in zip(self.steps, self.watching, strict=True)
        ]

    @cached_property
    def prompts(self) -> list[str]:
        if not self.options.oracle:
            return self.instructions
        return list(map(cache(oracle_prompt), self.instructions, self.memories))

    @cached_property
    def labels(self) -> dict[str, NDArray[Any]]:
        """The ground truth at each frame, about the next checkpoint to be passed or else the last one."""
        checkpoints, frames = self.record.checkpoints, np.arange(len(self), dtype=np.int64)
        numbers = np.minimum(np.searchsorted(self.key_frames, frames), len(checkpoints) - 1).astype(np.int64)
        texts = np.array([checkpoint.memory for checkpoint in checkpoints], object)[numbers]
        return {
            "watching": self.watching,
            "step": self.steps.astype(np.int64),
            "checkpoint": numbers,
            "key_frame": np.isin(frames, self.key_frames),
            "operation": np.array([checkpoint.operation for checkpoint in checkpoints], object)[numbers],
            **{f"memory_{name}": texts[:, level] for level, name in enumerate(GRANULARITIES)},
        }

    def images(self, camera: Camera) -> Iterator[Image]:
        """Renders the frames one at a time. A frame in which nothing has moved repeats the same array."""
        trace, options = self.trajectory.trace, self.options

        def render(step: int) -> Image:
            return apply_profile(render_step(trace, step, camera, options.resolution), options.profile)

        return (image for _, image in render_changed_steps(trace, self.steps.tolist(), render))
