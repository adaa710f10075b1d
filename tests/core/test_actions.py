"""What PyTorch and JAX models return."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from memobench.core.actions import checked_choice, checked_chunk
from memobench.errors import InfrastructureError, PolicyError

CHUNK = np.arange(21).reshape(3, 7) / 8 % 1 - 0.5  # Every float type holds these exactly.
TENSOR = torch.tensor(CHUNK)
REPLIES = {
    "bfloat16": lambda: TENSOR.bfloat16(),
    "float8": lambda: TENSOR.to(torch.float8_e4m3fn),
    "gradient": lambda: TENSOR.bfloat16().requires_grad_() * 1,
    "batch": lambda: TENSOR[None],
    "rows": lambda: list(TENSOR.bfloat16().requires_grad_()),
    "scalars": lambda: [[*row[:6].clone().requires_grad_(), float(row[6])] for row in TENSOR],
    "jax": lambda: jnp.asarray(CHUNK, jnp.bfloat16)[None],
    "jax rows": lambda: tuple(jnp.asarray(CHUNK, jnp.bfloat16)),
    "numpy bfloat16": lambda: CHUNK.astype(jnp.bfloat16),
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_valid_actions_keep_their_values(reply):
    chunk = checked_chunk(reply(), "delta")
    assert chunk.dtype == np.float64 and np.array_equal(chunk, CHUNK)


@pytest.mark.parametrize(
    "reply",
    [torch.zeros(2, 3, 7), [TENSOR[0], TENSOR[0, :5]], TENSOR.bfloat16() / 0, TENSOR > 0, {"a": TENSOR}],
)
def test_invalid_actions_are_still_the_policys_error(reply):
    with pytest.raises(PolicyError):
        checked_chunk(reply, "delta")


@pytest.mark.parametrize("check", [lambda x: checked_chunk([x], "delta"), lambda x: checked_choice(x, 3)])
def test_values_that_cannot_be_read_are_not_scored(check):
    with pytest.raises(InfrastructureError, match="meta tensor"):
        check(torch.zeros(7, device="meta"))


def test_a_choice_is_one_integer_in_any_array():
    for reply in (2, np.uint8(2), torch.tensor(2), torch.tensor([[2]]), jnp.array([2])):
        assert checked_choice(reply, 3) == 2
    for reply in (3, -1, 1.0, True, torch.tensor(True), torch.tensor([0, 1]), "1", None, 1 << 80):
        with pytest.raises(PolicyError, match="from 0 to 2"):
            checked_choice(reply, 3)
