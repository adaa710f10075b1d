"""Converts and validates what a policy returns, whichever array library it comes from."""

import operator
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode
from memobench.core.policy_call import traceback_text
from memobench.core.scene import Array
from memobench.errors import InfrastructureError, PolicyError

WIDTHS: dict[ActionMode, int] = {"delta": 7, "joint": 8}
"""The number of values in one action of each mode."""
_MEANINGS: dict[ActionMode, str] = {"delta": "6 end-effector deltas", "joint": "7 joint targets"}
_MAX_DIMENSIONS = 3
"""A batch of one, of a chunk, of actions."""


def checked_chunk(reply: object, mode: ActionMode, *, single: bool = False) -> Array:
    """Returns a policy's reply as a new float64 array of shape (n, width), or raises `PolicyError`.

    A single action counts as a chunk of one, and a batch of one chunk as that chunk. With `single`, a longer
    chunk is refused.
    """
    width = WIDTHS[mode]
    chunk = as_array(reply)
    numeric = chunk.dtype.kind in "fiu"
    unbatched = chunk.ndim in (1, 2) or (chunk.ndim == 3 and len(chunk) == 1)
    if numeric and unbatched and chunk.shape[-1] == width and chunk.size:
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


def checked_choice(reply: Any, count: int) -> int:
    """Returns a policy's reply as an index below `count`, or raises `PolicyError`.

    The reply is an integer, or an array that holds exactly one.
    """
    values = as_array(reply)
    index = -1
    if values.dtype.kind in "iu" and values.size == 1:
        index = values.item()
    elif values.dtype.kind == "O" and hasattr(reply, "__index__"):
        index = operator.index(reply)
    if not 0 <= index < count:
        raise PolicyError(f"The policy chose {reply!r:.80}. Return an index from 0 to {count - 1}.")
    return index


def as_array(reply: object) -> NDArray[Any]:
    """Returns a reply as a NumPy array. If its rows differ in length, the array's dtype is `object`.

    Raises:
        InfrastructureError: if an array's values cannot be read, as after a fault on its GPU. That says
            nothing about the actions, so it is not scored.
    """
    if type(reply) is np.ndarray and reply.dtype.kind == "f":
        return reply
    try:
        plain = _on_host(reply, _MAX_DIMENSIONS)
    except Exception as error:
        failure = InfrastructureError(
            f"The values of the {type(reply).__name__} that the policy returned cannot be read "
            f"({type(error).__name__}: {error})."
        )
        failure.add_note(traceback_text(error))
        raise failure from error
    try:
        return np.asarray(plain)
    except (ValueError, TypeError):
        return np.asarray(None)


def _on_host(value: Any, depth: int) -> Any:
    """Replaces each tensor in nested lists with a NumPy array of a dtype that NumPy has built in."""
    if isinstance(value, float | int):
        return value
    if isinstance(value, list | tuple | deque):
        return [_on_host(item, depth - 1) for item in value] if depth else None
    if hasattr(value, "detach") and hasattr(value, "cpu"):  # PyTorch.
        value = value.detach().cpu()
        try:
            return value.numpy()
        except TypeError:  # NumPy has no bfloat16 or float8. float32 holds their values exactly.
            return value.float().numpy()
    if not hasattr(value, "__array__"):
        return value
    array = np.asarray(value)
    # JAX's bfloat16 and float8 arrive as dtypes that were added to NumPy.
    return array.astype(np.float64) if array.dtype.isbuiltin == 2 else array
