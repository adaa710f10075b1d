"""Collates the frames and texts of several episodes into padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memobench.core.policy import Choice
from memobench.core.scene import RATE, CameraPerturbation
from memobench.learn.feature_rows import read_features
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.word_index import WordIndex
from memobench.sim.cameras import project


@dataclass(frozen=True)
class FrameTensors:
    """Up to L frames of each of B episodes, each frame with up to N objects."""

    valid: Tensor
    """[B, L], false for padding."""
    times: Tensor
    """Seconds since the first frame of history, [B, L]."""
    arm: Tensor
    """The arm's state, [B, L, 8]."""
    images: Tensor
    """The images of the valid frames alone, [valid frames, size, size, 3]."""
    phrases: Tensor
    """The phrase id of each object's name, [B, L, N], with 0 for padding."""
    positions: Tensor
    """The positions in metres of the arm's grip site and then of the objects, [B, L, 1 + N, 3]."""
    places: Tensor
    """Those positions in the image of the unperturbed `agentview`, from 0 to 1, [B, L, 1 + N, 2]."""
    features: tuple[Tensor, ...] = field(default=(), kw_only=True)
    """With a pretrained encoder: the distinct images' features, [distinct, values], and each valid frame's
    index into them."""

    def one_frame_per_row(self) -> "FrameTensors":
        """Returns a batch in which each valid frame is an episode of its own."""
        padded = {name: value for name, value in vars(self).items() if name not in ("images", "features")}
        return replace(self, **{name: value[self.valid][:, None] for name, value in padded.items()})


@dataclass(frozen=True)
class DecisionInput:
    """What the policy is given at one decision, besides the frames."""

    instruction: str
    oracle_text: str
    options: Sequence[Choice]
    """Empty unless the hands are scripted."""
    image_size: int
    """The side, in pixels, of the image that the options' pixels refer to."""

    @property
    def option_places(self) -> NDArray[np.float32]:
        """Each option's image coordinates, down and across from 0 to 1, [options, 2]."""
        pixels = np.array([option.pixel for option in self.options], np.float32).reshape(-1, 2)
        return (pixels + 0.5) / self.image_size


@dataclass
class Collator:
    """Makes padded tensors on a device, and numbers the words and phrases in them."""

    index: WordIndex
    every: int
    """The number of steps between the frames of history."""
    device: torch.device

    def frames(self, batches: Sequence[FrameBatch], starts: Sequence[int] = (0,)) -> FrameTensors:
        """Collates a batch of frames per episode. `starts` counts the frames of history before each batch."""
        phrases = [np.array([*map(self.index.phrase_id, b.names.tolist()), 0])[b.objects] for b in batches]
        valid, arm = _pad([np.ones(len(b), bool) for b in batches]), _pad([b.arm for b in batches])
        positions = np.concatenate([arm[:, :, None, :3], _pad([b.positions for b in batches])], 2)
        times = (np.array(starts)[:, None] + np.arange(valid.shape[1])) * self.every / RATE
        images = np.concatenate([b.images for b in batches])
        arrays = valid, times.astype(np.float32), arm, images, _pad(phrases), positions, to_places(positions)
        rows = [b.features for b in batches if b.features]
        features = tuple(torch.from_numpy(a).to(self.device) for a in read_features(rows)) if rows else ()
        return FrameTensors(*map(self.tensor, arrays), features=features)

    def word_ids(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """Returns the word ids of each text, [texts, words]. Every row ends in at least one 0 of padding."""
        rows = [np.array([*self.index.word_ids(text), 0]) for text in texts]
        return _pad(rows) if rows else np.zeros((0, 1), np.int64)

    def stack(self, rows: Sequence[Any]) -> Tensor:
        """Stacks arrays or lists of different sizes into one tensor that is padded with zeros."""
        return self.tensor(_pad([np.asarray(row) for row in rows]))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def to_places(positions: NDArray[Any]) -> NDArray[np.float32]:
    """Projects positions in metres, [..., 3], to coordinates from 0 to 1 in the unperturbed `agentview`."""
    return project(positions, CameraPerturbation()).astype(np.float32)


def _pad(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Stacks arrays, after padding the end of each axis with zeros to the largest size."""
    shape = np.max([array.shape for array in arrays], axis=0)
    stack = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for row, array in zip(stack, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stack
