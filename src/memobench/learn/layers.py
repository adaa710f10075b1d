"""Small parts that several of the networks use."""

import math

import torch
from torch import Tensor, nn

from memobench.learn.tokens import Tokens


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


def sinusoids(values: Tensor, periods: tuple[float, ...]) -> Tensor:
    """[..., n] to [..., 2 × n × periods]: a sine and a cosine at each period."""
    angles = (values[..., None] * values.new_tensor([math.tau / period for period in periods])).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)


def time_decays(seconds: Tensor) -> Tensor:
    """[...] to [..., 4]: a span of time, from a second to a minute."""
    return torch.exp(-seconds.clamp(min=0)[..., None] / seconds.new_tensor([1.0, 4.0, 16.0, 64.0]))


def proximity(places: Tensor, others: Tensor, reach: float) -> Tensor:
    """[..., n, 2] and [..., m, 2] to [..., n, m]: 1 at the same place, and falling as a Gaussian."""
    down, across = (places[..., :, None, axis] - others[..., None, :, axis] for axis in range(2))
    # Without the bound, far places give denormal numbers, which are slow.
    return torch.exp(((down * down + across * across) * (-0.5 / reach**2)).clamp(min=-20))


def linear_scan(keep: Tensor, add: Tensor, state: Tensor) -> Tensor:
    """Every state of h ← keep × h + add, along the second axis."""
    states = []
    for kept, added in zip(keep.unbind(1), add.unbind(1), strict=True):
        state = torch.addcmul(added, kept, state)
        states.append(state)
    return torch.stack(states, 1)


class FramePool(nn.Module):
    """Each frame as one vector, [B, F, size or width], whatever the order of its tokens."""

    def __init__(self, width: int, size: int | None = None) -> None:
        super().__init__()
        self.each, self.norm = nn.Linear(width, size or width), nn.LayerNorm(size or width)

    def forward(self, frames: Tokens) -> Tensor:
        features = self.each(frames.features).relu() * frames.mask[..., None]
        pooled: Tensor = self.norm(features.max(2).values)
        return pooled
