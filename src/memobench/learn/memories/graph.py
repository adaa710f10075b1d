"""A graph of objects."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import nearness, scan
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.tracks import MAX_TRACKS, Tracks, follow, no_tracks
from memobench.learn.tokens import Tokens

_REACH = 0.08
"""Of an edge, as a share of the picture's side."""
_MESSAGE = 16


class _State(NamedTuple):
    tracks: Tracks
    hidden: Tensor
    """[B, nodes, width]."""
    facts: Tensor
    """[B, nodes, 7]: whether each node is known, its phrase, its last place and its last reading."""
    times: Tensor


class Graph(Memory):
    """A node for each thing that has been seen, or for each cell of the picture. At each frame a node hears
    from its neighbours and from the whole scene, and a gate says how much of its state that overwrites."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.send, self.moved = nn.Linear(width, 2 * _MESSAGE), nn.Linear(4, width)
        self.near, self.scene = nn.Linear(_MESSAGE, width), nn.Linear(_MESSAGE, width)
        self.update, self.out = nn.Linear(width, 2 * width), nn.Linear(width, width)
        with torch.no_grad():  # Units start by holding a value for 2 to 400 frames.
            self.update.bias[:width] = -torch.linspace(0, 6, width)

    def reset(self, batch: int, device: torch.device) -> _State:
        hidden, facts = (torch.zeros(batch, 0, size, device=device) for size in (self.width, 7))
        return _State(no_tracks(batch), hidden, facts, torch.zeros(batch, 1, device=device))

    def write(self, state: _State, frames: Tokens) -> _State:
        numbers = follow(state.tracks, frames)
        count = min(max(int(numbers.max()) + 1, state.hidden.shape[1]), MAX_TRACKS)
        hidden, before = (functional.pad(old, (0, 0, 0, count - old.shape[1])) for old in state[1:3])
        features, facts = _by_node(frames, numbers, count)
        seen = facts[..., :1]
        # Each node keeps its last facts while it is out of sight.
        facts = torch.cat([before[:, None], scan(1 - seen, facts, before)], 1)
        known, places, readings = facts[:, 1:, :, :1], facts[:, 1:, :, 2:4], facts[..., 4:]
        steps = torch.tanh(20 * readings.diff(dim=1)) * facts[:, :-1, :, :1]
        features = features + 2 * self.moved(torch.cat([steps, seen], -1))
        local, general = (self.send(features).relu_() * seen).chunk(2, -1)
        spots = frames.places[:1, :1] if frames.grid else places
        heard = self.near(nearness(spots, spots, _REACH) @ local) + self.scene(general.max(2, True).values)
        gate, value = self.update((features + heard).relu_()).chunk(2, -1)
        gate = gate.sigmoid() * (known * frames.valid[..., None, None])
        times = torch.maximum(state.times, (frames.times * frames.valid).amax(1, keepdim=True))
        return _State(state.tracks, scan(1 - gate, gate * value, hidden)[:, -1], facts[:, -1], times)

    def read(self, state: _State, query: Query) -> Tokens:
        facts = state.facts[:, None]
        features, places = 4 * self.out(state.hidden[:, None]), facts[..., 2:4]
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
