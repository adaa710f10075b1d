"""Reads alignment labels from HDF5 demonstrations in the layout of the paper's authors."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.suite import GoalProtocol
from memobench.core.vocabulary import Operation
from memobench.envs.libero.meta_file import Meta
from memobench.envs.libero.text_files import MAX_BYTES, TaskFileError
from memobench.errors import UsageError, install_hint

MAX_FRAMES = 1_000_000
_LAYOUT = "Give a file with the groups data/demo_N, each with actions and the attribute meta_data."


@dataclass(frozen=True)
class DemoLabels:
    """The memory labels of one demonstration with K checkpoints."""

    name: str
    """Its group under `data`, which holds the actions, states and images."""
    frames: int
    first_acted_frame: int
    """The frames before it are a prompt. 0 if the file does not say."""
    texts: tuple[str, ...]
    """K texts, at the level that was asked for. So are the operations."""
    operations: tuple[Operation, ...]
    key_frames: tuple[int, ...]
    """The frame at which each checkpoint is met, or -1 where the file marks none."""

    @property
    def checkpoints(self) -> NDArray[np.int64]:
        """(frames,): for each frame, the index of the checkpoint that is met at it or next after it.

        Frames after the last key frame keep its checkpoint.
        """
        marked = sorted((frame, number) for number, frame in enumerate(self.key_frames) if frame >= 0)
        frames, numbers = np.array(marked, np.int64).T
        labels: NDArray[np.int64] = numbers[
            np.searchsorted(frames, np.arange(self.frames)).clip(max=len(frames) - 1)
        ]
        return labels


def read_demo_labels(path: str | Path, memory_level: int = 1) -> list[DemoLabels]:
    """The labels of each demonstration in an HDF5 file, in the order of their numbers.

    `memory_level` is 0 for the coarse texts, 1 for the medium ones and 2 for the fine ones.

    Raises:
        UsageError: for a file in another layout, or one whose labels are missing or do not fit.
    """
    try:
        import h5py
    except ImportError as error:
        raise UsageError(f"Reading HDF5 needs h5py. {install_hint('data')}") from error

    level, path = GoalProtocol(memory_level=memory_level).memory_level, Path(path).expanduser()
    if not path.is_file():
        raise TaskFileError(path, "", "There is no such file. Give the path of one HDF5 file.")
    try:
        with h5py.File(path, "r") as file:
            data = file.get("data")
            names = (
                [n for n in data if re.fullmatch("demo_[0-9]{1,9}", n)]
                if isinstance(data, h5py.Group)
                else []
            )
            if not names:
                raise TaskFileError(path, "data", f"There is no demonstration. {_LAYOUT}")
            names.sort(key=lambda name: int(name.removeprefix("demo_")))
            return [_labels(data.get(name), name, f"{path}, data/{name}", level) for name in names]
    except OSError as error:
        raise TaskFileError(
            path, "", f"It cannot be read as HDF5 ({error}). Check that it is whole."
        ) from error


def _labels(demo: Any, name: str, where: str, level: int) -> DemoLabels:
    shape = getattr(demo.get("actions"), "shape", None) if hasattr(demo, "get") else None
    if not shape or not 0 < shape[0] <= MAX_FRAMES:
        raise TaskFileError(where, "actions", f"Expected 1 to {MAX_FRAMES:,} actions. {_LAYOUT}")
    text = demo.attrs.get("meta_data")
    if not isinstance(text, str | bytes):
        raise TaskFileError(where, "meta_data", f"This attribute is missing, or is not text. {_LAYOUT}")
    if len(text) > MAX_BYTES:
        raise TaskFileError(where, "meta_data", f"It is larger than {MAX_BYTES >> 10} KiB. {_LAYOUT}")
    try:
        text = text.decode() if isinstance(text, bytes) else text
    except UnicodeDecodeError as error:
        raise TaskFileError(where, "meta_data", "It is not UTF-8 text. Write it again as that.") from error
    meta = Meta(text.removeprefix("\ufeff"), f"{where}, meta_data")
    memories, key_frames = meta.memories(), meta.key_frames()
    if max(key_frames) < 0:
        raise TaskFileError(
            where, "key_frame", "All are -1, as in a task folder. Mark the frame of each checkpoint."
        )
    # A checkpoint that the last action meets may be marked at the state after it.
    if max(key_frames) > shape[0]:
        raise TaskFileError(
            where, "key_frame", f"It has {max(key_frames)}, and there are {shape[0]} frames. Correct it."
        )
    return DemoLabels(
        name=name,
        frames=shape[0],
        first_acted_frame=meta.first_acted_frame(),
        texts=tuple(memory.texts[level] for memory in memories),
        operations=tuple(memory.operations[level] for memory in memories),
        key_frames=key_frames,
    )
