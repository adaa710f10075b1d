"""MemoryVLA's memory bank."""

import dataclasses

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import mlp, proximity, time_decays
from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens

ENTRIES = 16
_SIGMA = 0.06


class BankMemory(Memory):
    """Architecture 1 of `bank`, whose entries are lists of tokens. `CellBankMemory` has taken its place.

    It has 16 entries. When it overflows, the two most similar consecutive entries are averaged.

    The current frame's tokens attend to the bank, and a gate fuses them with what they retrieved. Unlike in
    MemoryVLA, writes pass gradients, because this encoder is trained from scratch.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.time = mlp(4, width, width)
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.block, self.gate = mlp(width, 2 * width, width), nn.Linear(2 * width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def write(self, state: Tokens, frames: Tokens) -> Tokens:
        both = state.then(frames)
        features = both.features * both.mask[..., None]
        mixing = merge_weights(features.detach().cpu().numpy(), both.lengths.cpu().numpy(), ENTRIES)
        shares = torch.from_numpy(mixing).to(features.device)
        parts = shares > 0
        # An entry has the time of its earliest frame.
        entries = both.keep((parts & (parts.cumsum(2) == 1)).any(1))
        shares = shares[:, : entries.mask.shape[1]]

        def merged(values: Tensor) -> Tensor:
            return (shares @ values.flatten(2)).view(*shares.shape[:2], *values.shape[2:])

        return dataclasses.replace(entries, features=merged(features), mask=merged(both.mask.float()) > 0)

    def read(self, state: Tokens, query: Query) -> Tokens:
        if not state.mask.shape[1]:
            return query.now
        now, mask = query.now.features[:, 0], state.mask.flatten(1)
        keys = self.key(state.features + self.time(time_decays(query.now.times - state.times))[:, :, None])
        logits = self.query(now) @ keys.flatten(1, 2).transpose(1, 2) / self.width**0.5
        # A pretrained encoder's tokens would attend to similar ones from the start. Ours are not pretrained,
        # so attention is biased towards tokens that are near in the image.
        logits = logits + 6 * proximity(query.now.places[:, 0], state.places.flatten(1, 2), _SIGMA)
        weights = functional.softmax(logits.masked_fill(~mask[:, None], -1e4), -1) * mask[:, None]
        retrieved: Tensor = self.norms[0](now + weights @ self.value(state.features).flatten(1, 2))
        retrieved = self.norms[1](retrieved + self.block(retrieved))
        gate = self.gate(torch.cat([now, retrieved], -1)).sigmoid()
        return query.now.with_features((gate * now + (1 - gate) * retrieved)[:, None])


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def merge_weights(
    features: NDArray[np.float32], lengths: NDArray[np.int64], entries: int
) -> NDArray[np.float32]:
    """Returns the weight of each frame in each entry, [B, entries, F], from features [B, F, T, width]."""
    mixing = np.zeros((len(features), entries, features.shape[1]), np.float32)
    for episode in range(len(features)):
        bank, shares = features[episode].copy(), np.eye(features.shape[1], dtype=np.float32)
        held, similarity = [0 for _ in range(0)], np.zeros(len(bank))
        for frame in range(lengths[episode]):
            if held:
                similarity[frame] = _similarity(bank[held[-1]], bank[frame])
            held.append(frame)
            if len(held) > entries:
                n = 1 + int(np.argmax(similarity[np.array(held[1:])]))
                dropped, kept = held.pop(n), held[n - 1]
                bank[kept], shares[kept] = (
                    (bank[kept] + bank[dropped]) / 2,
                    (shares[kept] + shares[dropped]) / 2,
                )
                for m in range(max(n - 1, 1), min(n + 1, len(held))):
                    similarity[held[m]] = _similarity(bank[held[m - 1]], bank[held[m]])
        for n, frame in enumerate(held):
            mixing[episode, n] = shares[frame]
    return mixing


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _similarity(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """Returns 10,000 × the mean cosine of two entries' tokens, rounded so that float error breaks no tie."""
    total, count = 0.0, 0
    for token in range(len(first)):
        product = one = other = 0.0
        for a, b in zip(first[token], second[token]):  # noqa: B905 (numba has no `strict`)
            product, one, other = product + a * b, one + a * a, other + b * b
        if one + other > 0:
            total, count = total + product / np.sqrt(one * other + 1e-20), count + 1
    return float(np.round(1e4 * total / count))
