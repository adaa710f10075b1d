"""Aligner pools before it projects. The truth here projects every token, and calls the bare losses."""

import pytest
import torch

from memobench import UsageError
from memobench.learn import (
    PAPER_WEIGHTS,
    Aligner,
    contrastive_alignment,
    framewise_alignment,
    semantic_alignment,
)

KINDS = ["semantic", "contrastive", "framewise"]
MASK = torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 1]]).bool()


def batch(kind, dtype=torch.float32):
    """An Aligner, memory and texts. The first sample's text is also the last's."""
    torch.manual_seed(0)
    framewise = kind == "framewise"
    memory = torch.randn((4, 4, 2, 5) if framewise else (4, 4, 5), dtype=dtype)
    text = torch.randn((4, 4, 3) if framewise else (4, 3), dtype=dtype)
    text[-1] = text[0]
    return Aligner(kind, 5, 3).to(dtype), memory, text


def with_nan_under_the_mask(memory):
    spoilt = memory.detach().clone()
    spoilt[~MASK] = torch.nan
    return spoilt


@pytest.mark.parametrize(
    ("kind", "positives"), [*((kind, None) for kind in KINDS), ("contrastive", torch.eye(4).bool())]
)
def test_value_and_gradients_equal_those_of_projecting_every_token(kind, positives):
    aligner, memory, text = batch(kind, torch.float64)
    spoilt, memory = with_nan_under_the_mask(memory).requires_grad_(), memory.requires_grad_()
    projected = memory @ aligner.projection.weight.T + aligner.projection.bias
    if kind == "contrastive":
        truth = contrastive_alignment(projected, text, MASK, aligner.temperature, positives=positives)
    else:
        truth = (semantic_alignment if kind == "semantic" else framewise_alignment)(projected, text, MASK)
    loss = aligner(spoilt, text.numpy(), MASK, positives)
    torch.testing.assert_close(loss, truth)
    gradients = torch.autograd.grad(loss, [spoilt, *aligner.parameters()])
    torch.testing.assert_close(gradients, torch.autograd.grad(truth, [memory, *aligner.parameters()]))
    assert all(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("kind", KINDS)
def test_empty_memories_give_zero_and_every_parameter_a_gradient_of_zero(kind):
    aligner, memory, text = batch(kind)
    loss = aligner(memory * torch.nan, text, torch.zeros_like(MASK))
    assert loss == 0
    assert not any(gradient.any() for gradient in torch.autograd.grad(loss, list(aligner.parameters())))


@pytest.mark.parametrize("kind", KINDS)
def test_half_precision_is_accepted(kind):
    aligner, memory, text = batch(kind)
    memory = with_nan_under_the_mask(memory).bfloat16()
    expected = pytest.approx(aligner(memory.float(), text, MASK).item(), rel=0.03)
    with torch.autocast("cpu"):
        assert aligner(memory, text, MASK).item() == expected
    assert aligner.bfloat16()(memory, text, MASK).item() == expected


def test_the_weights_and_the_first_temperature_are_the_papers_and_the_temperature_is_bounded():
    assert dict(PAPER_WEIGHTS) == {"semantic": 0.1, "contrastive": 0.1, "framewise": 0.05}
    aligner = Aligner("contrastive", 3, 3)
    assert aligner.temperature.item() == pytest.approx(0.07)
    torch.nn.init.constant_(aligner.log_temperature, -50)
    assert aligner.temperature.item() == pytest.approx(0.01)


def test_wrong_arguments_are_named():
    _, memory, text = batch("semantic")
    with pytest.raises(UsageError, match="Did you mean 'semantic'"):
        Aligner("semantics", 5, 3)
    with pytest.raises(UsageError, match="widths must be 1 or more, not 0 and 3"):
        Aligner("semantic", 0, 3)
    with pytest.raises(UsageError, match="memory of width 5 and text of width 8, but got 5 and 3"):
        Aligner("semantic", 5, 8)(memory, text, MASK)
    with pytest.raises(UsageError, match=r"Expected memory \[B, F, T, M\]"):
        Aligner("framewise", 5, 3)(memory, text, MASK)
