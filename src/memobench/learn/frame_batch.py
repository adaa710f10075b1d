"""Frames as arrays. Training and evaluation both come through here, so they see alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Camera, Frame, Image
from memobench.errors import UsageError
from memobench.learn.train_config import InputConfig


@dataclass(frozen=True)
class FrameBatch:
    """L frames. Those of state have no pixels, and those of pixels no things."""

    arm: NDArray[np.float32]
    """(L, 8)."""
    images: Image
    """(L, size, size, 3)."""
    names: NDArray[np.str_]
    """What the things are called, with what is written on them."""
    things: NDArray[np.int32]
    """(L, N): an index into `names`, or -1 past a frame's last thing."""
    positions: NDArray[np.float32]
    """(L, N, 3)."""

    def __len__(self) -> int:
        return len(self.arm)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "FrameBatch":
        return FrameBatch(
            self.arm[rows], self.images[rows], self.names, self.things[rows], self.positions[rows]
        )


def batch_frames(frames: Sequence[Frame], senses: InputConfig, camera: Camera = "agentview") -> FrameBatch:
    by_state = senses.observe == "state"
    pictures = [frame.image if camera == "agentview" else frame.wrist_image for frame in frames]
    if any(one is None for one in ([frame.objects for frame in frames] if by_state else pictures)):
        remedy = "Give --observe state" if by_state else "Leave out --observe state"
        raise UsageError(f"This policy was trained on {senses.observe}, and was sent none. {remedy}.")
    size = 0 if by_state else senses.resolution
    seen = [frame.objects or () if by_state else () for frame in frames]
    images = np.zeros((len(frames), size, size, 3), np.uint8)
    things = np.full((len(frames), max(map(len, seen), default=0)), -1, np.int32)
    positions, names = np.zeros((*things.shape, 3), np.float32), dict[str, int]()
    for row, picture in enumerate(pictures):
        if not by_state and picture is not None:
            images[row] = resized(picture, size)
        for column, thing in enumerate(seen[row]):
            things[row, column] = names.setdefault(f"{thing.kind} {thing.text}".strip(), len(names))
            positions[row, column] = thing.position
    arm = np.array([frame.state for frame in frames], np.float32).reshape(-1, 8)
    return FrameBatch(arm, images, np.array(list(names), np.str_), things, positions)


def resized(image: Image, size: int) -> Image:
    """By the nearest pixel. Pictures are drawn unsmoothed, so that is nearest to one drawn at `size`."""
    rows, columns = (((np.arange(size) + 0.5) * side / size).astype(int) for side in image.shape[:2])
    return image if image.shape[:2] == (size, size) else image[rows[:, None], columns]
