"""Episodic retrieval."""

import torch
from torch import nn
from torch.nn import functional

from memobench.learn.layers import FramePool, mlp, time_decays
from memobench.learn.memories.base import Memory, Query
from memobench.learn.tokens import Tokens

RETRIEVED = 24


class EpisodicMemory(Memory):
    """Keeps every frame, and recalls those whose keys best fit the present frame and the instruction.

    A key is made of the frame, how it differs from the one before, and its age. A frame that is recalled is
    weighted by its fit, which is how the keys are learned.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.pool, self.key = FramePool(width), mlp(2 * width + 4, width, width)
        self.query = nn.Linear(2 * width, width)

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        return state.then(frames)

    def read(self, state: Tokens, query: Query) -> Tokens:
        if not state.mask.shape[1]:
            return state
        pooled = self.pool(state)
        change = pooled - functional.pad(pooled, (0, 0, 1, -1))
        keys = self.key(torch.cat([pooled, 4 * change, time_decays(query.now.times - state.times)], -1))
        wanted = self.query(torch.cat([self.pool(query.now)[:, 0], query.instruction], -1))
        fits = (keys @ wanted[..., None])[..., 0] / self.width**0.5
        # A frame that changed much is recalled from the first step of training, before keys mean anything.
        fits = (fits + change.detach().norm(dim=-1)).masked_fill(~state.valid, -torch.inf)
        best = fits.topk(min(RETRIEVED, fits.shape[1])).indices
        chosen = torch.zeros_like(state.valid).scatter_(1, best, True)
        weights = Tokens.of(fits.sigmoid()[..., None, None], state.valid[..., None], state.times).keep(chosen)
        recalled = state.keep(chosen)
        return recalled.with_features(recalled.features * weights.features)
