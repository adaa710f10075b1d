"""The user's cache folder. It holds files that are slow to compute and safe to delete."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from memobench.errors import MemobenchError
from memobench.files import write_atomic
from memobench.npz import READ_ERRORS, open_npz


def cache_path(name: str) -> Path:
    """Returns the path of an entry in the cache. Nothing is created."""
    return platformdirs.user_cache_path("memobench") / name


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
