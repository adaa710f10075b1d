"""Architecture 2 of the memories that recall whole frames. It leaves out what the current frame shows anyway.

Most of a frame is constant over an episode. Given all of it, a head that is trained on many tasks learns to
ignore the memory before it finds the one token that matters.
"""

import dataclasses
from typing import Any

from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.episodic import EpisodicMemory
from memobench.learn.memories.frame_sampling import SampledFramesMemory, WindowMemory
from memobench.learn.memories.keyframes import KeyframeMemory
from memobench.learn.memories.object_tracking import MIN_CHANGE
from memobench.learn.token_batch import Tokens


class _ChangesOnly(Memory):
    """Masks each recalled token that is the same in the current frame, except for the arm's."""

    def read(self, state: Any, query: Query) -> Tokens:
        frames, now = super().read(state, query), query.now
        if not frames.mask.shape[1]:
            return frames
        if frames.grid:
            same = (frames.readings - now.readings).abs().amax(-1) < MIN_CHANGE
        else:
            near = (frames.readings[..., None, :] - now.readings[:, :, None]).abs().amax(-1) < MIN_CHANGE
            named = (frames.phrases[..., None] == now.phrases[:, :, None]) & now.mask[:, :, None]
            same = (near & named).any(-1)
        same[..., 0] = False
        return dataclasses.replace(frames, mask=frames.mask & ~same)


class WindowChangesMemory(_ChangesOnly, WindowMemory):
    """Keeps 16 frames, as many as the bank has entries."""

    length = 16


class SampledChangesMemory(_ChangesOnly, SampledFramesMemory):
    """Reads the changes in evenly spaced frames."""


class KeyframeChangesMemory(_ChangesOnly, KeyframeMemory):
    """Reads the changes in keyframes."""


class EpisodicChangesMemory(_ChangesOnly, EpisodicMemory):
    """Reads the changes in retrieved frames."""
