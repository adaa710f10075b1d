"""MemER's keyframe memory."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import FramePool
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens, empty_tokens

KEYFRAMES = 8
WINDOW = 4
_PRUNED_FROM = 64
_CLUSTER_GAP = 0.51
"""A longer gap between votes, in seconds, starts a new cluster. Cues can be only slightly farther apart."""


class _KeyframeState(NamedTuple):
    voted: Tokens
    """The latest cluster of frames that the classifier voted for, after the keyframes of those before."""
    window: Tokens
    """The latest frames."""


class KeyframeMemory(Memory):
    """Keeps keyframes, which a classifier selects by voting for the frames that show a cue.

    Votes are clustered in time, and each cluster's lower median is a keyframe. The latest 8 keyframes are
    read with the latest 4 frames. The classifier learns from cue labels, but its own votes select the frames
    in training too.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.pool, self.vote = FramePool(width), nn.Linear(width, 1)

    def reset(self, batch: int, device: torch.device) -> _KeyframeState:
        return _KeyframeState(*[empty_tokens(batch, self.width, device)] * 2)

    def write(self, state: _KeyframeState, frames: Tokens) -> _KeyframeState:
        with torch.no_grad():
            votes = self._logits(frames) > 0
        window = state.window.then(frames.last(WINDOW)).last(WINDOW)
        return _KeyframeState(_pruned(state.voted.then(frames.keep(votes))), window)

    def read(self, state: _KeyframeState, query: Query) -> Tokens:
        voted, window = state
        if not voted.mask.shape[1]:
            return window
        keyframes = voted.keep(lower_medians(voted.times, voted.valid, _CLUSTER_GAP)).last(KEYFRAMES)
        return keyframes.keep(keyframes.times < window.times[:, :1]).then(window)

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor:
        valid = frames.valid
        return functional.binary_cross_entropy_with_logits(self._logits(frames)[valid], cues[valid].float())

    def _logits(self, frames: Tokens) -> Tensor:
        logits: Tensor = self.vote(self.pool(frames))[..., 0]
        return logits


def _pruned(voted: Tokens) -> Tokens:
    """Drops the frames that can never be read again. Only the last cluster can still grow."""
    if voted.mask.shape[1] <= _PRUNED_FROM:
        return voted
    clusters = _clusters(voted.times, _CLUSTER_GAP)
    age = (clusters * voted.valid).amax(1, keepdim=True) - clusters
    return voted.keep(
        (age == 0) | ((age < KEYFRAMES) & lower_medians(voted.times, voted.valid, _CLUSTER_GAP))
    )


def lower_medians(times: Tensor, valid: Tensor, gap: float) -> Tensor:
    """Clusters sorted `times`, [B, F], at gaps over `gap`, and returns a mask of the lower median of each."""
    clusters = _clusters(times, gap)
    sizes = torch.zeros_like(clusters).scatter_add_(1, clusters, valid.long())
    medians = sizes.cumsum(1) - sizes + (sizes - 1) // 2
    return valid & (valid.cumsum(1) - 1 == medians.gather(1, clusters))


def _clusters(times: Tensor, gap: float) -> Tensor:
    """Numbers each frame's cluster from 0, [B, F]."""
    return functional.pad(times.diff(dim=1) > gap, (1, 0)).cumsum(1)
