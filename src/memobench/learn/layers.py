"""Small layers and tensor functions that several parts of the network share."""

import math

import torch
from torch import Tensor, nn

from memobench.learn.token_batch import Tokens


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


def sinusoids(values: Tensor, periods: tuple[float, ...]) -> Tensor:
    """Encodes [..., n] values by a sine and a cosine at each period, as [..., 2 × n × periods]."""
    angles = (values[..., None] * values.new_tensor([math.tau / period for period in periods])).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)


def time_decays(seconds: Tensor) -> Tensor:
    """Encodes durations, [...], by exponential decays over 1, 4, 16 and 64 seconds, as [..., 4]."""
    return torch.exp(-seconds.clamp(min=0)[..., None] / seconds.new_tensor([1.0, 4.0, 16.0, 64.0]))


def proximity(places: Tensor, others: Tensor, sigma: float) -> Tensor:
    """Returns exp(−d² / 2 sigma²), [..., n, m], for distances d from [..., n, 2] to [..., m, 2] points."""
    down, across = (places[..., :, None, axis] - others[..., None, :, axis] for axis in range(2))
    # Without the clamp, distant points give denormal floats, which are slow.
    return torch.exp(((down * down + across * across) * (-0.5 / sigma**2)).clamp(min=-20))


def linear_scan(keep: Tensor, add: Tensor, state: Tensor) -> Tensor:
    """Returns every state of h ← keep × h + add along the second axis, starting from h = `state`."""
    states = []
    for kept, added in zip(keep.unbind(1), add.unbind(1), strict=True):
        state = torch.addcmul(added, kept, state)
        states.append(state)
    return torch.stack(states, 1)


def take_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Returns `table[indices]`, with a much faster backward pass."""
    return table.index_select(0, indices.flatten()).view(*indices.shape, table.shape[-1])


class FramePool(nn.Module):
    """Max-pools each frame's tokens into one vector, [B, F, size or width], whatever their order."""

    def __init__(self, width: int, size: int | None = None) -> None:
        super().__init__()
        self.each, self.norm = nn.Linear(width, size or width), nn.LayerNorm(size or width)

    def forward(self, frames: Tokens) -> Tensor:
        features = self.each(frames.features).relu() * frames.mask[..., None]
        pooled: Tensor = self.norm(features.max(2).values)
        return pooled
