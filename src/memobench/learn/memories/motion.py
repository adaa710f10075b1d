"""HiF-VLA's motion memory, which it calls hindsight."""

import dataclasses

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import mlp
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens

FORESIGHT_WEIGHT = 0.01
_SCALE = 20


class MotionMemory(Memory):
    """Keeps the latest 16 motion fields and no appearance. In training it also predicts each next field.

    A motion field holds how far each object has moved since the frame before, or how each cell's colour has
    changed. It also marks where an object comes into view or leaves it, as a change of colour would.
    """

    encoded = False
    length, channels = 16, 6

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.hindsight, self.foresight = mlp(self.channels, width, width), nn.Linear(width, 3)

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        return state.then(frames.last(self.length + 1)).last(self.length + 1)

    def read(self, state: Tokens, query: Query) -> Tokens:
        if not state.mask.shape[1]:
            return state
        features = self.encode(state, foreseen=True)
        return dataclasses.replace(state, features=features, phrases=0 * state.phrases).last(self.length)

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor:
        frames = frames.last(self.length + 1)
        errors = (self.foresight(self.encode(frames, foreseen=False)) + _motion_field(frames, -1)[0]).abs()
        counted = frames.mask & _shifted(frames.valid, -1)[..., None]
        loss: Tensor = FORESIGHT_WEIGHT * (errors.mean(-1) * counted).sum() / counted.sum().clamp(min=1)
        return loss

    def encode(self, frames: Tokens, foreseen: bool) -> Tensor:
        """Returns the features of the fields. Only with `foreseen` is an object marked before it leaves."""
        (motion, was_there), stays = _motion_field(frames, 1), _motion_field(frames, -1)[1]
        comes = ~was_there & _shifted(frames.valid, 1)[..., None]
        leaves = ~stays & _shifted(frames.valid, -1)[..., None] & foreseen
        moves = torch.tanh(4 * motion.norm(dim=-1))
        field = torch.cat([motion.tanh(), torch.stack([moves, comes, leaves], -1)], -1)
        # What is at rest gets no features, so that the few things that move stand out.
        features: Tensor = 8 * (self.hindsight(field) - self.hindsight(field.new_zeros(self.channels)))
        return features


class ShortMotionMemory(MotionMemory):
    """Architecture 1 of `motion`, which keeps 8 fields and does not mark what comes or leaves."""

    length, channels = 8, 3

    def encode(self, frames: Tokens, foreseen: bool) -> Tensor:
        features: Tensor = self.hindsight(_motion_field(frames, 1)[0])
        return features


def _shifted(values: Tensor, back: int) -> Tensor:
    """Returns for each frame the values of `back` frames before, or zeros where there is no such frame."""
    return functional.pad(values, (0, 0) * (values.ndim - 2) + (back, -back))


def _motion_field(frames: Tokens, back: int) -> tuple[Tensor, Tensor]:
    """Returns each token's scaled change of reading from `back` frames before, [B, F, T, 3].

    A cell is compared with itself, and an object with the nearest one of the same name. Without one, the
    change is 0. The second result, [B, F, T], says whether there was one.
    """
    readings, mask = _shifted(frames.readings, back), _shifted(frames.mask, back)
    if not frames.grid:
        same_name = (frames.phrases[..., None] == _shifted(frames.phrases, back)[:, :, None]) & mask[
            :, :, None
        ]
        gaps = (frames.readings[:, :, :, None] - readings[:, :, None]).square().sum(-1)
        nearest = gaps.masked_fill(~same_name, torch.inf).argmin(-1)
        readings, mask = readings.gather(2, nearest[..., None].expand(-1, -1, -1, 3)), same_name.any(-1)
    return _SCALE * (frames.readings - readings) * (mask & frames.mask)[..., None], mask
