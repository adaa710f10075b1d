"""The user's cache folder, for what is slow to make and can always be made again."""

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
    return platformdirs.user_cache_path("memobench") / name


def write_cached(path: Path, data: bytes) -> None:
    """Whole or not at all, however many processes write it. With a read-only home, nothing is kept."""
    with suppress(MemobenchError):
        write_atomic(path, data, only_writer=False)


def write_cached_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    write_cached(path, buffer.getvalue())


def read_cached_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """None if the file is missing or damaged."""
    try:
        with open_npz(path.read_bytes()) as archive:
            return dict(archive)
    except READ_ERRORS:
        return None
