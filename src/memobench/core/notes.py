"""The notes that a policy attaches to a query, and the limits on their size.

A note never changes a score, so one that cannot be kept is replaced by a text that says why.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from memobench.core.actions import as_array
from memobench.core.scene import Image

Note = str | int | float | NDArray[Any]
"""A text, a number, a row of numbers, a map of shape (height, width), or a uint8 RGB image."""

MAX_NOTES = 32
"""The most notes of one query."""
MAX_NAME = 64
MAX_TEXT = 8000
"""A longer text loses its middle."""
MAX_NUMBERS = 1024
MAX_SIDE = 256
"""A larger map or image is scaled down to this many pixels."""
MAX_EPISODE_BYTES = 16 << 20
"""Beyond this, an episode's earliest queries lose their notes, since it is the last ones that fail."""

_CUT = " [...] "


def clean_notes(given: Mapping[Any, object]) -> dict[str, Note]:
    """Returns copies of the notes, converted and within the limits. Cleaning them again changes nothing."""
    kept = len(given) if len(given) <= MAX_NOTES else MAX_NOTES - 1
    notes = {_text(str(name), MAX_NAME): _note(value) for name, value in islice(given.items(), kept)}
    if kept < len(given):
        notes["left out"] = f"{len(given) - kept} more notes. A query may have {MAX_NOTES}."
    return notes


def note_bytes(notes: Mapping[str, Note]) -> int:
    """Returns how much of `MAX_EPISODE_BYTES` the notes of a query take."""
    return sum(
        len(name.encode()) + (len(note.encode()) if isinstance(note, str) else np.asarray(note).nbytes)
        for name, note in notes.items()
    )


def note_picture(note: NDArray[Any]) -> Image:
    """Returns a map or an image as uint8 RGB. A map of floats runs from black at its least to white."""
    if note.dtype != np.uint8:
        values, finite = note.astype(np.float64), np.isfinite(note)
        low, high = (values[finite].min(), values[finite].max()) if finite.any() else (0.0, 0.0)
        note = np.where(finite, (values - low) / (high - low or 1) * 255, 0).round().astype(np.uint8)
    return note if note.ndim == 3 else np.repeat(note[..., None], 3, axis=2)


def _note(value: object) -> Note:
    if isinstance(value, str):
        return _text(value, MAX_TEXT)
    try:
        array = as_array(value.convert("RGB") if isinstance(value, Pillow.Image) else value)
        return _numbers(array) if array.dtype.kind in "biuf" else _text(str(value), MAX_TEXT)
    except Exception as error:  # The value is any object of the user's.
        return _text(f"Left out: this {type(value).__name__} cannot be read ({error}).", MAX_TEXT)


def _text(text: str, limit: int) -> str:
    text = text.encode(errors="replace").decode()
    half = (limit - len(_CUT)) // 2
    return text if len(text) <= limit else text[:half] + _CUT + text[-half:]


def _numbers(array: NDArray[Any]) -> Note:
    shape = array.shape
    while array.ndim > 1 and len(array) == 1:  # A batch of one.
        array = array[0]
    if array.ndim == 3 and array.shape[2] not in (1, 3, 4) and len(array) in (3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim <= 1 and array.size <= MAX_NUMBERS:
        numbers = array.astype(
            np.float64 if array.dtype.kind == "f" or array.dtype == np.uint64 else np.int64
        )
        return numbers if numbers.ndim else numbers.item()
    if array.ndim == 2 and array.size:
        with np.errstate(over="ignore"):
            return _within_side(array if array.dtype == np.uint8 else array.astype(np.float32))
    if array.ndim == 3 and array.size and array.shape[2] in (3, 4):
        colours = np.nan_to_num(array[..., :3])
        scale = 255 if array.dtype.kind in "bf" and colours.max() <= 1 else 1
        return _within_side((colours * scale).round().clip(0, 255).astype(np.uint8))
    return (
        f"Left out: an array of shape {shape}. Give up to {MAX_NUMBERS:,} numbers, a map of shape "
        "(height, width) or an image of shape (height, width, 3)."
    )


def _within_side(picture: NDArray[Any]) -> NDArray[Any]:
    image = Pillow.fromarray(np.ascontiguousarray(picture))
    image.thumbnail((MAX_SIDE, MAX_SIDE), Pillow.Resampling.BOX)
    return np.array(image)
