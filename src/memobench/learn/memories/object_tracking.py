"""Says which token of a frame is the same thing as which of the frames before, from what was seen alone."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from memobench.learn.tokens import Tokens

MAX_TRACKS = 96
"""Things beyond so many are not followed."""
MIN_CHANGE = 0.002
"""A smaller change of a reading is none."""
_UNSEEN_PENALTY = 0.1
"""Metres added to the distance from a track that was not in the last frame."""


class Tracks(NamedTuple):
    phrases: NDArray[np.int64]
    """[B, MAX_TRACKS]: -1 where there is no track yet."""
    readings: NDArray[np.float32]
    velocities: NDArray[np.float32]
    seen: NDArray[np.bool_]


def empty_tracks(batch: int) -> Tracks:
    shape = batch, MAX_TRACKS
    vectors = np.zeros((*shape, 3), np.float32)
    return Tracks(np.full(shape, -1), vectors, vectors.copy(), np.zeros(shape, bool))


def assign_tracks(tracks: Tracks, frames: Tokens) -> NDArray[np.int64]:
    """[B, F, T]: each token's track, or -1. `tracks` is brought up to date."""
    mask = as_array(frames.mask)
    if frames.grid:
        return np.where(mask, np.arange(mask.shape[2]), -1)
    numbers: NDArray[np.int64] = _assign_tracks(
        *tracks, as_array(frames.phrases), as_array(frames.readings), mask
    )
    return numbers


def as_array(tensor: Any) -> NDArray[Any]:
    return np.ascontiguousarray(tensor.cpu().numpy())


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _assign_tracks(
    names: NDArray[np.int64], last: NDArray[np.float32], velocities: NDArray[np.float32],
    seen: NDArray[np.bool_], phrases: NDArray[np.int64], readings: NDArray[np.float32],
    mask: NDArray[np.bool_],
) -> NDArray[np.int64]:  # fmt: skip
    """Pairs are taken from the best down: first a thing that has not moved, then the nearest to where its
    speed would take it."""
    numbers = np.full(mask.shape, -1)
    for b in range(len(mask)):
        for f in range(mask.shape[1]):
            if not mask[b, f].any():
                break
            count = (names[b] >= 0).sum()
            pairs = [(0.0, 0, 0) for _ in range(0)]
            for t in range(mask.shape[2]):
                for s in range(count if mask[b, f, t] else 0):
                    if names[b, s] == phrases[b, f, t]:
                        moved = missed = 0.0
                        for axis in range(3):
                            step = readings[b, f, t, axis] - last[b, s, axis]
                            moved, missed = moved + step**2, missed + (step - velocities[b, s, axis]) ** 2
                        cost = np.sqrt(missed) + (0.0 if seen[b, s] else _UNSEEN_PENALTY)
                        pairs.append((-1.0 if moved < MIN_CHANGE**2 else float(cost), t, s))
            taken = np.zeros(MAX_TRACKS, np.bool_)
            pairs.sort()
            for _, token, track in pairs:
                if numbers[b, f, token] < 0 and not taken[track]:
                    numbers[b, f, token], taken[track] = track, True
            for t in range(mask.shape[2]):
                if mask[b, f, t] and numbers[b, f, t] < 0 and count < MAX_TRACKS:
                    numbers[b, f, t], taken[count], names[b, count] = count, True, phrases[b, f, t]
                    count += 1
                s = numbers[b, f, t]
                if s >= 0:
                    for axis in range(3):
                        velocities[b, s, axis] = (readings[b, f, t, axis] - last[b, s, axis]) * seen[b, s]
                        last[b, s, axis] = readings[b, f, t, axis]
            seen[b] = taken
    return numbers
