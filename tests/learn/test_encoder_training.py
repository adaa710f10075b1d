"""`memobench train --encoder`: its cache of features, and its folder as a policy."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_process import episode_files
from server_process import serving
from synthetic_frames import frame, observation
from tiny_encoders import save_tiny

from memobench import Choice
from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.datasets.collection import load_collection
from memobench.envs.native.replay import render_step
from memobench.errors import UsageError
from memobench.learn import cached_frames
from memobench.learn.feature_rows import read_features
from memobench.learn.memories import graph
from memobench.learn.pretrained_encoder import PretrainedEncoder, describe_encoder
from memobench.learn.train_config import MODULES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import Trainer

SAMPLE = Path(__file__).parents[1] / "samples" / "policy-encoder-v1"
FEW = ("--tasks", "pointed-out", "--episodes", 1, "--workers", 1)
QUICK = (*FEW, "--every", 40, "--steps", 2, "--width", 8)

pytestmark = pytest.mark.usefixtures("own_cache")


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    save_tiny("resnet", folder := tmp_path_factory.mktemp("resnet"))
    return folder


@pytest.fixture(scope="module")
def one_demo(easy_demos):
    return load_collection([easy_demos], "pointed-out", 1)


@pytest.fixture(scope="module")
def trained(easy_demos, model, tmp_path_factory, own_cache):
    folder = tmp_path_factory.mktemp("trained") / "policy"
    assert run("train", easy_demos, "--out", folder, "--encoder", model, *QUICK) == 0
    return folder


def configured(model, layer=None, **settings):
    return make_train_config(every=40, width=8, encoder=describe_encoder(str(model), layer, None), **settings)


def features(frames):
    distinct, numbers = read_features([frames.features])
    return distinct[numbers]


@pytest.fixture
def encoded(monkeypatch):
    """The images that have gone through a model."""
    images, encode = [], PretrainedEncoder.encode
    monkeypatch.setattr(PretrainedEncoder, "encode", lambda self, i: images.append(i) or encode(self, i))
    return images


def test_features_are_computed_once_for_each_image_model_and_layer(
    one_demo, model, encoded, tmp_path, monkeypatch
):
    def load(model, layer=None):
        encoded.clear()
        history = load_examples(one_demo, configured(model, layer), 1)[0].history
        return features(history), len(encoded)

    monkeypatch.setattr(cached_frames, "cache_folder", lambda: tmp_path / "cache")
    first, count = load(model)
    assert count == len({image.tobytes() for image in encoded}) > 3
    monkeypatch.setattr(cached_frames, "_render", lambda *_: pytest.fail("It drew again."))
    again, none = load(shutil.copytree(model, tmp_path / "moved"))
    assert none == 0 and np.array_equal(again, first)
    (file,) = (tmp_path / "cache").glob("features-*/*")
    file.write_bytes(file.read_bytes()[:500])
    assert load(model)[1] == count and np.array_equal(load(model)[0], first) and not encoded
    save_tiny("resnet", tmp_path / "other", seed=1)
    assert load(model, 2)[1] == load(tmp_path / "other")[1] == count


def test_another_kind_of_device_has_another_cache_of_features(model):
    config = describe_encoder(str(model), None, None)
    assert PretrainedEncoder(config).cache_key != PretrainedEncoder(config, "meta").cache_key


def test_a_policy_is_given_the_features_that_it_was_trained_on(one_demo, model, trained):
    (example,) = load_examples(one_demo, configured(model), 1)
    trace = one_demo.trajectory(example.record).trace
    sent = [
        dataclasses.replace(frame(), image=render_step(trace, 40 * n, "agentview", 224))
        for n in range(len(example.history))
    ]
    batch = load_policy(str(trained))._batch(sent)
    assert np.array_equal(features(batch), features(example.history))
    assert np.array_equal(batch.images, example.history.images)


def test_long_demonstrations_have_the_same_features(one_demo, model, monkeypatch):
    (short,) = load_examples(one_demo, configured(model), 1)
    monkeypatch.setattr(cached_frames, "LONG_STEPS", 0)
    (long,) = load_examples(one_demo, configured(model), 1)
    rows = np.array([5, 0, 0, 3])
    assert long.is_long and np.array_equal(features(long.history[rows]), features(short.history[rows]))
    assert np.array_equal(features(long.decision_frames[:]), features(short.decision_frames))


@pytest.mark.parametrize(
    ("module", "head"),
    [
        ("graph", "choice"),
        *(
            pytest.param(module, head, marks=pytest.mark.full)
            for module in MODULES
            for head in ("choice", "l1", "flow")
        ),
    ],
)
def test_every_memory_and_head_trains_on_features(one_demo, model, module, head, recwarn):
    config = configured(model, module=module, head=head)
    trainer = Trainer(config, load_examples(one_demo, config, 1), torch.device("cpu"))
    trainer.step(0, 0.0)
    for encoder in (trainer.network.encoder, trainer.network.wrist)[: 1 + config.moves_arm]:
        assert encoder.cell.weight.grad.any() and (encoder.scale != 1).all()


def test_a_policy_takes_its_encoder_from_elsewhere_and_refuses_any_other(trained, model, tmp_path, command):
    moved = shutil.copytree(model, tmp_path / "moved")
    flags = (*FEW, "--hands", "scripted", "--level", "easy", "--resolution", 32, "--out", tmp_path / "run")
    assert command("eval", "--policy", f"{trained}?encoder={moved}", *flags)[0] == 0
    save_tiny("resnet", tmp_path / "other", seed=1)
    with pytest.raises(UsageError, match="not the encoder that the policy was trained with"):
        load_policy(f"{trained}?encoder={tmp_path / 'other'}")
    with pytest.raises(UsageError, match="has no pretrained encoder"):
        load_policy(f"{SAMPLE.with_name('policy-v1')}?encoder={moved}")
    config = json.loads((trained / "config.json").read_text())
    config["recipe"]["encoder"]["layer"] = 2
    (shutil.copytree(trained, tmp_path / "edited") / "config.json").write_text(json.dumps(config))
    with pytest.raises(UsageError, match="is not the one that was saved"):
        load_policy(str(tmp_path / "edited"))


def test_a_training_goes_on_only_with_the_same_encoder(easy_demos, trained, model, command):
    again = ("train", easy_demos, "--out", trained, *QUICK)
    assert command(*again, "--encoder", model)[0] == 0
    for flags in ((), ("--encoder", model, "--encoder-layer", 2)):
        code, _, err = command(*again, *flags)
        assert code == 2 and "differ in encoder" in err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--encoder-layer", 3), "has layers 1 to 2"),
        (("--encoder", ""), "--encoder is empty"),
        (("--encoder-size", 8), "from 32 to 1024"),
        (("--observe", "state"), "no images to encode"),
    ],
)
def test_a_bad_flag_is_refused_and_leaves_nothing(flags, words, easy_demos, model, tmp_path, command):
    code, _, err = command("train", easy_demos, "--out", tmp_path / "out", "--encoder", model, *flags)
    assert code == 2 and words in err and not (tmp_path / "out").exists()


def sample_logits():
    policy = load_policy(f"{SAMPLE}?encoder={SAMPLE / 'encoder'}")
    policy.begin_episode(0)
    policy.observe_batch([0], [[frame(seed, size=48) for seed in range(4)]])
    options = Choice("the left carton", (20, 10)), Choice("the right carton", (20, 35))
    with torch.no_grad():
        return policy.network.head(policy.read_memory(0, observation(4, size=48, options=options)))[
            0
        ].tolist()


@pytest.mark.parametrize("many_cells", [graph._MANY_CELLS, 0])
def test_a_stored_policy_answers_as_it_did_however_the_graph_sums_its_messages(many_cells, monkeypatch):
    monkeypatch.setattr(graph, "_MANY_CELLS", many_cells)
    assert sample_logits() == pytest.approx(json.loads((SAMPLE / "logits.json").read_text()), abs=2e-3)


@pytest.mark.full
@pytest.mark.parametrize(("head", "hands"), [("choice", ("--hands", "scripted")), ("l1", ("--replan", 50))])
def test_a_served_policy_does_what_it_does_in_process(easy_demos, model, head, hands, tmp_path, monkeypatch):
    monkeypatch.setattr(cached_frames, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(cached_frames, "_MIN_DEMOS_PER_PROCESS", 1)
    policy, two = tmp_path / "policy", ("--episodes", 2, "--workers", 2)
    assert run("train", easy_demos, "--out", policy, "--encoder", model, "--head", head, *QUICK, *two) == 0
    flags = (*FEW, "--level", "easy", *hands)
    assert run("eval", "--policy", policy, "--out", tmp_path / "local", *flags) == 0
    with serving(str(policy)) as spec:
        assert run("eval", "--policy", spec, "--out", tmp_path / "served", *flags) == 0
    assert episode_files(tmp_path / "local") == episode_files(tmp_path / "served")
