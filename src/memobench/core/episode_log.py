"""The log of one episode: what the policy was sent, what it answered and how long it took.

It holds no image of the scene. A frame is stored as its step in the trace, the robot's state and a checksum.
"""

import io
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.notes import Note
from memobench.core.policy import ActionMode, Choice, Frame
from memobench.core.scene import Array, Camera, Scene
from memobench.npz import open_versioned_npz

LOG_FORMAT = 1

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class Declaration(msgspec.Struct, frozen=True, kw_only=True):
    """What a policy asked for, in the attributes of `Policy` that have these names."""

    history: int
    cameras: tuple[Camera, ...]
    history_cameras: tuple[Camera, ...]
    action_mode: ActionMode
    stepwise: bool
    profile: Literal["upright", "libero"]
    """`libero` if its client mirrors each image."""
    episode_ended: bool
    """Whether it is told the record of each episode."""


@dataclass(frozen=True, kw_only=True, eq=False)
class LoggedQuery:
    """One call of a policy's `act` or `choose`.

    Attributes:
        step: The step of the episode's trace.
        frame: The position of its observation among the episode's frames.
        history: The positions of the history frames that were sent since the query before.
        reset: Whether the policy was reset before those.
        seconds: How long the call took. For a server, that includes the network and any queue.
        history_seconds: How long the calls of `reset` and `observe` before it took.
        prompt: The observation's prompt.
        memory: The oracle's part of the prompt, or None.
        options: The options, under scripted hands.
        choice: The index of the option that it chose, or None.
        chunk_length: How many actions it returned, or None if it chose or its reply was a policy error.
        chunk: All those actions, if the run was made with `chunks`. Otherwise None.
        notes: What the policy attached.
    """

    step: int
    frame: int
    history: range
    reset: bool
    seconds: float
    history_seconds: float
    prompt: str
    memory: str | None
    options: tuple[Choice, ...]
    choice: int | None
    chunk_length: int | None
    chunk: Array | None
    notes: dict[str, Note]


class Column(IntEnum):
    """The columns of `FrameTable.rows`."""

    STEP = 0
    """The step in the trace. In a twin's episode, the step that the frame stands in for."""
    TIME = 1
    """The step within its own rollout, which seeds the noise of its images."""
    WATCHING = 2
    INSTRUCTION = 3
    """An index into the texts."""
    SCENE = 4
    """0 for the episode's own scene, or 1 + an index into the twins' scenes."""
    POSE = 5
    """0 for the trace's pose at that step, or 1 + an index into the stored poses."""
    CHECKSUM = 6
    STATE = 7
    """The first of the 8 float32 values of `Frame.state`. On LIBERO, those of `Frame.joints` follow."""


@dataclass(frozen=True, eq=False)
class FrameTable:
    """What is needed, besides the trace, to make each frame again."""

    sent: NDArray[np.uint32]
    """For each frame in the order sent, its row. A frame that is sent again has the same row."""
    rows: NDArray[np.uint32]
    poses: NDArray[np.float32]
    """The poses that the trace lacks, such as a twin's. On LIBERO, each pair of columns is a float64."""
    scenes: tuple[Scene, ...]
    texts: tuple[str, ...]
    starts: tuple[int, ...]
    """The step of the trace at which each rollout starts. Only a probed episode has several."""


@dataclass(frozen=True, eq=False)
class EpisodeLog:
    """What passed between memobench and the policy in one episode, as `Run.log` returns it.

    Attributes:
        declared: The history, the cameras and the kind of actions that the policy asked for.
        queries: Each query in order, with its latency and its notes.
        dropped_notes: How many of the first queries lost their notes to the limit on an episode's notes.

    Example:
        >>> last = run.log("pointed-out", 3).queries[-1]
        >>> last.seconds, last.notes, run.frames("pointed-out", 3)[last.frame].image
    """

    declared: Declaration
    queries: tuple[LoggedQuery, ...] = field(repr=False)
    dropped_notes: int
    _table: FrameTable = field(repr=False)

    @property
    def steps(self) -> NDArray[np.int64]:
        """For each frame in the order sent, the step of the trace that it shows."""
        return np.asarray(self._table.rows[self._table.sent, Column.STEP], np.int64)

    @property
    def from_twin(self) -> NDArray[np.bool_]:
        """For each frame in the order sent, whether it is of a twin's episode, as in a `swapped` history."""
        return np.asarray(self._table.rows[self._table.sent, Column.SCENE], bool)


def frame_table(log: EpisodeLog) -> FrameTable:
    """Returns the part of a log from which its frames are made."""
    return log._table


def checksum(frame: Frame) -> int:
    """Returns the CRC-32 of a frame's images or visible objects."""
    seen = [(one.kind, one.position, one.text) for one in frame.objects or ()]
    value = zlib.crc32(msgspec.json.encode(seen))
    for image in (frame.image, frame.wrist_image):
        value = value if image is None else zlib.crc32(np.ascontiguousarray(image).data, value)
    return value


class _StoredArray(msgspec.Struct, frozen=True, array_like=True):
    """An array, whose bytes follow those of the one before in the archive's `values`."""

    dtype: Literal["|u1", "<i8", "<f4", "<f8"]
    shape: Annotated[tuple[_Count, ...], msgspec.Meta(max_length=3)]


class _StoredQuery(msgspec.Struct, frozen=True, array_like=True):
    history: _Count
    """The number of history frames before it."""
    reset: bool
    microseconds: int
    history_microseconds: int
    prompt: _Count
    memory: _Count | None
    options: tuple[Choice, ...]
    choice: int | None
    chunk_length: int | None
    chunk: _StoredArray | None
    notes: dict[str, str | _StoredArray]


class _LogHeader(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = LOG_FORMAT
    declared: Declaration
    dropped_notes: _Count
    starts: Annotated[tuple[_Count, ...], msgspec.Meta(min_length=1)]
    texts: tuple[str, ...]
    scenes: tuple[Scene, ...]
    queries: tuple[_StoredQuery, ...]


def encode_log(log: EpisodeLog) -> bytes:
    """Returns the content of a log's `.npz` file."""
    table, values = log._table, bytearray()
    texts = {text: number for number, text in enumerate(table.texts)}

    def stored(value: object) -> _StoredArray:
        array: Any = np.asarray(value)
        values.extend(array.tobytes())
        return _StoredArray(array.dtype.str, array.shape)

    queries = tuple(
        _StoredQuery(
            len(query.history),
            query.reset,
            round(query.seconds * 1e6),
            round(query.history_seconds * 1e6),
            texts.setdefault(query.prompt, len(texts)),
            None if query.memory is None else texts.setdefault(query.memory, len(texts)),
            query.options,
            query.choice,
            query.chunk_length,
            None if query.chunk is None else stored(_narrowed(query.chunk)),
            {name: note if isinstance(note, str) else stored(note) for name, note in query.notes.items()},
        )
        for query in log.queries
    )
    header = _LogHeader(
        declared=log.declared,
        dropped_notes=log.dropped_notes,
        starts=table.starts,
        texts=tuple(texts),
        scenes=table.scenes,
        queries=queries,
    )
    # In the order of their steps, the rows of a shuffled history differ as little as those of any other.
    order = np.lexsort((table.rows[:, Column.STEP], table.rows[:, Column.SCENE]))
    sent = np.argsort(order).astype(np.uint32)[table.sent]
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        header=np.frombuffer(msgspec.json.encode(header), np.uint8),
        sent=_differences(sent[:, None]),
        rows=_differences(table.rows[order]),
        poses=_differences(table.poses.view(np.uint32)),
        values=np.frombuffer(values, np.uint8),
    )
    return buffer.getvalue()


def decode_log(data: bytes, source: str) -> EpisodeLog:
    """Reads a log. Raises one of `npz.READ_ERRORS` if it is damaged, or `UsageError` if it is too new."""
    with open_versioned_npz(data, "header", _LogHeader, LOG_FORMAT, source) as (header, archive):
        sent, rows, poses = (_sums(archive[name]) for name in ("sent", "rows", "poses"))
        values = io.BytesIO(archive["values"].tobytes())
    table = FrameTable(sent[:, 0], rows, poses.view(np.float32), header.scenes, header.texts, header.starts)
    _check_table(table)

    def array(stored: _StoredArray) -> NDArray[Any]:
        size = min(math.prod(stored.shape) * np.dtype(stored.dtype).itemsize, len(data) << 11)
        return np.frombuffer(values.read(size), stored.dtype).reshape(stored.shape).copy()

    def note(stored: str | _StoredArray) -> Note:
        if isinstance(stored, str):
            return stored
        return array(stored) if stored.shape else array(stored).item()

    queries, first = [], 0
    for query in header.queries:
        frame = first + query.history
        queries.append(
            LoggedQuery(
                step=int(rows[table.sent[frame], Column.STEP]),
                frame=frame,
                history=range(first, frame),
                reset=query.reset,
                seconds=query.microseconds / 1e6,
                history_seconds=query.history_microseconds / 1e6,
                prompt=header.texts[query.prompt],
                memory=None if query.memory is None else header.texts[query.memory],
                options=query.options,
                choice=query.choice,
                chunk_length=query.chunk_length,
                chunk=None if query.chunk is None else array(query.chunk).astype(np.float64),
                notes={name: note(stored) for name, stored in query.notes.items()},
            )
        )
        first = frame + 1
    return EpisodeLog(header.declared, tuple(queries), header.dropped_notes, table)


def _check_table(table: FrameTable) -> None:
    if table.rows.shape[1] not in (Column.STATE + 8, Column.STATE + 16):
        raise ValueError("its frames have the wrong number of columns")
    limits: Sequence[tuple[NDArray[np.uint32], int]] = (
        (table.sent, len(table.rows)),
        (table.rows[:, Column.INSTRUCTION], len(table.texts)),
        (table.rows[:, Column.SCENE], len(table.scenes) + 1),
        (table.rows[:, Column.POSE], len(table.poses) + 1),
    )
    if any((indices >= limit).any() for indices, limit in limits):
        raise ValueError("a frame refers to something that the log does not hold")


def _narrowed(chunk: Array) -> NDArray[Any]:
    """Returns the chunk as float32 if that loses nothing, as for the output of most models."""
    with np.errstate(over="ignore"):
        single = chunk.astype(np.float32)
    return single if (single == chunk).all() else chunk


def _differences(rows: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """Returns each row minus the one before, as bytes of shape (columns, 4, rows), which compress well."""
    steps = np.diff(rows, axis=0, prepend=np.uint32(0)).astype("<u4")
    return np.ascontiguousarray(steps.view(np.uint8).reshape(*rows.shape, 4).transpose(1, 2, 0))


def _sums(planes: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Undoes `_differences`."""
    if planes.dtype != np.uint8 or planes.ndim != 3 or planes.shape[1] != 4:
        raise ValueError("an array has the wrong shape")
    steps = np.ascontiguousarray(planes.transpose(2, 0, 1)).view("<u4")[..., 0]
    return np.ascontiguousarray(np.cumsum(steps, axis=0, dtype=np.uint32))
