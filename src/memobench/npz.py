"""Writes `.npz` archives, and opens them safely: traces, demonstrations and cached arrays."""

import io
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.errors import UsageError
from memobench.spill import MEMORY_BYTES, PIECE_BYTES, join_pieces, pieces_of

MAX_ARCHIVE_BYTES = 1 << 30
READ_ERRORS = (
    ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError, SyntaxError, tokenize.TokenError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip
"""The exceptions that reading a damaged archive may raise."""

_Header = TypeVar("_Header")


def pack_npz(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Returns a compressed archive. A large array is stored by rows, so that it can be read in pieces."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if array.nbytes <= MEMORY_BYTES:
                    np.lib.format.write_array(file, array, allow_pickle=False)
                    continue
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for piece in pieces_of(array):
                    file.write(piece.tobytes())
    return buffer.getvalue()


def by_columns(array: NDArray[Any]) -> NDArray[Any]:
    """Lays a small array out for `pack_npz` by columns, which change slowly and so compress well."""
    return np.asfortranarray(array) if array.nbytes <= MEMORY_BYTES else array


def read_rows(archive: Any, name: str) -> NDArray[Any]:
    """Returns an array of an open archive, in row order. A large one is as `spill.join_pieces` makes it."""
    with archive.zip.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            if not fortran_order and dtype.kind == "f":
                return join_pieces(iter(partial(file.read, PIECE_BYTES), b""), dtype, shape)
    return np.ascontiguousarray(archive[name])


@contextmanager
def open_npz(data: bytes) -> Iterator[Any]:
    """Checks an archive's unpacked size and checksums, and yields its arrays by name."""
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_ARCHIVE_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB")
        # NumPy trusts an array's header, and with a damaged one may stop reading before the checksum.
        if name := archive.zip.testzip():
            raise ValueError(f"the checksum of {name} is wrong")
        yield archive


@contextmanager
def open_versioned_npz(
    data: bytes, key: str, kind: type[_Header], version: int, source: str
) -> Iterator[tuple[_Header, Any]]:
    """Yields the JSON header that is stored under `key`, and the arrays.

    Raises `UsageError`, which names `source`, if the header's `format_version` is not `version`.
    """
    with open_npz(data) as archive:
        text = archive[key].tobytes()
        if (found := msgspec.json.decode(text)["format_version"]) != version:
            raise UsageError(f"{source} has format version {found}. Upgrade memobench to read it.")
        yield msgspec.json.decode(text, type=kind), archive
