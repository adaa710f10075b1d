"""A graph of objects."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.frame_encoders import take_rows
from memobench.learn.layers import linear_scan, proximity
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.object_tracking import MIN_CHANGE, Tracks, assign_tracks, empty_tracks
from memobench.learn.tokens import Tokens, empty_tokens

_REACH = 0.08
"""Of an edge, as a share of the picture's side."""
_MESSAGE = 8


class _GraphState(NamedTuple):
    tracks: Tracks
    hidden: Tensor
    """[B, nodes, width]."""
    features: Tensor
    """[B, nodes, width]: those of the last frame, and zeros for a node that was not in it."""
    facts: Tensor
    """[B, nodes, 7]: whether each node is known, its phrase, its last place and its last reading."""
    seen: Tensor
    """[B, nodes, 1]: whether it was in the last frame."""
    times: Tensor


class GraphMemory(Memory):
    """A node for each thing that has been seen, or for each cell of the picture.

    A node that has changed adds to its state, from how it changed and what its neighbours tell it. What has
    changed anywhere in the scene says how much every node forgets.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.send, self.change = nn.Linear(width, _MESSAGE), nn.Linear(2 * width + _MESSAGE + 4, width)
        self.value, self.forget = nn.Linear(width, width), nn.Linear(width, width)
        self.out = nn.Linear(width, width)
        with torch.no_grad():  # Units start by holding a value for 4 to 400 frames.
            self.forget.bias.copy_(-torch.linspace(1, 6, width))

    def reset(self, batch: int, device: torch.device) -> _GraphState:
        hidden, features, facts, seen = (
            torch.zeros(batch, 0, size, device=device) for size in (self.width, self.width, 7, 1)
        )
        return _GraphState(
            empty_tracks(batch), hidden, features, facts, seen, torch.zeros(batch, 1, device=device)
        )

    def write(self, state: _GraphState, frames: Tokens) -> _GraphState:
        numbers = assign_tracks(state.tracks, frames)
        count = max(int(numbers.max()) + 1, state.hidden.shape[1])
        hidden, *before = (functional.pad(old, (0, 0, 0, count - old.shape[1])) for old in state[1:5])
        features, facts = _by_node(frames, numbers, count)
        seen = facts[..., :1]
        # A node keeps its last facts while out of sight. From here on, frame 0 is the one before the run.
        fresh = features, linear_scan(1 - seen, facts, before[1]), seen
        features, facts, seen = (
            torch.cat([old[:, None], new], 1) for old, new in zip(before, fresh, strict=True)
        )
        steps = torch.cat(
            [torch.tanh(20 * facts[..., 4:].diff(dim=1)) * facts[:, :-1, :, :1], seen.diff(dim=1)], -1
        )
        changed = (steps.abs().amax(-1) > 20 * MIN_CHANGE) & (frames.valid & (frames.times > 0))[..., None]

        episode, frame, node = changed.nonzero().unbind(1)
        rows = (episode * features.shape[1] + frame) * count + node
        old, new = (take_rows(features.flatten(0, 2), rows + later) for later in (0, count))
        spots = frames.places[:1, :1] if frames.grid else facts[:, 1:, :, 2:4]
        heard = proximity(spots, spots, _REACH) @ (self.send(features[:, 1:]) * seen[:, 1:])
        events = self.change(torch.cat([new, 4 * (new - old), heard[changed], steps[changed]], -1))
        events = functional.rms_norm(events, events.shape[-1:]).relu()

        moments = (episode * changed.shape[1] + frame)[:, None].expand_as(events)
        scene = events.new_zeros(changed.shape[0] * changed.shape[1], self.width)
        scene = scene.scatter_reduce(0, moments, events, "amax").view(*changed.shape[:2], self.width)
        # The state is linear in what is added, so the end of the run follows with no loop over its frames.
        lost = functional.softplus(self.forget(scene)) * frames.valid[..., None]
        left = torch.exp(-functional.pad(lost, (0, 0, 0, 1)).flip(1).cumsum(1).flip(1).clamp(max=30))
        added = self.value(events).relu_() * take_rows(
            left.flatten(0, 1), episode * left.shape[1] + frame + 1
        )
        hidden = (
            (hidden * left[:, :1]).flatten(0, 1).index_add(0, episode * count + node, added).view_as(hidden)
        )

        ends = torch.arange(len(hidden), device=hidden.device), frames.lengths
        times = torch.maximum(state.times, (frames.times * frames.valid).amax(1, keepdim=True))
        return _GraphState(state.tracks, hidden, features[ends], facts[ends], seen[ends], times)

    def read(self, state: _GraphState, query: Query) -> Tokens:
        if not state.facts.shape[1]:
            return empty_tokens(len(state.facts), self.width, state.facts.device)
        facts = state.facts[:, None]
        features, places = 2 * self.out(state.hidden[:, None].log1p()), facts[..., 2:4]
        return Tokens(
            features, facts[..., 0] > 0, state.times, places, places, facts[..., 1].long(), facts[..., 4:]
        )


def _by_node(frames: Tokens, numbers: np.ndarray, count: int) -> tuple[Tensor, Tensor]:
    """The features and facts of each frame's tokens, in the order of their nodes. Zeros for the unseen."""
    known = frames.mask[..., None].float()
    facts = known * torch.cat([known, frames.phrases[..., None], frames.places, frames.readings], -1)
    if frames.grid:
        return frames.features, facts
    nodes = torch.from_numpy(np.where(numbers < 0, count, numbers)).to(known.device)[..., None]

    def spread(values: Tensor) -> Tensor:
        blank = values.new_zeros(*values.shape[:2], count + 1, values.shape[3])
        return blank.scatter(2, nodes.expand_as(values), values)[:, :, :count]

    return spread(frames.features), spread(facts)
