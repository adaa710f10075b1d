"""What the memories of a fixed size hold and lose, and that they learn to use it."""

import dataclasses

import pytest
import torch

from memobench import Settings
from memobench.datasets.collection import collect, load_collection
from memobench.learn import Query, Tokens
from memobench.learn.memories import bank, cell_bank, memory_type
from memobench.learn.offline_evaluation import evaluate_choices
from memobench.learn.train_config import ARCHITECTURES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import Trainer
from memobench.metrics.rates import choices

CPU = torch.device("cpu")


def video(length, lit, across=0.3):
    """An arm and a panel, and a light at `across` in the frames of the range `lit`."""
    mask = torch.ones(1, length, 3, dtype=torch.bool)
    mask[0, :, 2] = torch.tensor([number in lit for number in range(length)])
    features = torch.randn(3, 8, generator=torch.Generator().manual_seed(0)).expand(1, length, 3, 8)
    places = torch.tensor([[0.1, 0.5], [0.6, 0.5], [0.6, across]]).expand(1, length, 3, 2)
    frames = Tokens.of(features, mask, torch.arange(length)[None] / 2)
    readings, phrases = torch.cat([places, places[..., :1]], -1), torch.arange(3).expand(1, length, 3)
    return dataclasses.replace(frames, places=places, anchors=places, readings=readings, phrases=phrases)


@torch.no_grad()
def read_near(module, frames, across):
    """The summed features of what the memory returns at that place in the light's row."""
    torch.manual_seed(0)
    memory = memory_type(module)(8)
    read = memory.read(
        memory.write(memory.reset(1, CPU), frames), Query(frames.last(1), torch.zeros(1, 8), None)
    )
    near = (read.places - torch.tensor([0.6, across])).abs().amax(-1) < 0.07
    return read.features[near & read.mask].sum(0)


@pytest.mark.parametrize("age", [10, 100])
@pytest.mark.parametrize("module", ["window", "motion", "bank", "gru", "ssm"])
def test_a_cue_is_read_where_it_was_unless_it_has_left_the_window(module, age):
    left, right = (video(age + 6, range(4, 6), across) for across in (0.3, 0.7))
    held = age < 16 or module not in ("window", "motion")
    assert torch.allclose(read_near(module, left, 0.3), read_near(module, right, 0.3), atol=1e-3) != held
    assert torch.allclose(read_near(module, left, 0.9), read_near(module, right, 0.9), atol=1e-5)


def test_the_banks_entries_are_means_of_consecutive_frames():
    frames = video(40, range(40))
    frames = frames.with_features(torch.randn(1, 40, 3, 8, generator=torch.Generator().manual_seed(1)))
    memory, cells = cell_bank.CellBankMemory(8), [0, 1 + 4 * 8 + 4, 1 + 4 * 8 + 2]
    entries = list(frames.features[0])
    held = entries[: bank.ENTRIES]
    for entry in entries[bank.ENTRIES :]:
        held.append(entry)
        stack = torch.stack(held) + 0.3
        n = int(torch.cosine_similarity(stack[:-1], stack[1:], -1).mean(-1).argmax())
        held[n : n + 2] = [(held[n] + held[n + 1]) / 2]
    state = memory.write(memory.reset(1, CPU), frames)
    torch.testing.assert_close(state.features[0][:, cells], torch.stack(held))
    assert state.features[0].any(-1).sum() == 3 * bank.ENTRIES


@pytest.fixture(scope="module")
def pointed_out(tmp_path_factory, own_cache):
    config = make_train_config(module="window", observe="state", every=10)
    found = []
    for split, episodes in (("train", 48), ("val", 24)):
        folder = tmp_path_factory.mktemp(split)
        collect(
            folder,
            tasks="pointed-out",
            episodes=episodes,
            settings=Settings(split=split),
            actions="delta",
            workers=1,
        )
        found.append(load_examples(load_collection([folder]), config, 1))
    return found


@pytest.mark.full
@pytest.mark.parametrize("module", ARCHITECTURES)
def test_a_memory_learns_to_store_a_recent_cue(module, pointed_out):
    config = make_train_config(module=module, observe="state", every=10, steps=80)
    trainer = Trainer(config, pointed_out[0], CPU)
    for step in range(config.steps):
        trainer.step(step, step / config.steps)
    stored = choices(evaluate_choices(trainer.network, pointed_out[1]), lambda c: c.operation == "storage")
    assert stored.accuracy.value > 0.8 and stored.chance == 0.25
