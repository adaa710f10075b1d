"""The losses against plain loops in NumPy, and their gradients against finite differences of those loops."""

import functools
import math
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench import UsageError
from memobench.learn import contrastive_alignment, framewise_alignment, semantic_alignment

KINDS = ["semantic", "contrastive", "framewise"]
FRAMEWORKS = ["torch", "jax"]
RAGGED = [[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 0], [1, 1, 0, 1]]
ONE_EMPTY = [[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 1]]


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def mean(values):
    return sum(values) / len(values) if len(values) else 0.0


def pools(memory, mask):
    valid = {b: [memory[b, n] for n in range(mask.shape[1]) if mask[b, n]] for b in range(len(mask))}
    return {b: mean(tokens) for b, tokens in valid.items() if tokens}


def plain_semantic(memory, text, mask):
    return mean([1 - cosine(pool, text[b]) for b, pool in pools(memory, mask).items()])


def plain_contrastive(memory, text, mask, temperature, positives):
    pooled = pools(memory, mask)
    score = {(i, j): math.exp(cosine(pooled[i], text[j]) / temperature) for i in pooled for j in pooled}
    if positives is None:
        positives = {(i, j): cosine(text[i], text[j]) > 0.99 for i, j in score}

    def direction(lines):
        return mean(
            [
                mean(
                    [
                        -math.log(score[i, j] / sum(score[pair] for pair in line))
                        for i, j in line
                        if i == j or positives[i, j]
                    ]
                )
                for line in lines
            ]
        )

    rows = [[(i, j) for j in pooled] for i in pooled]
    columns = [[(i, j) for i in pooled] for j in pooled]
    return (direction(rows) + direction(columns)) / 2


def plain_framewise(memory, text, mask):
    samples = []
    for b in range(len(mask)):
        frames = [f for f in range(mask.shape[1]) if mask[b, f]]
        total = weights = 0.0
        for rank, f in enumerate(frames):
            weight = 0.5 + 0.5 * rank / max(len(frames) - 1, 1)
            total += weight * (1 - cosine(mean(memory[b, f]), text[b, f]))
            weights += weight
        if frames:
            samples.append(total / weights)
    return mean(samples)


def plain(kind, memory, text, temperature, mask, positives=None):
    if kind == "contrastive":
        return plain_contrastive(memory, text, mask, float(temperature), positives)
    return {"semantic": plain_semantic, "framewise": plain_framewise}[kind](memory, text, mask)


def ours(kind, memory, text, temperature, mask, positives=None):
    if kind == "contrastive":
        return contrastive_alignment(memory, text, mask, temperature, positives=positives)
    return {"semantic": semantic_alignment, "framewise": framewise_alignment}[kind](memory, text, mask)


def finite_differences(function, arrays, step=1e-6):
    gradients = [np.zeros_like(array) for array in arrays]
    for number, array in enumerate(arrays):
        for index in np.ndindex(array.shape):
            for sign in (1, -1):
                moved = [other.copy() for other in arrays]
                moved[number][index] += sign * step
                gradients[number][index] += sign * function(*moved) / (2 * step)
    return gradients


def quick_jit(function):
    """On arrays this small, optimising takes far longer than running."""
    options = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
    return jax.jit(function, compiler_options=options)


@functools.cache
def jitted(kind):
    return quick_jit(jax.value_and_grad(functools.partial(ours, kind), argnums=(0, 1, 2)))


def differentiate(framework, kind, arrays, mask, positives=None, dtype="float64"):
    """The loss, and its gradients in memory, text and temperature."""
    if framework == "jax":
        with jax.enable_x64(dtype == "float64"):
            value, gradients = jitted(kind)(
                *(array.astype(jnp.dtype(dtype)) for array in arrays), mask, positives
            )
        return float(value), [np.asarray(slope, np.float64) for slope in gradients]
    leaves = [torch.tensor(array, dtype=getattr(torch, dtype), requires_grad=True) for array in arrays]
    value = ours(kind, *leaves, torch.tensor(mask), None if positives is None else torch.tensor(positives))
    gradients = torch.autograd.grad(value, leaves, materialize_grads=True)
    return value.item(), [slope.double().numpy() for slope in gradients]


def batch(kind, mask, *, seed=0, junk=None, repeats=False, width=3):
    rng, mask = np.random.default_rng(seed), np.array(mask, bool)
    framewise = kind == "framewise"
    memory = rng.normal(size=(*mask.shape, 2, width) if framewise else (*mask.shape, width))
    text = 3 * rng.normal(size=(*mask.shape, width) if framewise else (len(mask), width))
    if repeats:
        text[-1] = text[0]
        text[len(text) // 2] = 2 * text[0] + 0.01
    if junk is not None:
        memory[~mask] = junk
        text[~mask if framewise else ~mask.any(axis=1)] = junk
    return [memory, text, np.array(0.07)], mask


def check(frameworks, kind, arrays, mask, positives=None):
    truth = functools.partial(plain, kind, mask=mask, positives=positives)
    expected = finite_differences(truth, arrays)
    for framework in frameworks:
        value, gradients = differentiate(framework, kind, arrays, mask, positives)
        assert value == pytest.approx(truth(*arrays), abs=1e-10), framework
        for slope, wanted in zip(gradients, expected, strict=True):
            np.testing.assert_allclose(slope, wanted, rtol=1e-5, atol=1e-6, err_msg=framework)
        assert not gradients[0][~mask].any(), framework


CASES = {
    "ragged": (RAGGED, {}),
    "NaN under the mask": (ONE_EMPTY, {"junk": np.nan}),
    "inf under the mask": (ONE_EMPTY, {"junk": np.inf}),
    "-inf under the mask": (RAGGED, {"junk": -np.inf}),
    "repeated texts": (RAGGED, {"repeats": True}),
    "a batch of one": ([[1, 0, 1, 1]], {"junk": np.nan}),
    "every memory empty": (np.zeros((4, 4)), {"junk": np.nan}),
    "no slots": (np.zeros((2, 0)), {}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", KINDS)
def test_values_and_gradients_match_plain_loops(kind, case):
    mask, options = CASES[case]
    check(FRAMEWORKS, kind, *batch(kind, mask, **options))


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.lists(st.booleans(), min_size=16, max_size=16),
    st.booleans(),
    st.floats(0.05, 2),
)
@pytest.mark.parametrize("kind", KINDS)
def test_any_mask_matches_plain_loops(kind, seed, bits, repeats, temperature):
    arrays, mask = batch(kind, np.reshape(bits, (4, 4)), seed=seed, junk=np.nan, repeats=repeats)
    check(FRAMEWORKS, kind, [*arrays[:2], np.array(temperature)], mask)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(0, 6), st.integers(2, 6))
@pytest.mark.parametrize("kind", KINDS)
def test_any_shape_matches_plain_loops(kind, seed, samples, slots, width):
    mask = np.random.default_rng(seed).random((samples, slots)) < 0.6
    arrays, mask = batch(kind, mask, seed=seed, junk=np.inf, width=width)
    value, _ = differentiate("torch", kind, arrays, mask)
    assert value == pytest.approx(plain(kind, *arrays, mask), abs=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_explicit_positives_replace_the_rule_and_need_no_symmetry(seed):
    arrays, mask = batch("contrastive", ONE_EMPTY, junk=np.nan, repeats=True)
    check(FRAMEWORKS, "contrastive", arrays, mask, np.random.default_rng(seed).random((4, 4)) < 0.4)


def test_values_worked_out_by_hand():
    east, north = torch.eye(2)
    memory, everything = torch.stack([east, north])[:, None], torch.ones(2, 1)
    assert semantic_alignment(memory, torch.stack([east, -north]), everything) == 1
    apart = contrastive_alignment(memory, torch.eye(2), everything, 0.5)
    assert apart.item() == pytest.approx(math.log(1 + math.exp(-2)))
    frames = torch.stack([east, east, north, -east])[None, :, None]
    loss = framewise_alignment(frames, east.expand(1, 4, 2), torch.tensor([[1, 0, 1, 1]]))
    assert loss.item() == pytest.approx((0.5 * 0 + 0.75 * 1 + 1 * 2) / 2.25)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(("alike", "merged"), [(0.9895, False), (0.9905, True)])
def test_the_rule_divides_texts_at_099_even_under_autocast(alike, merged, autocast):
    memory, text = np.array([[[0, -1.0]], [[0, 1.0]]]), np.array([[1, 0], [alike, math.sqrt(1 - alike**2)]])
    mask = np.ones((2, 1), bool)
    with torch.autocast("cpu", enabled=autocast):
        loss = contrastive_alignment(torch.tensor(memory, dtype=torch.float32), text, mask, 0.07)
    expected = plain_contrastive(memory, text, mask, 0.07, np.full((2, 2), merged))
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("dtype", "frameworks"), [("float16", ["torch"]), ("bfloat16", FRAMEWORKS)])
@pytest.mark.parametrize("kind", KINDS)
def test_half_precision_is_computed_in_single(kind, dtype, frameworks):
    (memory, text, temperature), mask = batch(kind, ONE_EMPTY, junk=np.nan)
    large = 40_000 + 5_000 * memory  # Any sum of two overflows float16.
    arrays = [torch.tensor(a).to(getattr(torch, dtype)).double().numpy() for a in (large, text, temperature)]
    _, expected = differentiate("torch", kind, arrays, mask)
    for framework in frameworks:
        value, gradients = differentiate(framework, kind, arrays, mask, dtype=dtype)
        assert value == pytest.approx(plain(kind, *arrays, mask), rel=1e-5)
        for slope, wanted in zip(gradients, expected, strict=True):
            np.testing.assert_allclose(slope, wanted, rtol=0.02, atol=2e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_memory_of_zeros_has_no_gradient_but_a_valid_nan_shows(kind):
    (memory, *rest), mask = batch(kind, RAGGED)
    for framework in FRAMEWORKS:
        value, gradients = differentiate(framework, kind, [0 * memory, *rest], mask)
        assert value == pytest.approx(math.log(4) if kind == "contrastive" else 1)
        assert not gradients[0].any()
        broken = memory.copy()
        broken[0, 0] = np.nan
        assert math.isnan(differentiate(framework, kind, [broken, *rest], mask)[0])


@pytest.mark.parametrize("kind", KINDS)
def test_numpy_targets_and_a_mask_of_numbers_serve_both_frameworks(kind):
    (memory, text, _), mask = batch(kind, ONE_EMPTY)
    loss = functools.partial(ours, kind, text=text, temperature=0.07, mask=mask.astype(np.float32))
    expected = pytest.approx(plain(kind, memory, text, 0.07, mask), rel=1e-5)
    assert float(loss(torch.tensor(memory, dtype=torch.float32))) == expected
    assert float(quick_jit(loss)(memory)) == expected


@pytest.mark.parametrize("ones", [torch.ones, lambda shape: jax.device_put(np.ones(shape))], ids=FRAMEWORKS)
@pytest.mark.parametrize(
    ("kind", "shapes", "message"),
    [
        ("semantic", [(2, 4), (2, 4), (), (2, 3)], r"shape of memory .* memory \[B, N, D\]"),
        ("semantic", [(2, 3, 4), (1, 4), (), (2, 3)], r"shape of text .* text \[1, 4\]"),
        ("semantic", [(2, 3, 4), (2, 5), (), (2, 3)], "shape of text"),
        ("semantic", [(0, 3, 4), (0, 4), (), (0, 3)], "no samples"),
        ("contrastive", [(2, 3, 4), (2, 4), (), (2, 1)], "shape of mask"),
        ("contrastive", [(2, 3, 4), (2, 4), (2,), (2, 3)], "temperature must be one number"),
        ("contrastive", [(2, 3, 4), (2, 4), (), (2, 3), (2,)], r"positives must be \[B, B\]"),
        ("framewise", [(2, 3, 5, 4), (2, 4), (), (2, 3)], r"shape of text .* text \[B, F, D\]"),
        ("framewise", [(2, 3, 5, 4), (2, 3, 4), (), (2, 3, 5)], "shape of mask"),
    ],
)
def test_wrong_shapes_are_named(ones, kind, shapes, message):
    with pytest.raises(UsageError, match=message):
        ours(kind, *map(ones, shapes))


def test_other_wrong_arguments_are_named():
    memory, text, mask = torch.ones(2, 3, 4), torch.ones(2, 4), torch.ones(2, 3)
    with pytest.raises(UsageError, match="temperature must be above 0"):
        contrastive_alignment(memory, text, mask, 0)
    with pytest.raises(UsageError, match="text must be a NumPy array or of the memory's framework"):
        semantic_alignment(memory, jnp.ones((2, 4)), mask)
    with pytest.raises(UsageError, match="memory must be a PyTorch or JAX array, not list"):
        semantic_alignment(memory.tolist(), text, mask)


def test_the_losses_load_no_framework():
    program = (
        "import sys; from memobench.learn import contrastive_alignment, embed_texts;"
        "print(sorted({'torch', 'jax', 'transformers'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
