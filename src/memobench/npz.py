"""Opens NumPy archives: traces and demonstrations, which have a JSON header, and the cache's."""

import io
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import numpy as np

from memobench.errors import UsageError

MAX_ARCHIVE_BYTES = 1 << 30
READ_ERRORS = (
    ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError, SyntaxError, tokenize.TokenError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip
"""What reading a damaged one may raise."""

_Header = TypeVar("_Header")


@contextmanager
def open_npz(data: bytes) -> Iterator[Any]:
    """Gives the arrays, once their size and checksums are found sound."""
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_ARCHIVE_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB")
        # NumPy acts on an array's own header before the checksum is reached, and may never reach it.
        if name := archive.zip.testzip():
            raise ValueError(f"the checksum of {name} is wrong")
        yield archive


@contextmanager
def open_versioned_npz(
    data: bytes, key: str, kind: type[_Header], version: int, source: str
) -> Iterator[tuple[_Header, Any]]:
    """Gives the header under `key`, and the arrays. Raises `UsageError` for another format version."""
    with open_npz(data) as archive:
        text = archive[key].tobytes()
        if (found := msgspec.json.decode(text)["format_version"]) != version:
            raise UsageError(f"{source} has format version {found}. Upgrade memobench to read it.")
        yield msgspec.json.decode(text, type=kind), archive
