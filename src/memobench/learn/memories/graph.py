"""A graph memory, with a recurrent state for each tracked object or image cell."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import linear_scan, proximity, take_rows
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.object_tracking import MIN_CHANGE, Tracks, assign_tracks, empty_tracks
from memobench.learn.token_batch import Tokens, empty_tokens

_EDGE_SIGMA = 0.08
"""The width of the Gaussian that weights edges by distance, as a share of the image's side."""
_MESSAGE_SIZE = 8
_MANY_CELLS = 100


class _GraphState(NamedTuple):
    tracks: Tracks
    hidden: Tensor
    """Each node's recurrent state, [B, nodes, width]."""
    features: Tensor
    """The last frame's features, [B, nodes, width], with zeros for a node that was not in it."""
    attrs: Tensor
    """Each node's attributes, [B, nodes, 7]: whether it has ever been seen, its phrase id, its last place (2)
    and its last reading (3)."""
    seen: Tensor
    """Whether each node was in the last frame, [B, nodes, 1]."""
    times: Tensor
    """The last frame's time in seconds, [B, 1]."""


class GraphMemory(Memory):
    """Has a node for each object that has been seen, or for each cell of the image.

    When a node changes, a value is added to its state, computed from the change and from its neighbours'
    messages. The changes in the whole scene decide how much every node forgets.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.send, self.change = (
            nn.Linear(width, _MESSAGE_SIZE),
            nn.Linear(2 * width + _MESSAGE_SIZE + 4, width),
        )
        self.value, self.forget = nn.Linear(width, width), nn.Linear(width, width)
        self.out = nn.Linear(width, width)
        with torch.no_grad():  # Units start by holding a value for 4 to 400 frames.
            self.forget.bias.copy_(-torch.linspace(1, 6, width))

    def reset(self, batch: int, device: torch.device) -> _GraphState:
        empty = (torch.zeros(batch, 0, size, device=device) for size in (self.width, self.width, 7, 1))
        hidden, features, attrs, seen = empty
        times = torch.zeros(batch, 1, device=device)
        return _GraphState(empty_tracks(batch), hidden, features, attrs, seen, times)

    def write(self, state: _GraphState, frames: Tokens) -> _GraphState:
        tracks = assign_tracks(state.tracks, frames)
        count = max(int(tracks.max()) + 1, state.hidden.shape[1])
        hidden, *before = (functional.pad(old, (0, 0, 0, count - old.shape[1])) for old in state[1:5])
        features, attrs = _by_node(frames, tracks, count)
        seen = attrs[..., :1]
        # An unseen node keeps its attributes. From here on, frame 0 is the last of the write before.
        after = features, linear_scan(1 - seen, attrs, before[1]), seen
        features, attrs, seen = (torch.cat([a[:, None], b], 1) for a, b in zip(before, after, strict=True))
        moves = torch.tanh(20 * attrs[..., 4:].diff(dim=1)) * attrs[:, :-1, :, :1]
        deltas = torch.cat([moves, seen.diff(dim=1)], -1)
        changed = (deltas.abs().amax(-1) > 20 * MIN_CHANGE) & (frames.valid & (frames.times > 0))[..., None]

        episode, frame, node = changed.nonzero().unbind(1)
        rows = (episode * features.shape[1] + frame) * count + node
        old, new = (take_rows(features.flatten(0, 2), rows + later) for later in (0, count))
        places = frames.places[:1, :1] if frames.grid else attrs[:, 1:, :, 2:4]
        edges, sent = proximity(places, places, _EDGE_SIGMA), self.send(features[:, 1:]) * seen[:, 1:]
        if frames.grid and count > _MANY_CELLS:  # One product for all frames is faster than one for each.
            messages = (sent.mT.contiguous() @ edges[0, 0]).mT
        else:
            messages = edges @ sent
        events = self.change(torch.cat([new, 4 * (new - old), messages[changed], deltas[changed]], -1))
        events = functional.rms_norm(events, events.shape[-1:]).relu()

        event_frames = (episode * changed.shape[1] + frame)[:, None].expand_as(events)
        scene = events.new_zeros(changed.shape[0] * changed.shape[1], self.width)
        scene = scene.scatter_reduce(0, event_frames, events, "amax").view(*changed.shape[:2], self.width)
        # The state is linear in what is added, so its final value needs no loop over the frames.
        decay = functional.softplus(self.forget(scene)) * frames.valid[..., None]
        kept = torch.exp(-functional.pad(decay, (0, 0, 0, 1)).flip(1).cumsum(1).flip(1).clamp(max=30))
        added = self.value(events).relu_()
        added = added * take_rows(kept.flatten(0, 1), episode * kept.shape[1] + frame + 1)
        decayed = (hidden * kept[:, :1]).flatten(0, 1)
        hidden = decayed.index_add(0, episode * count + node, added).view_as(hidden)

        ends = torch.arange(len(hidden), device=hidden.device), frames.lengths
        times = torch.maximum(state.times, (frames.times * frames.valid).amax(1, keepdim=True))
        return _GraphState(state.tracks, hidden, features[ends], attrs[ends], seen[ends], times)

    def read(self, state: _GraphState, query: Query) -> Tokens:
        if not state.attrs.shape[1]:
            return empty_tokens(len(state.attrs), self.width, state.attrs.device)
        attrs = state.attrs[:, None]
        features, places = 2 * self.out(state.hidden[:, None].log1p()), attrs[..., 2:4]
        known, phrases = attrs[..., 0] > 0, attrs[..., 1].long()
        return Tokens(features, known, state.times, places, places, phrases, attrs[..., 4:])


def _by_node(frames: Tokens, tracks: np.ndarray, count: int) -> tuple[Tensor, Tensor]:
    """Reorders each frame's features and attributes by node. An unseen node gets zeros."""
    known = frames.mask[..., None].float()
    attrs = known * torch.cat([known, frames.phrases[..., None], frames.places, frames.readings], -1)
    if frames.grid:
        return frames.features, attrs
    nodes = torch.from_numpy(np.where(tracks < 0, count, tracks)).to(known.device)[..., None]

    def scatter_to_nodes(values: Tensor) -> Tensor:
        blank = values.new_zeros(*values.shape[:2], count + 1, values.shape[3])
        return blank.scatter(2, nodes.expand_as(values), values)[:, :, :count]

    return scatter_to_nodes(frames.features), scatter_to_nodes(attrs)
