"""Keeps data that grows with an episode's length in nameless temporary files, and not in memory."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from memobench.errors import InfrastructureError

MEMORY_BYTES = 8 << 20
"""Data of up to this size stays in memory, so a short episode needs no temporary folder."""
PIECE_BYTES = 1 << 20

_Scalar = TypeVar("_Scalar", bound=np.generic)


@contextmanager
def explain_temp_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot use the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or set TMPDIR to another."
        ) from error


class SpilledBytes:
    """A list of byte strings that can only be appended to. Past `memory_bytes`, it moves to a file."""

    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._file = tempfile.SpooledTemporaryFile(memory_bytes)  # noqa: SIM115 (it is closed with `self`)
        self._offsets = [0]
        weakref.finalize(self, _discard, self._file)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        start, stop = self._offsets[index], self._offsets[index + 1]
        with explain_temp_errors():
            self._file.seek(start)
            return self._file.read(stop - start)

    def append(self, data: bytes) -> None:
        with explain_temp_errors():
            self._file.seek(self._offsets[-1])
            self._offsets.append(self._offsets[-1] + self._file.write(data))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing writes what is buffered, which fails again on a full disk.
        file.close()


def join_pieces(pieces: Iterable[Any], dtype: DTypeLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """Returns a writable array from its bytes, in row order. Each piece is bytes or a contiguous array.

    A large array is mapped from a file. Its rows take up memory from when they are read until `release`.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size <= MEMORY_BYTES:
        return np.frombuffer(bytearray().join(pieces), dtype).reshape(shape)
    with explain_temp_errors(), tempfile.TemporaryFile() as file:
        file.writelines(pieces)
        if file.seek(0, os.SEEK_END) != size:
            raise ValueError(f"an array's data does not fit its shape, {shape}")
        return np.ndarray(shape, dtype, _Mapping(file.fileno(), size))


class _Mapping(mmap.mmap):
    """A shared mapping, whose pages can be dropped without losing what was written to them."""


def release(array: NDArray[Any]) -> None:
    """Gives back the memory of an array from `join_pieces`, or of a view of one. It can still be used."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, _Mapping):
        owner.madvise(mmap.MADV_DONTNEED)


def pieces_of(array: NDArray[_Scalar]) -> Iterator[NDArray[_Scalar]]:
    """Yields an array as contiguous runs of rows, and holds only one of them in memory."""
    rows = max(1, PIECE_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array), rows):
        yield np.ascontiguousarray(array[start : start + rows])
        release(array)
