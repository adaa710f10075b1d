"""The paper's three alignment losses, for PyTorch and JAX arrays alike.

Each takes memory that is already projected to the text's width, and returns the unweighted loss as a scalar
of at least single precision. A mask is true, or not zero, where the memory is valid. Whatever lies under it
reaches neither the value nor the gradients. A sample with no valid memory is left out, and a batch of only
such samples gives 0. Texts, masks and positives may also be NumPy arrays.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from memobench.errors import UsageError, install_hint

try:
    import array_api_compat as compat
except ModuleNotFoundError as error:
    raise UsageError(
        f"The alignment losses need array-api-compat. {install_hint('learn')}. "
        "For JAX alone, this is enough: pip install array-api-compat"
    ) from error

Array = TypeVar("Array")

SAME_TEXT_COSINE = 0.99
"""The paper takes texts with a cosine above this for positives of each other."""
TOKEN_AXES = {"memory": "BND", "text": "BD", "mask": "BN"}
FRAME_AXES = {"memory": "BFTD", "text": "BFD", "mask": "BF"}

_MIN_SQUARED_NORM = 1e-20
"""A vector whose squared length is below this has no direction."""
_MASKED_LOGIT = -1e30
"""A logit with no weight in a softmax. Finite, so that a whole row of them makes no NaN."""


def semantic_alignment(memory: Array, text: Any, mask: Any) -> Array:
    """The batch mean of 1 − cosine between the mean of a sample's valid tokens and its text.

    Args:
        memory: [B, N, D], N tokens.
        text: [B, D], of any length.
        mask: [B, N].
    """
    xp, text, mask = check_inputs(TOKEN_AXES, memory, text, mask)
    pooled, filled = pool_tokens(memory, mask)
    cosine = xp.sum(_unit(xp, pooled, filled) * _unit(xp, text, filled), axis=-1)
    loss: Array = _masked_mean(xp, 1 - cosine, filled)
    return loss


def contrastive_alignment(
    memory: Array, text: Any, mask: Any, temperature: Any, *, positives: Any = None
) -> Array:
    """Two-way InfoNCE between the mean of each sample's valid tokens and the texts of the batch.

    A row's loss is the mean of −log softmax over its positives, and the two directions are averaged.

    Args:
        memory: [B, N, D], N tokens.
        text: [B, D], of any length.
        mask: [B, N].
        temperature: A positive number, or an array of one, which may be learned.
        positives: [B, B], true at [i, j] if text j is right for memory i. A sample's own text always is.
            By default, the texts with a cosine above 0.99 to its own.
    """
    xp, text, mask = check_inputs(TOKEN_AXES, memory, text, mask)
    temperature = _checked_temperature(xp, temperature, memory)
    pooled, filled = pool_tokens(memory, mask)
    pooled, text = _unit(xp, pooled, filled), _unit(xp, text, filled)
    text = xp.astype(text, pooled.dtype)
    with _exact_products(memory):
        logits = pooled @ text.T / temperature
        right = (
            text @ text.T > SAME_TEXT_COSINE
            if positives is None
            else _checked_positives(xp, positives, memory)
        )
    pairs = filled[:, None] & filled[None, :]
    own = xp.eye(pairs.shape[0], dtype=xp.bool, device=compat.device(memory))
    logits, right = xp.where(pairs, logits, _MASKED_LOGIT), (right | own) & pairs
    both = _cross_entropy(xp, logits, right) + _cross_entropy(xp, logits.T, right.T)
    loss: Array = _masked_mean(xp, both / 2, filled)
    return loss


def framewise_alignment(memory: Array, text: Any, mask: Any) -> Array:
    """The batch mean of a sample's weighted mean, over its valid frames, of 1 − cosine with the frame's text.

    The valid frame of rank r among N weighs 0.5 + 0.5 r / max(N − 1, 1).

    Args:
        memory: [B, F, T, D], F frames of T tokens, the oldest first.
        text: [B, F, D], of any length.
        mask: [B, F].
    """
    xp, text, mask = check_inputs(FRAME_AXES, memory, text, mask)
    frames, mask = pool_frames(memory, mask)
    cosine = xp.sum(_unit(xp, frames, mask) * _unit(xp, text, mask), axis=-1)
    valid = xp.astype(mask, cosine.dtype)
    rank, count = xp.cumulative_sum(valid, axis=1) - 1, xp.sum(valid, axis=1, keepdims=True)
    weights = valid * (0.5 + 0.5 * rank / xp.where(count > 1, count - 1, 1.0))
    filled = xp.any(mask, axis=1)
    samples = xp.sum(weights * (1 - cosine), axis=1) / xp.where(filled, xp.sum(weights, axis=1), 1.0)
    loss: Array = _masked_mean(xp, samples, filled)
    return loss


def pool_tokens(memory: Any, mask: Any) -> tuple[Any, Any]:
    """From [B, N, D] and a boolean [B, N], each sample's mean valid token, and whether it has any."""
    xp = compat.array_namespace(memory)
    total = xp.sum(xp.where(mask[..., None], memory, 0.0), axis=1, dtype=_compute_dtype(xp, memory))
    count = xp.sum(xp.astype(mask, total.dtype), axis=1, keepdims=True)
    return total / xp.where(count > 0, count, 1.0), xp.any(mask, axis=1)


def pool_frames(memory: Any, mask: Any) -> tuple[Any, Any]:
    """From [B, F, T, D] and a boolean [B, F], each valid frame's mean token, and whether it has any."""
    xp, tokens = compat.array_namespace(memory), memory.shape[2]
    total = xp.sum(memory, axis=2, dtype=_compute_dtype(xp, memory))
    return xp.where(mask[..., None], total, 0.0) / max(tokens, 1), mask & (tokens > 0)


def check_inputs(axes: dict[str, str], memory: Any, text: Any, mask: Any) -> tuple[Any, Any, Any]:
    """The memory's array namespace, and the text and a boolean mask in it, if all have these axes."""
    if not compat.is_array_api_obj(memory):
        raise UsageError(f"memory must be a PyTorch or JAX array, not {type(memory).__name__}.")
    xp = compat.array_namespace(memory)
    arrays = {
        "memory": memory,
        "text": _like_memory(memory, text, "text"),
        "mask": _like_memory(memory, mask, "mask"),
    }
    sizes: dict[str, int] = {}
    for name, array in arrays.items():
        if array.ndim != len(axes[name]) or any(
            sizes.setdefault(axis, size) != size for axis, size in zip(axes[name], array.shape, strict=True)
        ):
            wanted = ", ".join(f"{key} [{', '.join(letters)}]" for key, letters in axes.items())
            given = ", ".join(f"{key} {list(value.shape)}" for key, value in arrays.items())
            raise UsageError(f"The shape of {name} does not fit. Expected {wanted}, but got {given}.")
    if not sizes["B"]:
        raise UsageError("The batch has no samples.")
    return xp, arrays["text"], arrays["mask"] != 0


def _checked_positives(xp: Any, positives: Any, memory: Any) -> Any:
    positives, batch = _like_memory(memory, positives, "positives"), memory.shape[0]
    if tuple(positives.shape) != (batch, batch):
        raise UsageError(
            f"positives must be [B, B], here [{batch}, {batch}], not {list(positives.shape)}. "
            "From a number for each text, that is ids[:, None] == ids[None, :]."
        )
    return xp.astype(positives, xp.bool)


def _checked_temperature(xp: Any, temperature: Any, memory: Any) -> Any:
    if isinstance(temperature, int | float | np.number):
        if not temperature > 0:
            raise UsageError(f"The temperature must be above 0, not {temperature}. The paper starts at 0.07.")
        return float(temperature)
    temperature = _like_memory(memory, temperature, "temperature")
    if any(size != 1 for size in temperature.shape):
        raise UsageError(f"The temperature must be one number, not of shape {list(temperature.shape)}.")
    return xp.reshape(temperature, ())


def _like_memory(memory: Any, array: Any, name: str) -> Any:
    """An array of the memory's framework. One from NumPy is copied to the memory's device."""
    xp = compat.array_namespace(memory)
    if isinstance(array, np.ndarray):
        return xp.asarray(array.copy(), device=compat.device(memory))
    if not compat.is_array_api_obj(array) or compat.array_namespace(array) is not xp:
        raise UsageError(
            f"{name} must be a NumPy array or of the memory's framework, not {type(array).__name__}."
        )
    return array


def _compute_dtype(xp: Any, array: Any) -> Any:
    """The type to reckon in. Half precision overflows in sums, and cannot tell 0.989 from 0.99."""
    return xp.float64 if array.dtype == xp.float64 else xp.float32


def _exact_products(memory: Any) -> AbstractContextManager[object]:
    """Keep autocast, or JAX's default on accelerators, from rounding a matrix product of cosines."""
    context: AbstractContextManager[object] = nullcontext()
    if compat.is_torch_array(memory):
        context = sys.modules["torch"].autocast(memory.device.type, enabled=False)
    elif compat.is_jax_array(memory):
        context = sys.modules["jax"].default_matmul_precision("highest")
    return context


def _unit(xp: Any, vectors: Any, valid: Any) -> Any:
    """Unit vectors along the last axis. Zeros, with no gradient, for those not valid or of no length."""
    vectors = xp.where(valid[..., None], xp.astype(vectors, _compute_dtype(xp, vectors)), 0.0)
    squared = xp.sum(vectors * vectors, axis=-1, keepdims=True)
    null = squared < _MIN_SQUARED_NORM
    return xp.where(null, 0.0, vectors / xp.sqrt(xp.where(null, 1.0, squared)))


def _masked_mean(xp: Any, values: Any, valid: Any) -> Any:
    """Over the valid values of the last axis, and 0 where there is none."""
    count = xp.sum(xp.astype(valid, values.dtype), axis=-1)
    return xp.sum(xp.where(valid, values, 0.0), axis=-1) / xp.where(count > 0, count, 1.0)


def _cross_entropy(xp: Any, logits: Any, positives: Any) -> Any:
    """Each row's mean of −log softmax over its positives."""
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    return _masked_mean(xp, xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True)) - shifted, positives)
