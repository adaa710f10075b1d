"""Memories of a fixed size, which take in each frame as one vector."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import FramePool, linear_scan
from memobench.learn.memories.base import Memory, Query
from memobench.learn.tokens import Tokens, empty_tokens

OUTPUTS = 16
"""How many of the latest outputs are read, so that the framewise loss has frames to act on."""
_SPANS = (2.0, 400.0)
"""In frames: the range of how long a unit holds a value, at the start of training."""


class _RecurrentState(NamedTuple):
    hidden: Tensor
    previous: Tensor
    """[B, 1, size]: the last frame."""
    outputs: Tokens


class _RecurrentMemory(Memory):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.size, self.pool = 2 * width, FramePool(width, 2 * width)
        self.take = nn.Linear(2 * self.size, width)
        self.out = nn.Sequential(nn.Linear(self.size, width), nn.LayerNorm(width))

    def reset(self, batch: int, device: torch.device) -> _RecurrentState:
        zeros = torch.zeros(batch, self.size, device=device)
        return _RecurrentState(zeros, zeros[:, None], empty_tokens(batch, self.width, device))

    def write(self, state: _RecurrentState, frames: Tokens) -> _RecurrentState:
        pooled = torch.cat([state.previous, self.pool(frames)], 1)
        # Most of a frame is the same all episode long. Beside how it changed, a cue stands out.
        changes = pooled.diff(dim=1) * (frames.times > 0)[..., None]
        hiddens = self.run(self.take(torch.cat([0.3 * pooled[:, 1:], 8 * changes], -1)), state.hidden)
        every = torch.cat([state.hidden[:, None], hiddens], 1)
        latest = Tokens.of(hiddens[:, :, None], frames.valid[..., None], frames.times).last(OUTPUTS)
        outputs = state.outputs.then(latest.with_features(self.out(latest.features))).last(OUTPUTS)
        ends = torch.arange(len(every), device=every.device), frames.lengths
        return _RecurrentState(every[ends], pooled[ends][:, None], outputs)

    def read(self, state: _RecurrentState, query: Query) -> Tokens:
        return state.outputs

    def run(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        """The hidden state after each input, [B, F, size]."""
        raise NotImplementedError

    def spans(self) -> Tensor:
        return torch.logspace(math.log10(_SPANS[0]), math.log10(_SPANS[1]), self.size)


class GruMemory(_RecurrentMemory):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.cell = nn.GRU(width, self.size, batch_first=True)
        with torch.no_grad():
            self.cell.get_parameter("bias_ih_l0")[self.size : 2 * self.size] = (self.spans() - 1).log()

    def run(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        hiddens: Tensor = self.cell(inputs, hidden[None])[0]
        return hiddens


class StateSpaceMemory(_RecurrentMemory):
    """A diagonal linear system whose step depends on the input, as Mamba's does."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.step, self.drive = nn.Linear(width, self.size), nn.Linear(width, self.size)
        with torch.no_grad():
            self.step.bias.copy_(self.spans().reciprocal().expm1().log())

    def run(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        keep = torch.exp(-functional.softplus(self.step(inputs)))
        return linear_scan(keep, (1 - keep) * self.drive(inputs), hidden)
