"""HiF-VLA's motion memory, which it calls hindsight."""

import dataclasses

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import mlp
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens

FIELDS = 8
FORESIGHT_WEIGHT = 0.01
_SCALE = 20


class MotionMemory(Memory):
    """Keeps the latest 8 motion fields and no appearance. In training it also predicts each next field.

    A motion field holds how far each object has moved since the frame before, or how each cell's colour has
    changed.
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
        features = self.hindsight(_motion_field(state, 1))
        return dataclasses.replace(state, features=features, phrases=0 * state.phrases).last(FIELDS)

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor:
        frames = frames.last(FIELDS + 1)
        errors = (
            (self.foresight(self.hindsight(_motion_field(frames, 1))) + _motion_field(frames, -1))
            .abs()
            .mean(-1)
        )
        counted = frames.mask & functional.pad(frames.valid, (-1, 1))[..., None]
        loss: Tensor = FORESIGHT_WEIGHT * (errors * counted).sum() / counted.sum().clamp(min=1)
        return loss


def _motion_field(frames: Tokens, back: int) -> Tensor:
    """Returns each token's scaled change of reading from `back` frames before, [B, F, T, 3].

    A cell is compared with itself, and an object with the nearest one of the same name. Without one, it is 0.
    """

    def shifted(values: Tensor) -> Tensor:
        return functional.pad(values, (0, 0) * (values.ndim - 2) + (back, -back))

    readings, mask = shifted(frames.readings), shifted(frames.mask)
    if not frames.grid:
        same_name = (frames.phrases[..., None] == shifted(frames.phrases)[:, :, None]) & mask[:, :, None]
        gaps = (frames.readings[:, :, :, None] - readings[:, :, None]).square().sum(-1)
        nearest = gaps.masked_fill(~same_name, torch.inf).argmin(-1)
        readings, mask = readings.gather(2, nearest[..., None].expand(-1, -1, -1, 3)), same_name.any(-1)
    return _SCALE * (frames.readings - readings) * (mask & frames.mask)[..., None]
