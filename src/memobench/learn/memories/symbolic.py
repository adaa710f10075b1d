"""An explicit world state: the things, and a log of what happened to each."""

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
from memobench.learn.tokens import NO_PLACE, Tokens

MAX_EVENTS = 512
"""Older ones are forgotten."""
_NEW, _BACK, _GONE, _STOPPED, _BOUNCED = _KINDS = range(5)
_ROLES = 4
"""An event's tokens: its subject, that subject where it last rested, and the two things nearest to it."""
_COUNTS = 6

# The columns of the table of things.
_READING, _PLACE, _REST, _REST_PLACE, _FIRST = 0, 3, 5, 8, 10
_KNOWN, _SEEN, _MOVING, _FALLING, _SINCE, _PHRASE, _TALLY = range(13, 20)
# Those of an event's token. They start with a reading and a place too.
_OWN_FIRST, _TRACK, _KIND, _TIME, _LASTED, _NTH = 5, *range(8, 13)


class _SymbolicState(NamedTuple):
    tracks: Tracks
    things: NDArray[np.float32]
    """[B, MAX_TRACKS, columns]."""
    log: NDArray[np.float32]
    """[B, MAX_EVENTS, _ROLES, columns], as a ring."""
    logged: NDArray[np.int64]


class SymbolicMemory(Memory):
    """Follows each thing, and logs when it first appears, goes out of sight, comes back, stops, or turns
    from falling to rising. Nothing of that is learned, and it knows no task and no kind of thing.

    It is made for `--observe state`. From pixels its things are the cells, and their colours their positions.
    """

    encoded = False

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.describe = mlp(_ROLES * len(_KINDS) + _COUNTS + 4 + 6, width, width)

    def reset(self, batch: int, device: torch.device) -> _SymbolicState:
        return _SymbolicState(
            empty_tracks(batch),
            np.zeros((batch, MAX_TRACKS, _TALLY + len(_KINDS)), np.float32),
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
        things = torch.from_numpy(state.things[episodes[..., None], tracks]).to(device)
        readings = log[..., :3]
        kinds = log[..., _KIND].long() * _ROLES + torch.arange(_ROLES, device=device)
        facts = [
            2 * functional.one_hot(kinds, _ROLES * len(_KINDS)),
            functional.one_hot(log[..., _NTH].long().clamp(max=_COUNTS - 1), _COUNTS),
            time_decays(log[..., _LASTED]),
            _offset_features(readings - readings[:, :, :1]),
            _offset_features(readings - log[..., _OWN_FIRST : _OWN_FIRST + 3]),
        ]
        return Tokens(
            self.describe(torch.cat(facts, -1)), mask, log[:, :, 0, _TIME], log[..., _PLACE : _PLACE + 2],
            things[..., _PLACE : _PLACE + 2], things[..., _PHRASE].long(), readings,
        )  # fmt: skip


def _offset_features(offsets: torch.Tensor) -> torch.Tensor:
    """How far along the table, how far forward, and how far up."""
    along = offsets[..., :2].norm(dim=-1)
    return 2 * torch.tanh(torch.stack([along, offsets[..., 0], offsets[..., 2]], -1) * 15)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _log_events(
    table: NDArray[np.float32], log: NDArray[np.float32], logged: NDArray[np.int64],
    tracks: NDArray[np.int64], readings: NDArray[np.float32], places: NDArray[np.float32],
    phrases: NDArray[np.int64], times: NDArray[np.float32], grid: bool,
) -> None:  # fmt: skip
    for b in range(len(tracks)):
        things = table[b]
        for f in range(tracks.shape[1]):
            if tracks[b, f, 0] < 0:
                break
            kinds = np.where(things[:, _SEEN] > 0, _GONE, -1)
            for t, s in enumerate(tracks[b, f]):
                if s >= 0:
                    kinds[s] = _update(things[s], readings[b, f, t], places[b, f, t])
                    things[s, _PHRASE] = phrases[b, f, t]
            things[:, _SEEN] *= kinds != _GONE
            for s in np.flatnonzero(kinds >= 0):
                _write_event(log[b, logged[b] % MAX_EVENTS], things, s, kinds[s], times[b, f], grid)
                logged[b] += 1


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _update(thing: NDArray[np.float32], reading: NDArray[np.float32], place: NDArray[np.float32]) -> int:
    """Take in a sighting. Returns the kind of event that it makes, or -1."""
    rise = reading[2] - thing[2]
    moving = (reading[0] - thing[0]) ** 2 + (reading[1] - thing[1]) ** 2 + rise**2 > MIN_CHANGE**2
    kind = -1
    if not thing[_KNOWN]:
        kind = _NEW
        thing[_FIRST : _FIRST + 3] = thing[_REST : _REST + 3] = reading
        thing[_REST_PLACE : _REST_PLACE + 2] = place
    elif not thing[_SEEN]:
        kind = _BACK
    elif thing[_MOVING] and not moving:
        kind = _STOPPED
    elif thing[_FALLING] and rise > MIN_CHANGE:
        kind = _BOUNCED
    thing[_MOVING] = moving and thing[_SEEN] > 0
    thing[_FALLING] = thing[_MOVING] > 0 and (
        rise < -MIN_CHANGE or (thing[_FALLING] > 0 and rise <= MIN_CHANGE)
    )
    thing[_KNOWN] = thing[_SEEN] = 1
    for axis in range(3):
        thing[axis] = reading[axis]
    thing[_PLACE], thing[_PLACE + 1] = place[0], place[1]
    return kind


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _write_event(
    event: NDArray[np.float32], things: NDArray[np.float32], subject: int, kind: int, time: float, grid: bool
) -> None:
    own = things[subject]
    nearest, gaps = [-1, -1], [np.inf, np.inf]
    for s in range(len(things)):
        if things[s, _SEEN] and s != subject and things[s, _PLACE] != NO_PLACE:
            a, b = (_PLACE, _PLACE + 1) if grid else (0, 1)
            # Height counts for little, so that a cube is nearest to the cup that is held above it.
            gap = (things[s, a] - own[a]) ** 2 + (things[s, b] - own[b]) ** 2
            gap += 0.0 if grid else 0.1 * (things[s, 2] - own[2]) ** 2
            if gap < gaps[0]:
                nearest, gaps = [s, nearest[0]], [gap, gaps[0]]
            elif gap < gaps[1]:
                nearest[1], gaps[1] = s, gap
    for token, s in zip(event, (subject, subject, nearest[0], nearest[1])):  # noqa: B905 (numba has no `strict`)
        token[:5], token[_OWN_FIRST : _OWN_FIRST + 3] = things[s, :5], things[s, _FIRST : _FIRST + 3]
        token[_TRACK], token[_KIND], token[_TIME] = s, kind, time
        token[_LASTED], token[_NTH] = time - things[s, _SINCE], things[s, _TALLY + kind]
    event[1, :5] = own[_REST : _REST + 5]
    own[_REST : _REST + 5], own[_SINCE] = own[:5], time
    own[_TALLY + kind] += 1
