"""Tracks objects from frame to frame by their observed names and positions, with no privileged identity."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from memobench.learn.token_batch import Tokens

MAX_TRACKS = 96
"""Objects beyond this many are not tracked."""
MIN_CHANGE = 0.002
"""A smaller change of a reading, in metres or in colour, counts as no change."""
_UNSEEN_PENALTY = 0.1
"""Metres that are added to the distance from a track that was not in the last frame."""


class Tracks(NamedTuple):
    """The state of the tracker in each of B episodes."""

    phrases: NDArray[np.int64]
    """Each track's phrase id, [B, MAX_TRACKS], or -1 for a track that is not in use yet."""
    readings: NDArray[np.float32]
    """The last seen positions in metres, [B, MAX_TRACKS, 3]."""
    velocities: NDArray[np.float32]
    """Metres per frame, [B, MAX_TRACKS, 3]."""
    seen: NDArray[np.bool_]
    """Whether each track was in the last frame, [B, MAX_TRACKS]."""


def empty_tracks(batch: int) -> Tracks:
    shape = batch, MAX_TRACKS
    vectors = np.zeros((*shape, 3), np.float32)
    return Tracks(np.full(shape, -1), vectors, vectors.copy(), np.zeros(shape, bool))


def assign_tracks(tracks: Tracks, frames: Tokens) -> NDArray[np.int64]:
    """Returns each token's track index, [B, F, T], or -1 if it has none. Updates `tracks` in place."""
    mask = as_array(frames.mask)
    if frames.grid:
        return np.where(mask, np.arange(mask.shape[2]), -1)
    phrases, readings = as_array(frames.phrases), as_array(frames.readings)
    assigned: NDArray[np.int64] = _assign_tracks(*tracks, phrases, readings, mask)
    return assigned


def as_array(tensor: Any) -> NDArray[Any]:
    return np.ascontiguousarray(tensor.cpu().numpy())


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _assign_tracks(
    names: NDArray[np.int64], last: NDArray[np.float32], velocities: NDArray[np.float32],
    seen: NDArray[np.bool_], phrases: NDArray[np.int64], readings: NDArray[np.float32],
    mask: NDArray[np.bool_],
) -> NDArray[np.int64]:  # fmt: skip
    """Matches tokens to tracks of the same name greedily, and starts a track for each token that is left.

    Objects that have not moved are matched first, and the others by their distance from a constant-velocity
    prediction.
    """
    assigned = np.full(mask.shape, -1)
    for b in range(len(mask)):
        for f in range(mask.shape[1]):
            if not mask[b, f].any():
                break
            count = (names[b] >= 0).sum()
            pairs = [(0.0, 0, 0) for _ in range(0)]
            for t in range(mask.shape[2]):
                for s in range(count if mask[b, f, t] else 0):
                    if names[b, s] == phrases[b, f, t]:
                        moved = error = 0.0
                        for axis in range(3):
                            step = readings[b, f, t, axis] - last[b, s, axis]
                            moved, error = moved + step**2, error + (step - velocities[b, s, axis]) ** 2
                        cost = np.sqrt(error) + (0.0 if seen[b, s] else _UNSEEN_PENALTY)
                        pairs.append((-1.0 if moved < MIN_CHANGE**2 else float(cost), t, s))
            taken = np.zeros(MAX_TRACKS, np.bool_)
            pairs.sort()
            for _, token, track in pairs:
                if assigned[b, f, token] < 0 and not taken[track]:
                    assigned[b, f, token], taken[track] = track, True
            for t in range(mask.shape[2]):
                if mask[b, f, t] and assigned[b, f, t] < 0 and count < MAX_TRACKS:
                    assigned[b, f, t], taken[count], names[b, count] = count, True, phrases[b, f, t]
                    count += 1
                s = assigned[b, f, t]
                if s >= 0:
                    for axis in range(3):
                        velocities[b, s, axis] = (readings[b, f, t, axis] - last[b, s, axis]) * seen[b, s]
                        last[b, s, axis] = readings[b, f, t, axis]
            seen[b] = taken
    return assigned
