"""A stored policy must choose in later releases as it does in this one, whatever its memory.

So each network is pinned by its outputs under made-up weights. A change that moves them needs a new
architecture, and must leave the old network to the policies that were stored with it.
"""

import json
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from memobench import Choice, Frame, Observation, Settings, Sighting
from memobench.core.policy_spec import load_policy
from memobench.errors import UsageError
from memobench.learn.network import Network
from memobench.learn.policy_folder import PolicyConfig, TrainingData, write_policy
from memobench.learn.train_config import ARCHITECTURES, MODULES, make_train_config

SAMPLES = Path(__file__).parents[1] / "samples"
PINS = SAMPLES / "networks-v1.json"
WORDS = ("cup", "left", "light", "take", "the")


def frame(number):
    """A cup slides, rests and is hidden, and a light comes and goes."""
    slide = 0.01 * min(number, 12)
    objects = [Sighting("cup", (-0.1, slide, 0.93))] * (number < 36) + [Sighting("cup", (-0.1, -0.2, 0.93))]
    objects += [Sighting("cup light", (-0.1, -0.2, 0.9))] * (number % 7 < 2)
    image = np.full((32, 32, 3), 120, np.uint8)
    image[14:18, 16 + min(number, 12) :][:, :3] = 200, 30, 30 + 4 * number
    image[16:18, 4:7] += np.uint8(90 * (number % 7 < 2))
    state = np.float32([-0.2, 0.002 * number, 1.1, 3.1, 0, 0, 0.04, -0.04])
    return {
        "image": image, "wrist_image": image[::-1], "state": state, "joints": state, "watching": False,
        "instruction": "Take the cup that lit.", "objects": tuple(sorted(objects)),
    }  # fmt: skip


def outputs(module, observe, folder, head="choice", architecture=1):
    config = make_train_config(module=module, head=head, observe=observe, resolution=32, width=8)
    config = msgspec.structs.replace(config, architecture=architecture)
    weights = {
        name: torch.from_numpy(
            np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.4, 0.4, value.shape).astype("f4")
        )
        * min(1.0, 5 / value.shape[-1] ** 0.5)
        for name, value in Network(config, WORDS).state_dict().items()
    }
    data = TrainingData({}, 1, Settings())
    write_policy(
        folder,
        PolicyConfig(training=config, data=data, words=WORDS, steps=0, seconds=0, versions={}, curve=()),
        weights,
    )
    if architecture == 1:  # The releases that had no other did not store the field.
        stored = json.loads((folder / "config.json").read_text())
        del stored["recipe"]["architecture"]
        (folder / "config.json").write_text(json.dumps(stored))
    policy = load_policy(str(folder))
    if head != "choice":
        policy.network.head.arm_scale.fill_(1)
        policy.network.head.action_scale.fill_(0.001)  # So that no action is clipped.
    history = [Frame(**frame(number)) for number in range(40 * bool(policy.history))]
    options = Choice("take the left cup", (17, 5)), Choice("take the cup", (16, 29))
    now = Observation(**frame(40), prompt="", memory="The left cup.", options=options)
    if head != "choice":
        for past in history:
            policy.observe(past)
        return (1000 * policy.act(now)[[0, 49], :3]).ravel().tolist()
    policy.begin_episode(1)
    policy.observe_batch([1], [history])
    with torch.no_grad():
        return policy.network.head(policy.read_memory(1, now))[0].tolist()


@pytest.mark.parametrize("observe", ["state", "pixels"])
@pytest.mark.parametrize("module", MODULES)
def test_a_network_gives_what_it_gave(module, observe, tmp_path):
    pinned = json.loads(PINS.read_text())[f"{module} from {observe}"]
    assert outputs(module, observe, tmp_path) == pytest.approx(pinned, abs=2e-4, rel=1e-4)


@pytest.mark.parametrize("observe", ["state", "pixels"])
@pytest.mark.parametrize("module", ARCHITECTURES)
def test_a_second_architecture_gives_what_it_gave(module, observe, tmp_path):
    pinned = json.loads((SAMPLES / "networks-architecture-2.json").read_text())[f"{module} from {observe}"]
    assert outputs(module, observe, tmp_path, architecture=2) == pytest.approx(pinned, abs=2e-4, rel=1e-4)


@pytest.mark.parametrize(
    ("architecture", "message"), [(1, "not the one that was saved"), (3, "no architecture 3 of window")]
)
def test_weights_are_not_loaded_into_another_architecture(architecture, message, tmp_path):
    outputs("window", "state", tmp_path, architecture=2)
    stored = json.loads((tmp_path / "config.json").read_text())
    stored["recipe"]["architecture"] = architecture
    (tmp_path / "config.json").write_text(json.dumps(stored))
    with pytest.raises(UsageError, match=message):
        load_policy(str(tmp_path))


@pytest.mark.parametrize("observe", ["state", "pixels"])
@pytest.mark.parametrize("head", ["flow", "l1"])
def test_a_head_that_moves_the_arm_gives_what_it_gave(head, observe, tmp_path):
    pinned = json.loads(PINS.read_text())[f"{head} head from {observe}"]
    assert outputs("gru", observe, tmp_path, head) == pytest.approx(pinned, abs=1e-3)
