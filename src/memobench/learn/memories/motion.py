"""HiF-VLA's hindsight."""

import dataclasses

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import mlp
from memobench.learn.memories.base import Memory, Query
from memobench.learn.tokens import Tokens

FIELDS = 8
FORESIGHT_WEIGHT = 0.01
_SCALE = 20


class MotionMemory(Memory):
    """The latest fields of motion, with no appearance. In training it also foretells each next field.

    A field is how each thing has moved since the frame before, or how each cell's colour has changed.
    """

    encoded = False

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.hindsight, self.foresight = mlp(3, width, width), nn.Linear(width, 3)

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        return state.then(frames.last(FIELDS + 1)).last(FIELDS + 1)

    def read(self, state: Tokens, query: Query) -> Tokens:
        if not state.mask.shape[1]:
            return state
        features = self.hindsight(_field(state, 1))
        return dataclasses.replace(state, features=features, phrases=0 * state.phrases).last(FIELDS)

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor:
        frames = frames.last(FIELDS + 1)
        errors = (self.foresight(self.hindsight(_field(frames, 1))) + _field(frames, -1)).abs().mean(-1)
        counted = frames.mask & functional.pad(frames.valid, (-1, 1))[..., None]
        loss: Tensor = FORESIGHT_WEIGHT * (errors * counted).sum() / counted.sum().clamp(min=1)
        return loss


def _field(frames: Tokens, back: int) -> Tensor:
    """[B, F, T, 3]: each token's reading, less that of its like `back` frames before. 0 if there is none."""

    def shifted(values: Tensor) -> Tensor:
        return functional.pad(values, (0, 0) * (values.ndim - 2) + (back, -back))

    readings, mask = shifted(frames.readings), shifted(frames.mask)
    if not frames.grid:
        alike = (frames.phrases[..., None] == shifted(frames.phrases)[:, :, None]) & mask[:, :, None]
        gaps = (frames.readings[:, :, :, None] - readings[:, :, None]).square().sum(-1)
        nearest = gaps.masked_fill(~alike, torch.inf).argmin(-1)
        readings, mask = readings.gather(2, nearest[..., None].expand(-1, -1, -1, 3)), alike.any(-1)
    return _SCALE * (frames.readings - readings) * (mask & frames.mask)[..., None]
