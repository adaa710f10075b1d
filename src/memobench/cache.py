"""The user's cache folder. It holds files that are slow to compute and safe to delete."""

import atexit
import io
import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from memobench.errors import MemobenchError, UsageError
from memobench.files import write_atomic
from memobench.npz import READ_ERRORS, open_npz


def cache_path(name: str) -> Path:
    """Returns the path of an entry in the cache. Nothing is created."""
    try:
        return platformdirs.user_cache_path("memobench") / name
    except RuntimeError:  # The user has no home folder, as in some containers. Nothing can be written here.
        return Path(os.devnull, name)


@cache
def writable_folder(name: str) -> Path:
    """Returns a folder for a library that must write: in the cache, or else a temporary one."""
    if is_writable(folder := cache_path(name)):
        return folder
    try:
        temporary = tempfile.mkdtemp(prefix="memobench-")
    except OSError as error:
        raise UsageError(
            f"Neither {folder} nor a temporary folder can be written to. Set XDG_CACHE_HOME or TMPDIR to a "
            "folder that you can write to."
        ) from error
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def is_writable(folder: Path) -> bool:
    """Creates a folder, and returns whether a file can be written in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")
    except OSError:
        return False
    return True


def write_cached(path: Path, data: bytes) -> None:
    """Writes a cache file atomically, even if several processes do. A failed write is ignored."""
    with suppress(MemobenchError):
        write_atomic(path, data, only_writer=False)


def write_cached_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Writes named arrays as a compressed `.npz` file, as `write_cached` does."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    write_cached(path, buffer.getvalue())


def read_cached_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """Returns the arrays of a cache file, or None if it is missing or damaged."""
    try:
        with open_npz(path.read_bytes()) as archive:
            return dict(archive)
    except READ_ERRORS:
        return None
