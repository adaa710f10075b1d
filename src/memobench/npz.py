"""Opens `.npz` archives safely: traces, demonstrations and cached arrays."""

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
"""The exceptions that reading a damaged archive may raise."""

_Header = TypeVar("_Header")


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
