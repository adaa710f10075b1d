"""Checks what a policy returned before it reaches the arm."""

import numpy as np

from memobench.core.policy import ActionMode
from memobench.core.scene import Array
from memobench.errors import PolicyError

WIDTHS: dict[ActionMode, int] = {"delta": 7, "joint": 8}
_MEANINGS: dict[ActionMode, str] = {"delta": "6 end-effector deltas", "joint": "7 joint targets"}


def checked_chunk(reply: object, mode: ActionMode, *, single: bool = False) -> Array:
    """A new (n, width) array. One action alone is a chunk of one, and with `single` it must be that."""
    width = WIDTHS[mode]
    try:
        chunk = np.asarray(reply)
    except (ValueError, TypeError, RuntimeError):
        chunk = np.asarray(None)
    if chunk.dtype.kind in "fiu" and chunk.ndim in (1, 2) and chunk.shape[-1] == width and chunk.size:
        chunk = chunk.astype(np.float64).reshape(-1, width)
        if not np.isfinite(chunk).all():
            row, column = np.argwhere(~np.isfinite(chunk))[0]
            raise PolicyError(
                f"The policy returned NaN or infinity: value {column} of action {row} is "
                f"{chunk[row, column]}. Check the model's normalisation statistics and its inputs."
            )
        if len(chunk) == 1 or not single:
            return chunk
    numeric = chunk.dtype.kind in "fiu"
    got = (
        f"actions of shape {chunk.shape}"
        if numeric
        else f"a {type(reply).__name__} that is no array of numbers"
    )
    shape = f"({width},)" if single else f"(n, {width})"
    raise PolicyError(f"The policy returned {got}. Return shape {shape}: {_MEANINGS[mode]} and the gripper.")
