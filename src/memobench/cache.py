"""The user's cache folder, for what is slow to make and can always be made again."""

import io
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from memobench.npz import DAMAGE, checked


def cache_path(name: str) -> Path:
    return platformdirs.user_cache_path("memobench") / name


def keep(path: Path, data: bytes) -> None:
    """Whole or not at all, however many processes write it. With a read-only home, nothing is kept."""
    draft = path.with_name(uuid.uuid4().hex)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)


def keep_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    keep(path, buffer.getvalue())


def kept_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """None if the file is missing or damaged."""
    try:
        with checked(path.read_bytes()) as archive:
            return dict(archive)
    except DAMAGE:
        return None
