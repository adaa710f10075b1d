"""A symbolic memory: a table of the objects, and a log of what happened to each."""

from typing import NamedTuple

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from memobench.learn.layers import mlp, time_decays
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.object_tracking import (
    MAX_TRACKS,
    MIN_CHANGE,
    Tracks,
    as_array,
    assign_tracks,
    empty_tracks,
)
from memobench.learn.token_batch import NO_PLACE, Tokens

MAX_EVENTS = 512
"""The log keeps this many of the latest events."""
_NEW, _RETURNED, _HIDDEN, _STOPPED, _BOUNCED = _KINDS = range(5)
_ROLES = 4
"""An event has four tokens: its object, that object at its last event, and the two nearest objects."""
_MAX_NTH = 6

# The columns of the table of objects. _REST is the reading at the object's last event, _FIRST its first
# reading, _SINCE the time of its last event, and _COUNT its number of events of each kind.
_READING, _PLACE, _REST, _REST_PLACE, _FIRST = 0, 3, 5, 8, 10
_KNOWN, _SEEN, _MOVING, _FALLING, _SINCE, _PHRASE, _COUNT = range(13, 20)
# The columns of an event's token, which also start with a reading and a place. _ELAPSED is the time since the
# object's last event, and _NTH its number of earlier events of this kind.
_OWN_FIRST, _TRACK, _KIND, _TIME, _ELAPSED, _NTH = 5, *range(8, 13)


class _SymbolicState(NamedTuple):
    tracks: Tracks
    objects: NDArray[np.float32]
    """A row for each tracked object, [B, MAX_TRACKS, columns]."""
    log: NDArray[np.float32]
    """A ring buffer of events, [B, MAX_EVENTS, _ROLES, columns]."""
    logged: NDArray[np.int64]
    """The number of events so far, [B]."""


class SymbolicMemory(Memory):
    """Logs when each object first appears, is hidden, returns, stops, or turns from falling to rising.

    The tracking and the events are not learned, and use no knowledge of a task or of a kind of object. This
    memory is designed for state observations. From pixels, it treats each cell as an object and the cell's
    colour as its position.
    """

    encoded = False

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.describe = mlp(_ROLES * len(_KINDS) + _MAX_NTH + 4 + 6, width, width)

    def reset(self, batch: int, device: torch.device) -> _SymbolicState:
        return _SymbolicState(
            empty_tracks(batch),
            np.zeros((batch, MAX_TRACKS, _COUNT + len(_KINDS)), np.float32),
            np.zeros((batch, MAX_EVENTS, _ROLES, _NTH + 1), np.float32),
            np.zeros(batch, np.int64),
        )

    def write(self, state: _SymbolicState, frames: Tokens) -> _SymbolicState:
        given = map(as_array, (frames.readings, frames.places, frames.phrases, frames.times))
        _log_events(*state[1:], assign_tracks(state.tracks, frames), *given, frames.grid)
        return state

    def read(self, state: _SymbolicState, query: Query) -> Tokens:
        lengths = np.minimum(state.logged, MAX_EVENTS)
        rows, episodes = np.arange(lengths.max()), np.arange(len(lengths))[:, None]
        events = state.log[episodes, ((state.logged - lengths)[:, None] + rows) % MAX_EVENTS]
        tracks = events[..., _TRACK].astype(int)
        present = (tracks >= 0) & (rows < lengths[:, None])[..., None]
        device = query.instruction.device
        log, mask = torch.from_numpy(events).to(device), torch.from_numpy(present).to(device)
        objects = torch.from_numpy(state.objects[episodes[..., None], tracks]).to(device)
        readings = log[..., :3]
        kinds = log[..., _KIND].long() * _ROLES + torch.arange(_ROLES, device=device)
        parts = [
            2 * functional.one_hot(kinds, _ROLES * len(_KINDS)),
            functional.one_hot(log[..., _NTH].long().clamp(max=_MAX_NTH - 1), _MAX_NTH),
            time_decays(log[..., _ELAPSED]),
            _offset_features(readings - readings[:, :, :1]),
            _offset_features(readings - log[..., _OWN_FIRST : _OWN_FIRST + 3]),
        ]
        return Tokens(
            self.describe(torch.cat(parts, -1)), mask, log[:, :, 0, _TIME], log[..., _PLACE : _PLACE + 2],
            objects[..., _PLACE : _PLACE + 2], objects[..., _PHRASE].long(), readings,
        )  # fmt: skip


def _offset_features(offsets: torch.Tensor) -> torch.Tensor:
    """Maps offsets in metres, [..., 3], to bounded horizontal, forward and upward distances, [..., 3]."""
    along = offsets[..., :2].norm(dim=-1)
    return 2 * torch.tanh(torch.stack([along, offsets[..., 0], offsets[..., 2]], -1) * 15)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _log_events(
    table: NDArray[np.float32], log: NDArray[np.float32], logged: NDArray[np.int64],
    tracks: NDArray[np.int64], readings: NDArray[np.float32], places: NDArray[np.float32],
    phrases: NDArray[np.int64], times: NDArray[np.float32], grid: bool,
) -> None:  # fmt: skip
    """Updates the table of objects frame by frame, and appends the events to the log, both in place."""
    for b in range(len(tracks)):
        objects = table[b]
        for f in range(tracks.shape[1]):
            if tracks[b, f, 0] < 0:
                break
            kinds = np.where(objects[:, _SEEN] > 0, _HIDDEN, -1)
            for t, s in enumerate(tracks[b, f]):
                if s >= 0:
                    kinds[s] = _update_object(objects[s], readings[b, f, t], places[b, f, t])
                    objects[s, _PHRASE] = phrases[b, f, t]
            objects[:, _SEEN] *= kinds != _HIDDEN
            for s in np.flatnonzero(kinds >= 0):
                _write_event(log[b, logged[b] % MAX_EVENTS], objects, s, kinds[s], times[b, f], grid)
                logged[b] += 1


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _update_object(row: NDArray[np.float32], reading: NDArray[np.float32], place: NDArray[np.float32]) -> int:
    """Updates an object's row with one observation. Returns the kind of event that this makes, or -1."""
    rise = reading[2] - row[2]
    moving = (reading[0] - row[0]) ** 2 + (reading[1] - row[1]) ** 2 + rise**2 > MIN_CHANGE**2
    kind = -1
    if not row[_KNOWN]:
        kind = _NEW
        row[_FIRST : _FIRST + 3] = row[_REST : _REST + 3] = reading
        row[_REST_PLACE : _REST_PLACE + 2] = place
    elif not row[_SEEN]:
        kind = _RETURNED
    elif row[_MOVING] and not moving:
        kind = _STOPPED
    elif row[_FALLING] and rise > MIN_CHANGE:
        kind = _BOUNCED
    row[_MOVING] = moving and row[_SEEN] > 0
    row[_FALLING] = row[_MOVING] > 0 and (rise < -MIN_CHANGE or (row[_FALLING] > 0 and rise <= MIN_CHANGE))
    row[_KNOWN] = row[_SEEN] = 1
    row[_READING : _READING + 3], row[_PLACE : _PLACE + 2] = reading, place
    return kind


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _write_event(
    event: NDArray[np.float32], objects: NDArray[np.float32], subject: int, kind: int, time: float, grid: bool
) -> None:
    """Fills in the four tokens of an event of the object `subject`."""
    own = objects[subject]
    nearest, gaps = [-1, -1], [np.inf, np.inf]
    for s in range(len(objects)):
        if objects[s, _SEEN] and s != subject and objects[s, _PLACE] != NO_PLACE:
            a, b = (_PLACE, _PLACE + 1) if grid else (0, 1)
            # Height counts for little, so that a cube is nearest to the cup that is held above it.
            gap = (objects[s, a] - own[a]) ** 2 + (objects[s, b] - own[b]) ** 2
            gap += 0.0 if grid else 0.1 * (objects[s, 2] - own[2]) ** 2
            if gap < gaps[0]:
                nearest, gaps = [s, nearest[0]], [gap, gaps[0]]
            elif gap < gaps[1]:
                nearest[1], gaps[1] = s, gap
    for token, s in zip(event, (subject, subject, nearest[0], nearest[1])):  # noqa: B905 (numba has no `strict`)
        token[:5], token[_OWN_FIRST : _OWN_FIRST + 3] = objects[s, :5], objects[s, _FIRST : _FIRST + 3]
        token[_TRACK], token[_KIND], token[_TIME] = s, kind, time
        token[_ELAPSED], token[_NTH] = time - objects[s, _SINCE], objects[s, _COUNT + kind]
    event[1, :5] = own[_REST : _REST + 5]
    own[_REST : _REST + 5], own[_SINCE] = own[:5], time
    own[_COUNT + kind] += 1
