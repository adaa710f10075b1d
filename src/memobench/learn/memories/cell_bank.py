"""MemoryVLA's memory bank, with a token for each cell of a grid over the image, as its patches are."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import mlp, take_rows, time_decays
from memobench.learn.memories.bank import ENTRIES, merge_weights
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.image_cells import cell_numbers, cell_tokens
from memobench.learn.memories.object_tracking import as_array
from memobench.learn.token_batch import Tokens

SIDE = 8
"""The number of cells along a side, for objects. An image's tokens are cells already."""
_HEADS, _HEAD_SIZE = 4, 8
_COMPARED = 8
"""The similarity of two entries is taken on this many of their features, which is several times faster."""


class CellBankMemory(Memory):
    """A bank of 16 entries. When it overflows, the two most similar consecutive entries are averaged.

    Each cell of the current frame attends to the same cell of the entries, and a gate fuses it with what it
    retrieved. Three more things differ from MemoryVLA, because this encoder is trained from scratch: writes
    pass gradients, a value is an entry's difference from the current frame, and it carries the entry's age.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        inner = _HEADS * _HEAD_SIZE
        self.query, self.time_key = nn.Linear(width, inner), nn.Linear(4, _HEADS)
        self.key_value, self.time_value = nn.Linear(width, 2 * inner, bias=False), nn.Linear(4, inner)
        self.out, self.block = nn.Linear(inner, width, bias=False), mlp(width, 2 * width, width)
        self.gate = nn.Linear(2 * width, width)

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        (batch, length, _), held = frames.mask.shape, state.mask.shape[1]
        valid, times = torch.cat([state.valid, frames.valid], 1), torch.cat([state.times, frames.times], 1)
        order = torch.argsort(~valid, dim=1, stable=True)
        with torch.no_grad():
            each = torch.arange(length, device=valid.device).expand(batch, -1)
            compared = _sum_by_cell(frames, frames.features[..., :_COMPARED], each, length)
            if held:
                compared = torch.cat([state.features[..., :_COMPARED], compared], 1)
            # With this offset, two empty cells are alike, and a faint trace makes them nearly so.
            compared = compared[torch.arange(batch, device=valid.device)[:, None], order] + 0.3
        mixing = merge_weights(as_array(compared), as_array(valid.sum(1)), ENTRIES)
        ordered = torch.from_numpy(mixing).to(valid.device)
        shares = torch.zeros_like(ordered).scatter_(2, order[:, None].expand_as(ordered), ordered)
        weights, entries = shares[..., held:].max(1)  # A frame is part of one entry.
        features = _sum_by_cell(frames, frames.features * weights[..., None, None], entries, ENTRIES)
        if held:
            features = features + (shares[..., :held] @ state.features.flatten(2)).view_as(features)
        # An entry has the time of its earliest frame.
        earliest = times[:, None].where(shares > 0, torch.inf).amin(2)
        return _as_cells(features, earliest.isfinite(), earliest.nan_to_num(posinf=0))

    def read(self, state: Tokens, query: Query) -> Tokens:
        frame = query.now
        now = _sum_by_cell(frame, frame.features, torch.zeros_like(frame.valid, dtype=torch.long), 1)
        retrieved = self._retrieve(state, now, frame.times) if state.mask.shape[1] else torch.zeros_like(now)
        retrieved = retrieved + self.block(retrieved)
        gate = (self.gate(torch.cat([now, retrieved], -1)) - 1).sigmoid()
        return _as_cells(gate * now + (1 - gate) * retrieved, frame.valid, frame.times)

    def _retrieve(self, state: Tokens, now: Tensor, times: Tensor) -> Tensor:
        """Returns what each cell of `now`, [B, 1, cells, width], finds in the entries, in the same shape."""
        with torch.no_grad():  # A cell that no entry differs from would retrieve zeros, and is skipped.
            differs = ((state.features - now).abs().amax(-1) > 1e-6) & state.mask
            episode, cell = differs.any(1).nonzero().unbind(1)
        count = now.shape[2]
        rows = (episode[:, None] * ENTRIES + torch.arange(ENTRIES, device=cell.device)) * count + cell[
            :, None
        ]
        current = take_rows(now.flatten(0, 2), episode * count + cell)[:, None]
        changes = take_rows(state.features.flatten(0, 2), rows) - current
        sizes = changes.square().mean(-1, keepdim=True)
        # Averaging makes a brief cue faint. This restores it, down to about a hundredth of its strength.
        keys, values = self.key_value(changes * (sizes + 1e-4).rsqrt()).chunk(2, -1)
        ages = time_decays(times - state.times)[episode]
        logits = (keys * self.query(current)).unflatten(-1, (_HEADS, _HEAD_SIZE)).sum(-1)
        # The bonus for a difference retrieves useful entries from the start, before keys are learned.
        logits = logits + 4 * self.time_key(ages) + 0.5 * (sizes.detach() + 1e-6).log()
        weights = functional.softmax(logits.masked_fill(~state.valid[episode, :, None], -1e4), 1)
        values = (values.relu() * (1 + 2 * self.time_value(ages))).unflatten(-1, (_HEADS, _HEAD_SIZE))
        found = 4 * self.out((weights[..., None] * values).sum(1).flatten(1))
        return torch.zeros_like(now).flatten(0, 2).index_add(0, episode * count + cell, found).view_as(now)


def _sum_by_cell(frames: Tokens, features: Tensor, slots: Tensor, count: int) -> Tensor:
    """Sums the tokens' `features` by cell and by their frames' `slots`, to [B, count, cells, size]."""
    side = math.isqrt(frames.mask.shape[2] - 1) if frames.grid else SIDE
    batch, cells = len(slots), 1 + side**2
    slots = slots + count * torch.arange(batch, device=slots.device)[:, None]
    rows, tokens = (
        slots[..., None] * cells + cell_numbers(frames, side),
        frames.mask.flatten().nonzero()[:, 0],
    )
    sums = features.new_zeros(batch * count * cells, features.shape[-1])
    sums = sums.index_add_(0, rows.flatten()[tokens], take_rows(features.flatten(0, 2), tokens))
    return sums.view(batch, count, cells, -1)


def _as_cells(features: Tensor, valid: Tensor, times: Tensor) -> Tokens:
    batch, _, count, _ = features.shape
    cells = torch.arange(count, device=valid.device).expand(batch, -1)
    return cell_tokens(features, valid[..., None].expand(-1, -1, count), times, math.isqrt(count - 1), cells)
