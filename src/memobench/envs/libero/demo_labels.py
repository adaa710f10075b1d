"""Reads alignment labels from HDF5 demonstrations in the layout of the paper's authors."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import Operation
from memobench.envs.libero.meta_file import MetaFile
from memobench.envs.libero.text_files import MAX_BYTES, TaskFileError
from memobench.errors import UsageError, install_hint, refuse_empty
from memobench.files import decode_text

MAX_FRAMES = 1_000_000
_LAYOUT = "Give a file with the groups data/demo_N, each with actions and the attribute meta_data."


@dataclass(frozen=True)
class DemoLabels:
    """The memory labels of one demonstration with K checkpoints.

    Attributes:
        name: The demonstration's group under `data`, which holds its actions, states and images.
        frames: The number of frames.
        first_acted_frame: The first frame after the prompt video, or 0 if the file does not say.
        texts: K descriptions of what there is to remember, at the requested memory level.
        operations: K memory operations (`storage`, `update` or `compression`), at the same level.
        key_frames: K frame indices, at which each checkpoint is met. -1 where the file marks none.
    """

    name: str
    frames: int
    first_acted_frame: int
    texts: tuple[str, ...]
    operations: tuple[Operation, ...]
    key_frames: tuple[int, ...]

    @property
    def checkpoints(self) -> NDArray[np.int64]:
        """For each frame, the index of the checkpoint that is met at it or next after it.

        It is int64 of shape (frames,). Frames after the last key frame keep that checkpoint.
        """
        marked = sorted((frame, number) for number, frame in enumerate(self.key_frames) if frame >= 0)
        frames, numbers = np.array(marked, np.int64).T
        following = np.searchsorted(frames, np.arange(self.frames)).clip(max=len(frames) - 1)
        return np.asarray(numbers[following])


def read_demo_labels(path: str | Path, memory_level: int = 1) -> list[DemoLabels]:
    """Reads the memory labels of the demonstrations in an HDF5 file. It needs the `data` extra.

    Args:
        path: A file with the groups `data/demo_N`, each with `actions` and the attribute `meta_data`.
        memory_level: 0 for the coarse texts, 1 for the medium ones and 2 for the fine ones.

    Returns:
        The labels of each demonstration, in the order of N.

    Raises:
        UsageError: for a file in another layout, or one whose labels are missing or do not fit.

    Example:
        >>> demo = read_demo_labels("task_demo.hdf5")[0]
        >>> text_of_each_frame = [demo.texts[number] for number in demo.checkpoints]
    """
    try:
        import h5py
    except ImportError as error:
        raise UsageError(f"Reading HDF5 needs h5py. {install_hint('data')}") from error

    refuse_empty("path", path)
    level, path = GoalProtocol(memory_level=memory_level).memory_level, Path(path).expanduser()
    if not path.is_file():
        raise TaskFileError(path, "", "There is no such file. Give the path of one HDF5 file.")
    try:
        with h5py.File(path, "r") as file:
            data = file.get("data")
            groups = data if isinstance(data, h5py.Group) else ()
            names = [name for name in groups if re.fullmatch("demo_[0-9]{1,9}", name)]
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
        text = decode_text(text) if isinstance(text, bytes) else text
    except UnicodeDecodeError as error:
        raise TaskFileError(where, "meta_data", "It is not UTF-8 text. Write it again as that.") from error
    meta = MetaFile(text.removeprefix("\ufeff"), f"{where}, meta_data")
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
