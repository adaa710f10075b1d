"""The states and actions of the steps that an episode has taken, in memory that does not grow with them."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import fields
from itertools import groupby
from operator import attrgetter
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import WIDTHS
from memobench.core.scene import Array
from memobench.envs.native.observations import StepState
from memobench.spill import SpilledBytes, join_pieces

BLOCK_STEPS = 256
_MEMORY_BYTES = 1 << 20
_ACTION_COLUMNS = max(WIDTHS.values())
_LABELS = tuple(field.name for field in fields(StepState) if field.name not in ("time", "pose"))
"""The fields that seldom change. They are stored once for each run of steps."""
_labels_of = attrgetter(*_LABELS)


class StepLog(Sequence[StepState]):
    """For each step taken, the state before it. Poses come back exactly as they were given.

    Each full block of steps is compressed, and the blocks of a long episode move to a temporary file.
    """

    def __init__(self) -> None:
        self._poses, self._actions = SpilledBytes(_MEMORY_BYTES), SpilledBytes(_MEMORY_BYTES)
        self._recent: list[StepState] = []
        self._recent_actions = np.zeros((BLOCK_STEPS, _ACTION_COLUMNS))
        self._unpacked = -1, np.zeros(0)
        self._run_starts: list[int] = []
        self._run_labels: list[tuple[Any, ...]] = []
        self._length = self._action_width = 0
        self.acted = 0
        """The number of steps that have an action."""

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> StepState: ...
    @overload
    def __getitem__(self, index: slice) -> list[StepState]: ...
    def __getitem__(self, index: int | slice) -> StepState | list[StepState]:
        if isinstance(index, slice):
            return [self[time] for time in range(self._length)[index]]
        time = range(self._length)[index]
        block, row = divmod(time, BLOCK_STEPS)
        if block == len(self._poses):
            return self._recent[row]
        if block != self._unpacked[0]:
            self._unpacked = block, _unpack(self._poses[block])
        labels = zip(_LABELS, self._run_labels[bisect_right(self._run_starts, time) - 1], strict=True)
        return StepState(time=time, pose=self._unpacked[1][row].copy(), **dict(labels))

    def append(self, state: StepState, action: Array | None = None) -> None:
        """Adds a step. `action` is what the policy executed in it, if anything."""
        if not self._run_labels or _labels_of(state) != self._run_labels[-1]:
            self._run_starts.append(self._length)
            self._run_labels.append(_labels_of(state))
        if action is not None:
            self._recent_actions[len(self._recent), : len(action)] = action
            self._action_width = max(self._action_width, len(action))
            self.acted += 1
        self._recent.append(state)
        self._length += 1
        if len(self._recent) == BLOCK_STEPS:
            self._poses.append(_pack(np.array([state.pose for state in self._recent])))
            self._actions.append(_pack(self._recent_actions))
            self._recent, self._recent_actions[:] = [], 0

    def spans(self, field: str) -> list[tuple[int, int, Any]]:
        """Returns the first step, the exclusive last step and the value of each run of a state's field."""
        column, stops = _LABELS.index(field), [*self._run_starts[1:], self._length]
        runs = zip(self._run_starts, stops, self._run_labels, strict=False)
        groups = ((value, list(group)) for value, group in groupby(runs, lambda run: run[2][column]))
        return [(group[0][0], group[-1][1], value) for value, group in groups]

    def flags(self, field: str) -> NDArray[np.bool_]:
        """Returns a field that is true or false at each step, with shape (steps,)."""
        flags = np.zeros(self._length, bool)
        for start, stop, value in self.spans(field):
            flags[start:stop] = value
        return flags

    def poses(self, last: Array) -> NDArray[np.float32]:
        """Returns each step's pose, and then `last`, with shape (steps + 1, width)."""
        recent = np.array([*(state.pose for state in self._recent), last])
        pieces = (np.ascontiguousarray(rows, np.float32) for rows in _blocks(self._poses, recent))
        return join_pieces(pieces, np.float32, (self._length + 1, len(last)))

    def actions(self) -> Array:
        """Returns the actions, with shape (steps, 7 or 8). They are zero at a step that has none."""
        width, recent = self._action_width or WIDTHS["delta"], self._recent_actions[: len(self._recent)]
        pieces = (np.ascontiguousarray(rows[:, :width]) for rows in _blocks(self._actions, recent))
        return join_pieces(pieces, np.float64, (self._length, width))


def _blocks(packed: SpilledBytes, recent: Array) -> Iterator[Array]:
    for number in range(len(packed)):
        yield _unpack(packed[number])
    yield recent


def _pack(rows: Array) -> bytes:
    """Compresses a block: its width, its first row, which columns change, and then those columns."""
    changing = (rows.view(np.int64) != rows[0].view(np.int64)).any(axis=0)
    values = np.concatenate([[len(changing)], rows[0], changing, rows.T[changing].ravel()])
    return zlib.compress(values.tobytes(), 1)


def _unpack(packed: bytes) -> Array:
    values = np.frombuffer(zlib.decompress(packed))
    width = int(values[0])
    first, changing, columns = np.split(values[1:], [width, 2 * width])
    rows = np.tile(first, (BLOCK_STEPS, 1))
    rows.T[changing > 0] = columns.reshape(-1, BLOCK_STEPS)
    return rows
