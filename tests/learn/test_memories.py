"""Every memory, on the frames of real episodes."""

import dataclasses
import functools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench import Policy, Settings
from memobench.core.policy_spec import load_policy
from memobench.datasets.collection import load_collection
from memobench.envs.native.run_episode import run_episode
from memobench.learn import Memory, Query, Tokens
from memobench.learn.memories import bank, symbolic
from memobench.learn.memories.frame_sampling import NoMemory, SampledFramesMemory
from memobench.learn.memories.keyframes import lower_medians
from memobench.learn.memories.object_tracking import assign_tracks, empty_tracks
from memobench.learn.policy_folder import PolicyConfig, TrainingData, write_policy
from memobench.learn.train_config import MODULES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import Trainer
from memobench.learn.unroll import unroll
from memobench.tasks.registry import find_task

CPU = torch.device("cpu")
EVERY_MEMORY = pytest.mark.parametrize(
    ("module", "observe"), [(module, observe) for module in MODULES for observe in ("state", "pixels")]
)


class Recorder(Policy):
    """Makes the given choices, and keeps the calls that evaluation makes."""

    cameras = history_cameras = ("agentview",)

    def __init__(self, every, choices):
        self.history, self.choices, self.calls = every, iter(choices), []

    def observe(self, frame):
        self.calls.append(frame)

    def choose(self, observation):
        self.calls.append(observation)
        return next(self.choices)


@pytest.fixture(scope="module")
def episodes(easy_demos, own_cache):
    """Returns, for an observation mode, the examples and evaluation's calls in each task's first episode."""

    @functools.cache
    def made(observe):
        config = make_train_config(module="oracle", observe=observe, resolution=32)
        examples, sent = load_examples(load_collection([easy_demos]), config, 1), {}
        eval_settings = Settings(
            split="train", level="easy", hands="scripted", observe=observe, resolution=32, memory=("oracle",)
        )
        for example in examples[::2]:
            recorder = Recorder(config.inputs.every, [decision.right[0] for decision in example.decisions])
            assert run_episode(find_task(example.record.task), 0, recorder, eval_settings)[0].success
            sent[example.record] = recorder.calls
        return examples, sent

    return made


def make_trainer(module, observe, examples):
    trainer = Trainer(
        make_train_config(module=module, observe=observe, resolution=32, width=16), examples, CPU
    )
    if module == "keyframes":  # So that it votes for some frames and not for others.
        with torch.no_grad():
            votes = trainer.network.memory._logits(trainer.network.encode([examples[0].history], [0]))
            trainer.network.memory.vote.bias -= votes.mean()
    trainer.network.eval()
    return trainer


def memory_contents(head_input, row=0):
    """One episode's memory as plain arrays, without padding. Phrase ids depend on the `WordIndex`."""
    tokens = head_input.recalled
    mask = tokens.mask[row]
    parts = (tokens.features, tokens.places, tokens.anchors, head_input.phrases[tokens.phrases])
    return [tokens.times[row][tokens.valid[row]], *(part[row][mask] for part in parts)]


@torch.no_grad()
def in_training(trainer, examples):
    found = {}
    for number, step in enumerate(unroll(trainer.network, examples)):
        logits = trainer.network.head(step.head_input)
        for row, example in enumerate(step.examples):
            offered = step.head_input.offered[row]
            found[example.record, number] = memory_contents(step.head_input, row), logits[row][offered]
    return found


def in_rollout(policy, calls, frame_by_frame):
    policy.begin_episode(1)
    for call in calls:
        if hasattr(call, "options"):
            head_input = policy.read_memory(1, call)
            yield memory_contents(head_input), policy.network.head(head_input)[0].detach()
        elif policy.history:
            policy.observe_batch([1], [[call]])
            if frame_by_frame:
                policy._write(1)


def assert_rollout_matches_training(trainer, examples, sent, folder, spec=None):
    config = PolicyConfig(
        training=trainer.config, data=TrainingData({}, 1, Settings()), words=trainer.words, steps=0,
        seconds=0, versions={}, curve=(),
    )  # fmt: skip
    write_policy(folder, config, trainer.network.state_dict())
    policy, trained = load_policy(spec or str(folder)), in_training(trainer, examples)
    for (record, calls), frame_by_frame in zip(sent.items(), (False, True), strict=True):
        for number, (memory, logits) in enumerate(in_rollout(policy, calls, frame_by_frame)):
            torch.testing.assert_close(memory, trained[record, number][0], atol=1e-4, rtol=1e-4)
            if trainer.config.inputs.observe == "state":  # Options' pixels are coarser in a small picture.
                torch.testing.assert_close(logits, trained[record, number][1], atol=1e-4, rtol=1e-4)
        assert number == len(record.checkpoints) - 1


@EVERY_MEMORY
def test_rollout_builds_the_memory_that_training_does(module, observe, episodes, tmp_path):
    """Training has a padded batch of stored episodes. Rollout has a live one, in chunks or frame by frame."""
    examples, sent = episodes(observe)
    assert_rollout_matches_training(make_trainer(module, observe, examples), examples, sent, tmp_path)


def test_a_memory_that_depends_on_how_frames_are_cut_fails_that_check(episodes, tmp_path):
    source = tmp_path / "uneven.py"
    source.write_text(
        "from memobench.learn import Memory\n"
        "class Uneven(Memory):\n"
        "    def write(self, state, frames):\n"
        "        return state.then(frames.last(1))\n"
    )
    examples, sent = episodes("state")
    module, folder = f"py:{source}:Uneven", tmp_path / "policy"
    with pytest.raises(AssertionError, match="shape"):
        assert_rollout_matches_training(
            make_trainer(module, "state", examples), examples, sent, folder, f"{folder}?module={module}"
        )


def with_future_scrambled(example, every):
    """Shuffles the frames of history that follow the first decision."""
    rows = np.arange(len(example.history))
    first = example.decisions[0].step // every + 1
    rows[first:] = np.random.default_rng(0).permutation(rows[first:])
    return dataclasses.replace(example, history=example.history[rows])


@EVERY_MEMORY
def test_no_later_frame_and_no_label_affects_a_read(module, observe, episodes):
    examples = episodes(observe)[0]
    trainer = make_trainer(module, observe, examples)
    altered = [
        dataclasses.replace(with_future_scrambled(example, trainer.config.inputs.every), cues=~example.cues)
        for example in examples
    ]
    true, scrambled = in_training(trainer, examples), in_training(trainer, altered)
    for example in examples:
        torch.testing.assert_close(true[example.record, 0], scrambled[example.record, 0], atol=1e-5, rtol=0)
    later = [(true[key][1], scrambled[key][1]) for key in true if key[1]]
    assert any(not torch.equal(*pair) for pair in later) == trainer.network.memory.uses_history


@pytest.mark.parametrize("module", MODULES)
def test_only_the_oracle_memory_gets_the_oracles_text(module, episodes, easy_demos):
    examples = episodes("state")[0]
    trainer = make_trainer(module, "state", examples)
    network, own_examples = trainer.network, load_examples(load_collection([easy_demos]), trainer.config, 1)

    def logits(text):
        now = network.collator.frames([examples[0].decision_frames[:1]])
        decision = dataclasses.replace(examples[0].decisions[0], oracle_text=text)
        return network.head(network.read_memory(network.memory.reset(1, CPU), now, [decision]))

    assert bool(own_examples[0].decisions[0].oracle_text) == (module == "oracle")
    assert logits("The left carton.").isfinite().all()
    assert torch.equal(logits("The left carton."), logits("The right carton.")) == (module != "oracle")


@EVERY_MEMORY
def test_a_step_of_training_reaches_every_weight_of_the_memory(module, observe, episodes):
    trainer = make_trainer(module, observe, episodes(observe)[0])
    trainer.network.train()
    assert np.isfinite(trainer.step(0, 0.0)).all()
    for name, weight in trainer.network.memory.named_parameters():
        # A bias that is added to every key changes no attention.
        assert weight.grad.isfinite().all() and (weight.grad.any() or name.endswith("bias")), name


@pytest.mark.parametrize("module", MODULES)
def test_a_memory_that_was_never_written_can_be_read(module, episodes):
    examples = episodes("state")[0]
    network = make_trainer(module, "state", examples).network
    now = network.encode([examples[0].decision_frames[:1]], [0])
    read = network.memory.read(
        network.memory.reset(1, CPU), Query(now, torch.zeros(1, 16), torch.zeros(1, 1).long())
    )
    assert read.mask.shape[2] > 0 and (module == "bank" or not read.mask.any())


def test_twins_look_alike_to_a_policy_without_memory(episodes):
    examples = episodes("state")[0]
    found = in_training(make_trainer("none", "state", examples), examples)
    first, twin = examples[:2]
    assert first.decisions[0].right != twin.decisions[0].right
    torch.testing.assert_close(found[first.record, 0][1], found[twin.record, 0][1])


@pytest.mark.parametrize("name", ["uses_history", "historic"])
def test_uses_history_can_be_set_and_read_under_either_name(name):
    def both(memory):
        return {memory.uses_history, memory.historic}

    without = type("Without", (Memory,), {name: False})
    mixed = type("Mixed", (type("Mixin", (), {name: False}), Memory), {})
    restored, instance = type("Restored", (NoMemory,), {name: True}), Memory(8)
    setattr(instance, name, False)
    assert both(without) == both(without(8)) == both(mixed) == both(instance) == both(NoMemory) == {False}
    assert both(restored) == both(Memory) == both(Memory(8)) == {True}


def numbered(lengths):
    """Frames whose one feature is their number."""
    times = torch.arange(max(lengths), dtype=torch.float).expand(len(lengths), -1)
    return Tokens.of(times[..., None, None], (times < torch.tensor(lengths)[:, None])[..., None], times)


def contents(tokens):
    assert (tokens.valid[:, 1:] <= tokens.valid[:, :-1]).all()
    return [row[valid, 0, 0].int().tolist() for row, valid in zip(tokens.features, tokens.valid, strict=True)]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=4), st.integers(0, 7))
def test_tokens_join_and_trim_as_lists_do(lengths, count):
    joined = numbered([a for a, _ in lengths]).then(numbered([b for _, b in lengths]))
    lists = [[*range(a), *range(b)] for a, b in lengths]
    assert contents(joined) == lists
    assert contents(joined.last(count)) == [row[max(len(row) - count, 0) :] for row in lists]


def test_frames_are_sampled_evenly_from_the_first_to_the_latest():
    short, long = contents(SampledFramesMemory(1).read(numbered([20, 100]), None))
    assert short == list(range(20))
    assert long == np.linspace(0, 99, 32).astype(int).tolist()


def test_a_cluster_of_votes_gives_its_lower_median():
    votes = torch.tensor([[3.0, 4, 4, 9, 20, 21, 21]])
    assert votes[lower_medians(votes, torch.arange(7)[None] < 6, gap=5)].tolist() == [4, 20]


def test_the_bank_merges_as_a_plain_list_does():
    features = np.random.default_rng(0).normal(size=(30, 3, 4)).astype(np.float32)
    entries = []
    for frame in torch.from_numpy(features):
        entries.append(frame)
        if len(entries) > 5:
            stack = torch.stack(entries)
            n = int(torch.cosine_similarity(stack[:-1], stack[1:], -1).mean(-1).argmax())
            entries[n : n + 2] = [(entries[n] + entries[n + 1]) / 2]
    shares = bank.merge_weights(features[None], np.array([30]), 5)[0]
    np.testing.assert_allclose(np.tensordot(shares, features, 1), torch.stack(entries), atol=1e-5)


def test_look_alikes_are_followed_through_every_swap(episodes, easy_demos):
    examples = episodes("state")[0]
    example = next(example for example in examples if example.record.task == "shell-game")
    trainer = make_trainer("symbolic", "state", examples)
    frames = trainer.network.encode([example.history], [0])
    tracks = assign_tracks(empty_tracks(1), frames)[0]
    trace = load_collection([easy_demos]).trajectory(example.record).trace
    channels = trace.timeline.scene.layout.channels
    cups = [body for body in trace.timeline.scene.bodies if body.kind.endswith("cup")]
    truth = np.stack([trace.poses[::5, channels[cup.name]][: len(tracks), :2] for cup in cups], 1)
    rows, columns = np.nonzero(
        frames.phrases[0].numpy() == trainer.network.collator.index.phrase_id(cups[0].kind)
    )
    gaps = np.linalg.norm(truth[rows] - frames.readings[0, rows, columns, None, :2].numpy(), axis=-1)
    assert len(set(zip(tracks[rows, columns], gaps.argmin(1), strict=True))) == len(cups)
    assert not np.allclose(truth[0], truth[-1], atol=0.05)


def test_the_symbolic_log_forgets_its_oldest_events_first():
    count = symbolic.MAX_EVENTS + 88
    blinking = torch.stack([torch.ones(count, dtype=torch.bool), torch.arange(count) % 2 == 0], -1)[None]
    frames = Tokens.of(torch.zeros(1, count, 2, 0), blinking, torch.arange(count, dtype=torch.float)[None])
    frames = dataclasses.replace(frames, phrases=torch.tensor([0, 1]).expand(1, count, 2))
    memory: Memory = symbolic.SymbolicMemory(8)
    read = memory.read(memory.write(memory.reset(1, CPU), frames), Query(frames, torch.zeros(1, 8), None))
    assert read.times[0].tolist() == list(range(88, count))


@pytest.mark.parametrize("module", MODULES)
def test_the_heads_that_move_the_arm_train_with_every_memory_and_loss(
    module, easy_demos, own_cache, one_hot_texts
):
    collection = load_collection([easy_demos], "pointed-out")
    for head, observe, align in (
        ("flow", "pixels", "framewise"),
        ("l1", "pixels", "contrastive"),
        ("l1", "state", "semantic"),
    ):
        align = "none" if module == "none" else align
        config = make_train_config(
            module=module, head=head, observe=observe, align=align, resolution=32, width=8
        )
        trainer = Trainer(config, load_examples(collection, config, 1), CPU)
        losses = trainer.step(0, 0.0)
        assert losses.head_loss > 0 and (losses.alignment_loss > 0) == (module != "none")
        for weight in trainer.network.memory.parameters():
            assert weight.grad.isfinite().all()


def test_a_chunk_is_the_experts_next_actions_and_then_holds_still(easy_demos, own_cache, monkeypatch):
    collection, config = (
        load_collection([easy_demos], "pointed-out"),
        make_train_config(head="l1", resolution=32, width=8),
    )
    examples = load_examples(collection, config, 1)[:1]
    demo, trainer, given = collection.trajectory(examples[0].record), Trainer(config, examples, CPU), {}
    head = trainer.network.head
    fuse, losses = head.fuse, head.losses
    monkeypatch.setattr(head, "fuse", lambda *parts: given.update(arms=parts[1]) or fuse(*parts))
    monkeypatch.setattr(head, "losses", lambda *parts: given.update(chunks=parts[1]) or losses(*parts))
    held = 0
    for number in range(4):
        trainer.step(number, 0.0)
        for arm, chunk in zip(given["arms"].numpy(), given["chunks"].numpy(), strict=True):
            starts = np.flatnonzero((demo.state == arm).all(1) & ~demo.trace.watching)
            (start,) = [step for step in starts if np.array_equal(demo.actions[step], chunk[0])]
            count = min(50, int(np.argmax(np.append(demo.trace.watching[start:], True))))
            np.testing.assert_array_equal(chunk[:count], demo.actions[start : start + count])
            assert not chunk[count:, :6].any() and (chunk[count:, 6] == chunk[count - 1, 6]).all()
            held += count < 50
    assert held
