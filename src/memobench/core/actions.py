"""Validates the actions that a policy returns before they are executed."""

import numpy as np

from memobench.core.policy import ActionMode
from memobench.core.scene import Array
from memobench.errors import PolicyError

WIDTHS: dict[ActionMode, int] = {"delta": 7, "joint": 8}
"""The number of values in one action of each mode."""
_MEANINGS: dict[ActionMode, str] = {"delta": "6 end-effector deltas", "joint": "7 joint targets"}


def checked_chunk(reply: object, mode: ActionMode, *, single: bool = False) -> Array:
    """Returns a policy's reply as a new float64 array of shape (n, width), or raises `PolicyError`.

    A single action counts as a chunk of one. With `single`, a longer chunk is refused.
    """
    width = WIDTHS[mode]
    try:
        chunk = np.asarray(reply)
    except (ValueError, TypeError, RuntimeError):
        chunk = np.asarray(None)
    numeric = chunk.dtype.kind in "fiu"
    if numeric and chunk.ndim in (1, 2) and chunk.shape[-1] == width and chunk.size:
        chunk = chunk.astype(np.float64).reshape(-1, width)
        if not np.isfinite(chunk).all():
            row, column = np.argwhere(~np.isfinite(chunk))[0]
            raise PolicyError(
                f"The policy returned NaN or infinity: value {column} of action {row} is "
                f"{chunk[row, column]}. Check the model's normalisation statistics and its inputs."
            )
        if len(chunk) == 1 or not single:
            return chunk
    got = f"a {type(reply).__name__} that is no array of numbers"
    if numeric:
        got = f"actions of shape {chunk.shape}"
    shape = f"({width},)" if single else f"(n, {width})"
    raise PolicyError(f"The policy returned {got}. Return shape {shape}: {_MEANINGS[mode]} and the gripper.")
