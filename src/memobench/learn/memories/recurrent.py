"""Architecture 1 of `gru` and `ssm`, kept for stored policies. Each takes a whole frame as one vector."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import FramePool, linear_scan
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens, empty_tokens

OUTPUTS = 16
"""How many of the latest outputs are read, so that the framewise loss has frames to act on."""
_TIME_CONSTANTS = (2.0, 400.0)
"""The shortest and longest time, in frames, for which a unit holds a value at the start of training."""


class _RecurrentState(NamedTuple):
    hidden: Tensor
    """The recurrent state, [B, size]."""
    previous: Tensor
    """The last frame, pooled, [B, 1, size]."""
    outputs: Tokens
    """The latest outputs, each as a frame of one token."""


class _RecurrentMemory(Memory):
    """Feeds each pooled frame, and its difference to the one before, to the recurrence in `run`."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.size, self.pool = 2 * width, FramePool(width, 2 * width)
        self.take = nn.Linear(2 * self.size, width)  # The input layer. Its name is a key of stored weights.
        self.out = nn.Sequential(nn.Linear(self.size, width), nn.LayerNorm(width))

    def reset(self, batch: int, device: torch.device) -> _RecurrentState:
        zeros = torch.zeros(batch, self.size, device=device)
        return _RecurrentState(zeros, zeros[:, None], empty_tokens(batch, self.width, device))

    def write(self, state: _RecurrentState, frames: Tokens) -> _RecurrentState:
        pooled = torch.cat([state.previous, self.pool(frames)], 1)
        # Most of a frame is constant over an episode, so a cue stands out in the difference of frames.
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
        """Returns the hidden state after each of the inputs, [B, F, size], from inputs [B, F, width]."""
        raise NotImplementedError

    def time_constants(self) -> Tensor:
        return torch.logspace(math.log10(_TIME_CONSTANTS[0]), math.log10(_TIME_CONSTANTS[1]), self.size)


class GruMemory(_RecurrentMemory):
    """A GRU whose update gates start with a range of time constants."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.cell = nn.GRU(width, self.size, batch_first=True)
        with torch.no_grad():
            self.cell.get_parameter("bias_ih_l0")[self.size : 2 * self.size] = (
                self.time_constants() - 1
            ).log()

    def run(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        hiddens: Tensor = self.cell(inputs, hidden[None])[0]
        return hiddens


class StateSpaceMemory(_RecurrentMemory):
    """A diagonal state-space model whose step size depends on the input, as Mamba's does."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.step, self.drive = nn.Linear(width, self.size), nn.Linear(width, self.size)
        with torch.no_grad():
            self.step.bias.copy_(self.time_constants().reciprocal().expm1().log())

    def run(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        keep = torch.exp(-functional.softplus(self.step(inputs)))
        return linear_scan(keep, (1 - keep) * self.drive(inputs), hidden)
