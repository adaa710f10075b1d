"""Helpers for writing HDF5 files, which the formats `hdf5` and `robomme` share."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray

from memobench.datasets.export_episode import frame_pieces

PART = "episode.h5"
IMAGES = {"compression": "gzip", "compression_opts": 1}
"""The compression of images. It is lossless, and every HDF5 reader supports it."""


class _DeferredErrorFile(io.FileIO):
    """Hides a failed write from the HDF5 library, which crashes the process when the disk is full."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data)
        try:
            while left and not self.failure:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)


@contextmanager
def new_file(path: Path) -> Iterator[h5py.File]:
    """Creates an HDF5 file. The error of a failed write is raised when the block ends."""
    with _DeferredErrorFile(path, "w+") as raw:
        try:
            with h5py.File(raw, "w") as file:
                yield file
        finally:
            if raw.failure:
                raise raw.failure


def write_arrays(group: h5py.Group, arrays: Mapping[str, NDArray[Any]]) -> None:
    for name, values in arrays.items():
        dtype = h5py.string_dtype() if values.dtype == object else values.dtype
        dataset = group.create_dataset(name, values.shape, dtype)
        for rows in frame_pieces(len(values)):
            dataset[rows] = values[rows]
