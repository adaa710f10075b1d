"""Embeds memory texts with a frozen model, and keeps the results in the user's cache folder."""

import hashlib
import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memobench.cache import cache_path, write_cached
from memobench.errors import UsageError
from memobench.npz import READ_ERRORS

SIGLIP = "google/siglip-base-patch16-224"
CACHE_VERSION = 1
"""Raise this with any change to how a text is embedded, so that cached ones are made again."""

_TOLERANCE = 1e-4
"""The largest difference between unit vectors, or their lengths, that rounding alone may cause."""


def embed_texts(texts: Sequence[str], model: str = SIGLIP, *, centred: bool = True) -> NDArray[np.float32]:
    """Embeds texts with a frozen model. The model is loaded only if a text is not in the cache.

    A text that is too long for the model is embedded in pieces, which are averaged. None of it is dropped.

    Args:
        texts: One or more texts. A repeated text is embedded once.
        model: A name on the Hugging Face Hub, or a folder, with safetensors weights.
        centred: Whether to subtract the mean of the distinct texts and normalise again. A row then depends on
            the other texts, so give all that will be compared in one call. A text at the mean, such as the
            only one, is left as it is. The paper does not centre; docs/alignment.md measures why we do.

    Returns:
        A float32 array with a unit-length row for each text, [len(texts), D]. D is 768 for the default model.

    Example:
        >>> embed_texts(["The cup is in the top drawer.", "The cup is in the bottom drawer."]).shape
        (2, 768)
    """
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise UsageError("texts must be a list of strings, such as ['The cup is in the top drawer.'].")
    if len(texts) == 0:
        raise UsageError("There are no texts to embed. Give at least one.")
    row_of = {text: place for place, text in enumerate(sorted(set(texts)))}
    rows = _embeddings(list(row_of), os.fspath(model))
    return (_centre(rows) if centred else rows)[[row_of[text] for text in texts]]


def _centre(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    offsets = rows - rows.mean(axis=0, dtype=np.float64)
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
    centred = np.where(lengths < _TOLERANCE, rows, offsets / np.maximum(lengths, _TOLERANCE))
    return centred.astype(np.float32)


def _embeddings(texts: Sequence[str], model: str) -> NDArray[np.float32]:
    folder = cache_path(f"texts-{CACHE_VERSION}") / _file_name(_model_key(model))
    rows = {text: row for text in texts if (row := _read(folder / _file_name(text))) is not None}
    if missing := [text for text in texts if text not in rows]:
        from memobench.learn.text_encoder import TextEncoder

        for text, row in TextEncoder(model).embed(missing):
            rows[text] = row
            _write(folder / _file_name(text), row)
    return np.stack([rows[text] for text in texts])


def _model_key(model: str) -> str:
    """Returns a model's cache key. That of a folder changes when its files are overwritten."""
    folder = Path(model).resolve()
    if not model or not folder.is_dir():
        return model
    files = sorted((path.name, path.stat()) for path in folder.iterdir() if path.is_file())
    return repr((str(folder), [(name, status.st_size, status.st_mtime_ns) for name, status in files]))


def _file_name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _read(path: Path) -> NDArray[np.float32] | None:
    """Reads a cached embedding, or returns None if the file is missing or damaged."""
    try:
        with path.open("rb") as file:
            row: NDArray[np.float32] = np.lib.format.read_array(file, allow_pickle=False)
    except READ_ERRORS:
        return None
    return row if abs(np.linalg.norm(row) - 1) < _TOLERANCE else None


def _write(path: Path, row: NDArray[np.float32]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, row)
    write_cached(path, buffer.getvalue())
