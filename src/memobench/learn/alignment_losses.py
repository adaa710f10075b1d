"""The paper's three alignment losses, for PyTorch and JAX arrays alike.

Masked values, even NaN, reach neither the loss nor its gradients. Texts, masks and positives may be arrays of
the memory's framework or of NumPy.
"""

import sys
from contextlib import nullcontext
from typing import Any, TypeVar, cast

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
"""The paper treats texts with a cosine above this as positives of each other."""
TOKEN_AXES = {"memory": "BND", "text": "BD", "mask": "BN"}
FRAME_AXES = {"memory": "BFTD", "text": "BFD", "mask": "BF"}

_MIN_SQUARED_NORM = 1e-20
"""A vector whose squared length is below this is treated as zero."""
_MASKED_LOGIT = -1e30
"""A logit that gets no weight in a softmax. It is finite, so that a whole row of them gives no NaN."""


def semantic_alignment(memory: Array, text: Any, mask: Any) -> Array:
    """Computes the batch mean of 1 − cosine between a sample's mean valid token and its text.

    Args:
        memory: N tokens per sample, projected to the text's width, [B, N, D]. A PyTorch or JAX array.
        text: The embedding of each sample's text, [B, D]. It need not be normalised.
        mask: [B, N], true or non-zero for the valid tokens.

    Returns:
        The unweighted loss, as a scalar of the memory's framework and of at least single precision. Samples
        with no valid memory are left out of the mean, and a batch of only such samples gives 0.

    Example:
        >>> memory, text, mask = torch.ones(2, 5, 8), torch.eye(2, 8), torch.ones(2, 5)
        >>> semantic_alignment(memory, text, mask)
        tensor(0.6464)
    """
    xp, text, mask = check_inputs(TOKEN_AXES, memory, text, mask)
    pooled, nonempty = pool_tokens(memory, mask)
    cosine = xp.sum(_unit(xp, pooled, nonempty) * _unit(xp, text, nonempty), axis=-1)
    return cast(Array, _masked_mean(xp, 1 - cosine, nonempty))


def contrastive_alignment(
    memory: Array, text: Any, mask: Any, temperature: Any, *, positives: Any = None
) -> Array:
    """Computes two-way InfoNCE between each sample's mean valid token and the texts of the batch.

    A row's loss is the mean of −log softmax over its positives, and the two directions are averaged.

    Args:
        memory: N tokens per sample, projected to the text's width, [B, N, D]. A PyTorch or JAX array.
        text: The embedding of each sample's text, [B, D]. It need not be normalised.
        mask: [B, N], true or non-zero for the valid tokens.
        temperature: A positive number, or an array with one element, which may be learned.
        positives: [B, B], true at [i, j] if text j is right for memory i. A sample's own text always is.
            By default they are the texts with a cosine above 0.99 to its own.

    Returns:
        The unweighted loss, as a scalar of the memory's framework and of at least single precision. Samples
        with no valid memory are left out of the mean, and a batch of only such samples gives 0.

    Example:
        >>> memory, text, mask = torch.ones(2, 5, 8), torch.eye(2, 8), torch.ones(2, 5)
        >>> contrastive_alignment(memory, text, mask, temperature=0.07)
        tensor(0.6931)
    """
    xp, text, mask = check_inputs(TOKEN_AXES, memory, text, mask)
    temperature = _checked_temperature(xp, temperature, memory)
    pooled, nonempty = pool_tokens(memory, mask)
    pooled, text = _unit(xp, pooled, nonempty), _unit(xp, text, nonempty)
    text = xp.astype(text, pooled.dtype)
    with _exact_products(memory):
        logits = pooled @ text.T / temperature
        same = text @ text.T > SAME_TEXT_COSINE
    right = same if positives is None else _checked_positives(xp, positives, memory)
    pairs = nonempty[:, None] & nonempty[None, :]
    own = xp.eye(pairs.shape[0], dtype=xp.bool, device=compat.device(memory))
    logits, right = xp.where(pairs, logits, _MASKED_LOGIT), (right | own) & pairs
    both = _cross_entropy(xp, logits, right) + _cross_entropy(xp, logits.T, right.T)
    return cast(Array, _masked_mean(xp, both / 2, nonempty))


def framewise_alignment(memory: Array, text: Any, mask: Any) -> Array:
    """Computes 1 − cosine between each valid frame's mean token and that frame's text.

    A weighted mean is taken within each sample, and then the plain mean over the batch. Among N valid frames,
    the one of rank r, counted from 0, has the weight 0.5 + 0.5 r / max(N − 1, 1).

    Args:
        memory: F frames of T tokens per sample, oldest first and projected to the text's width,
            [B, F, T, D]. A PyTorch or JAX array.
        text: The embedding of each frame's text, [B, F, D]. It need not be normalised.
        mask: [B, F], true or non-zero for the valid frames.

    Returns:
        The unweighted loss, as a scalar of the memory's framework and of at least single precision. Samples
        with no valid memory are left out of the mean, and a batch of only such samples gives 0.
    """
    xp, text, mask = check_inputs(FRAME_AXES, memory, text, mask)
    frames, mask = pool_frames(memory, mask)
    cosine = xp.sum(_unit(xp, frames, mask) * _unit(xp, text, mask), axis=-1)
    valid = xp.astype(mask, cosine.dtype)
    rank, count = xp.cumulative_sum(valid, axis=1) - 1, xp.sum(valid, axis=1, keepdims=True)
    weights = valid * (0.5 + 0.5 * rank / xp.where(count > 1, count - 1, 1.0))
    nonempty = xp.any(mask, axis=1)
    samples = xp.sum(weights * (1 - cosine), axis=1) / xp.where(nonempty, xp.sum(weights, axis=1), 1.0)
    return cast(Array, _masked_mean(xp, samples, nonempty))


def pool_tokens(memory: Any, mask: Any) -> tuple[Any, Any]:
    """Returns each sample's mean valid token, [B, D], and whether it has any, [B]. `mask` is boolean."""
    xp = compat.array_namespace(memory)
    total = xp.sum(xp.where(mask[..., None], memory, 0.0), axis=1, dtype=_compute_dtype(xp, memory))
    count = xp.sum(xp.astype(mask, total.dtype), axis=1, keepdims=True)
    return total / xp.where(count > 0, count, 1.0), xp.any(mask, axis=1)


def pool_frames(memory: Any, mask: Any) -> tuple[Any, Any]:
    """Returns each valid frame's mean token, [B, F, D], and whether it has any, [B, F]. `mask` is boolean."""
    xp, tokens = compat.array_namespace(memory), memory.shape[2]
    total = xp.sum(memory, axis=2, dtype=_compute_dtype(xp, memory))
    return xp.where(mask[..., None], total, 0.0) / max(tokens, 1), mask & (tokens > 0)


def check_inputs(axes: dict[str, str], memory: Any, text: Any, mask: Any) -> tuple[Any, Any, Any]:
    """Checks the shapes against `axes`, which has a letter for each axis of each argument.

    Returns:
        The memory's array namespace, and the text and a boolean mask as arrays of that namespace.
    """
    if not compat.is_array_api_obj(memory):
        raise UsageError(f"memory must be a PyTorch or JAX array, not {type(memory).__name__}.")
    xp = compat.array_namespace(memory)
    text, mask = _like_memory(memory, text, "text"), _like_memory(memory, mask, "mask")
    arrays = {"memory": memory, "text": text, "mask": mask}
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
    return xp, text, mask != 0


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
    """Returns `array` in the memory's framework. A NumPy array is copied to the memory's device."""
    xp = compat.array_namespace(memory)
    if isinstance(array, np.ndarray):
        return xp.asarray(array.copy(), device=compat.device(memory))
    if not compat.is_array_api_obj(array) or compat.array_namespace(array) is not xp:
        raise UsageError(
            f"{name} must be a NumPy array or of the memory's framework, not {type(array).__name__}."
        )
    return array


def _compute_dtype(xp: Any, array: Any) -> Any:
    """Returns float32 or float64. Half precision overflows in sums, and cannot tell 0.989 from 0.99."""
    return xp.float64 if array.dtype == xp.float64 else xp.float32


def _exact_products(memory: Any) -> Any:
    """Returns a context in which neither autocast nor JAX's accelerator default rounds a matrix product."""
    if compat.is_torch_array(memory):
        return sys.modules["torch"].autocast(memory.device.type, enabled=False)
    if compat.is_jax_array(memory):
        return sys.modules["jax"].default_matmul_precision("highest")
    return nullcontext()


def _unit(xp: Any, vectors: Any, valid: Any) -> Any:
    """Normalises along the last axis. Invalid vectors and zero vectors give zeros, with no gradient."""
    vectors = xp.where(valid[..., None], xp.astype(vectors, _compute_dtype(xp, vectors)), 0.0)
    squared = xp.sum(vectors * vectors, axis=-1, keepdims=True)
    null = squared < _MIN_SQUARED_NORM
    return xp.where(null, 0.0, vectors / xp.sqrt(xp.where(null, 1.0, squared)))


def _masked_mean(xp: Any, values: Any, valid: Any) -> Any:
    """Returns the mean of the valid values along the last axis, or 0 where there is none."""
    count = xp.sum(xp.astype(valid, values.dtype), axis=-1)
    return xp.sum(xp.where(valid, values, 0.0), axis=-1) / xp.where(count > 0, count, 1.0)


def _cross_entropy(xp: Any, logits: Any, positives: Any) -> Any:
    """Returns each row's mean of −log softmax over its positives."""
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    log_sums = xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))
    return _masked_mean(xp, log_sums - shifted, positives)
