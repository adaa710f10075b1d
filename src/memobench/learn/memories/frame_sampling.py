"""Memories that select frames by time alone."""

import torch

from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens

SAMPLED = 32


class NoMemory(Memory):
    """The control without memory, which stores and returns nothing."""

    uses_history = False


class WindowMemory(Memory):
    """Keeps the latest 8 frames."""

    length = 8

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        return state.then(frames.last(self.length)).last(self.length)


class SampledFramesMemory(Memory):
    """RoboMME's frame sampling, which reads 32 evenly spaced frames from the first to the latest."""

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        return state.then(frames)

    def read(self, state: Tokens, query: Query) -> Tokens:
        if not state.mask.shape[1]:
            return state
        spans = (state.lengths[:, None] - 1).clamp(min=0)
        picks = torch.arange(SAMPLED, device=spans.device) * spans // (SAMPLED - 1)
        return state.keep(torch.zeros_like(state.valid).scatter_(1, picks, True))
