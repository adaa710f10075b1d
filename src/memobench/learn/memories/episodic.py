"""A memory that stores every frame and retrieves a few by key."""

import torch
from torch import nn
from torch.nn import functional

from memobench.learn.layers import FramePool, mlp, time_decays
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens

RETRIEVED = 24


class EpisodicMemory(Memory):
    """Retrieves the 24 frames whose keys best match the current frame and the instruction.

    A key is computed from the frame, its difference to the frame before, and its age. A retrieved frame is
    weighted by its score, which gives the keys a gradient.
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
        search = self.query(torch.cat([self.pool(query.now)[:, 0], query.instruction], -1))
        scores = (keys @ search[..., None])[..., 0] / self.width**0.5
        # The bonus for change retrieves useful frames from the start of training, before keys are learned.
        scores = (scores + change.detach().norm(dim=-1)).masked_fill(~state.valid, -torch.inf)
        best = scores.topk(min(RETRIEVED, scores.shape[1])).indices
        chosen = torch.zeros_like(state.valid).scatter_(1, best, True)
        weights = Tokens.of(scores.sigmoid()[..., None, None], state.valid[..., None], state.times).keep(
            chosen
        )
        recalled = state.keep(chosen)
        return recalled.with_features(recalled.features * weights.features)
