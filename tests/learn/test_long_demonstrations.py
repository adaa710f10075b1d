"""Demonstrations that count as long are read in pieces, and give the gradients of a single pass."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from memobench.datasets.collection import load_collection
from memobench.learn import cached_frames, staged_backward, unroll
from memobench.learn.memories import keyframes
from memobench.learn.staged_backward import backward_in_stages
from memobench.learn.token_batch import Tokens
from memobench.learn.train_config import MODULES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import Trainer

CPU = torch.device("cpu")
QUICK = [("graph", "choice", "pixels"), ("gru", "l1", "state")]
OTHERS = [(module, "choice", "state") for module in MODULES] + [("bank", "l1", "pixels")]


@pytest.fixture(scope="module")
def examples(easy_demos, own_cache):
    """Returns the same demonstrations as short and as long ones."""

    @functools.cache
    def load(head, observe):
        config = make_train_config(module="oracle", head=head, observe=observe, resolution=32)
        collection = load_collection([easy_demos], episodes=1)
        short = load_examples(collection, config, 1)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cached_frames, "LONG_STEPS", 0)
            patch.setattr(cached_frames, "_PIECE_FRAMES", 32)
            return short, load_examples(collection, config, 1)

    return load


def test_stored_frames_are_the_frames_in_any_order(examples):
    def plain(batch):
        present = batch.objects >= 0
        return (
            batch.arm.tolist(),
            batch.names[batch.objects[present]].tolist(),
            batch.positions[present].tolist(),
        )

    for short, long in zip(*examples("l1", "state"), strict=True):
        assert long.is_long and not short.is_long and len(long.history) == len(short.history) > 32
        for rows in (slice(None), slice(3, 3), np.array([33, 2, 2, 32, 31])):
            assert plain(long.history[rows]) == plain(short.history[rows])
        assert np.array_equal(long.decision_frames.arm, short.decision_frames.arm)


@pytest.mark.parametrize(
    ("module", "head", "observe"), [*QUICK, *(pytest.param(*case, marks=pytest.mark.full) for case in OTHERS)]
)
def test_a_step_in_stages_has_the_gradients_of_one_pass(examples, monkeypatch, module, head, observe):
    monkeypatch.setattr(unroll, "STRETCH_FRAMES", 10)
    config = make_train_config(module=module, head=head, observe=observe, resolution=32, width=8)
    whole, staged = (Trainer(config, some, CPU) for some in examples(head, observe))
    staged.model.load_state_dict(whole.model.state_dict())
    if module in ("keyframes", "motion"):  # Their own losses are means over each write, whatever its length.
        for trainer in (whole, staged):
            monkeypatch.setattr(trainer.network.memory, "loss", lambda *_: None)
    assert staged.step(0, 0.0)[:2] == pytest.approx(whole.step(0, 0.0)[:2], rel=1e-4)
    expected, found = ({n: p.grad for n, p in one.model.named_parameters()} for one in (whole, staged))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("budget", "reached"), [(1 << 20, True), (0, False)])
def test_a_state_of_any_type_passes_gradients_back_until_its_copies_are_too_large(
    monkeypatch, budget, reached
):
    def stage(state):
        state.count[0] += 1  # A stage may change its state in place.
        state.value = state.same = state.value.mul_(weight * state.count[0])
        return state, state.value * (state.count[0] == 3)

    monkeypatch.setattr(staged_backward, "MAX_SAVED_BYTES", budget)
    start, weight = torch.tensor(1.0, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    backward_in_stages([stage] * 3, SimpleNamespace(value=1 * start, count=np.zeros(1)))
    assert (start.grad, weight.grad) == ((48, 72) if reached else (0, 24))  # The loss is 6 × start × weight³.


def test_keyframes_that_can_never_be_read_are_dropped_and_change_nothing(monkeypatch):
    def played():
        memory = keyframes.KeyframeMemory(1)
        memory._logits = lambda frames: frames.features[..., 0, 0]
        state, read = memory.reset(2, CPU), []
        for start in range(0, 1000, 50):
            state = memory.write(
                state, frames.keep((frames.times >= start / 2) & (frames.times < start / 2 + 25))
            )
            recalled = memory.read(state, None)
            read.append(recalled.times[recalled.valid].tolist())
        return read, state.voted.mask.shape[1]

    votes = torch.randn(2, 1000, 1, 1, generator=torch.Generator().manual_seed(0)) + 0.5
    frames = Tokens.of(votes, torch.ones(2, 1000, 1, dtype=torch.bool), torch.arange(1000).expand(2, -1) / 2)
    read, held = played()
    monkeypatch.setattr(keyframes, "_PRUNED_FROM", 10**6)
    expected, all_votes = played()
    assert read == expected and held <= 64 < 600 < all_votes
