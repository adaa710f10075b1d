"""Image models as frozen encoders. The truth is each library's own way to the same features."""

import json
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from reader_venvs import python_of
from tiny_encoders import save_tiny

from memobench.errors import UsageError
from memobench.learn.pretrained_encoder import PretrainedEncoder, describe_encoder


def picture(size):
    return np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)


def hidden_state(model, processor, size, layer, **arguments):
    """Returns a layer's output as transformers gives it, as [positions, channels]."""
    inputs = processor(picture(size), do_resize=False, do_center_crop=False, return_tensors="pt")
    with torch.no_grad():
        tower = getattr(model, "vision_model", model)
        state = tower(**inputs, output_hidden_states=True, **arguments).hidden_states[layer][0]
    return (state.flatten(1).T if state.ndim == 3 else state).numpy()


def assert_features_match(config, expected):
    found = PretrainedEncoder(config).encode(picture(config.size)).reshape(-1, config.channels)
    np.testing.assert_allclose(found, expected[-len(found) :], rtol=2e-3, atol=2e-3 * expected.std())


@pytest.mark.parametrize(
    ("kind", "cells"), [("resnet", 8), ("vit", 4), ("registers", 4), ("clip", 4), ("siglip", 4)]
)
def test_features_are_the_models_own_after_its_own_normalisation(kind, cells, tmp_path):
    model, processor = save_tiny(kind, tmp_path)
    config = describe_encoder(str(tmp_path), 1, None)
    assert (config.size, config.cells) == (32, cells)
    assert_features_match(config, hidden_state(model, processor, 32, 1))


def test_a_transformer_takes_another_size_and_a_fine_map_is_averaged_down(tmp_path):
    model, processor = save_tiny("vit", tmp_path)
    config = describe_encoder(str(tmp_path), 1, 256)
    patches = hidden_state(model, processor, 256, 1, interpolate_pos_encoding=True)[1:]
    assert_features_match(config, patches.reshape(16, 2, 16, 2, -1).mean((1, 3)).reshape(256, -1))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    save_tiny("resnet", folder)
    return folder


def test_the_default_layer_is_the_last_that_is_fine_enough_and_later_ones_are_not_run(saved):
    assert [describe_encoder(str(saved), None, size).layer for size in (32, 64, 112)] == [1, 1, 2]
    encoder, calls = PretrainedEncoder(describe_encoder(str(saved), 1, 32)), []
    with encoder._model.layers[2].register_forward_pre_hook(lambda *_: calls.append(1)):
        encoder.encode(picture(32))
    assert calls == []


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def pickled(folder):
    torch.save(safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def own_code(folder):
    (folder / "mine.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit(folder / "config.json", model_type="mine", auto_map={"AutoConfig": "mine.C", "AutoModel": "mine.M"})


def one_weight_less(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["resnet.embedder.embedder.convolution.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (pickled, "Weights in other formats are not read"),
        (own_code, "needs no code of its own"),
        (one_weight_less, "lacks 1 of its weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"short"), "cannot be used"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be used"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "how its images are normalised"),
        (lambda folder: save_tiny("mae", folder), "not laid out like its image"),
        (shutil.rmtree, "There is no folder"),
    ],
)
def test_an_unusable_model_is_refused(change, words, saved, tmp_path):
    change(folder := shutil.copytree(saved, tmp_path / "model"))
    with pytest.raises(UsageError, match=words):
        describe_encoder(str(folder), None, None)
    assert not (folder / "ran").exists()


def test_the_digest_covers_the_normalisation_and_not_the_name(saved, tmp_path):
    moved, rescaled = (shutil.copytree(saved, tmp_path / name) for name in ("moved", "rescaled"))
    edit(rescaled / "preprocessor_config.json", image_std=[0.5] * 3)
    first, second, third = (describe_encoder(str(f), None, None).identity for f in (saved, moved, rescaled))
    assert first == second != third


@pytest.mark.skipif(find_spec("timm") is not None, reason="timm is installed")
def test_a_timm_model_without_timm_names_the_extra(saved, tmp_path):
    edit(shutil.copytree(saved, tmp_path / "model") / "config.json", pretrained_cfg={})
    with pytest.raises(UsageError, match=r"pip install '.\[timm\]'"):
        describe_encoder(str(tmp_path / "model"), None, None)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "layer", "cells"),
    [
        ("microsoft/resnet-50", 3, 14),
        ("facebook/dinov2-small", 12, 16),
        ("google/siglip-base-patch16-224", 12, 14),
    ],
)
def test_real_models_of_transformers(name, layer, cells):
    config = describe_encoder(name, None, None)
    assert (config.name, config.layer, config.size, config.cells) == (name, layer, 224, cells)
    model, processor = (
        kind.from_pretrained(name) for kind in (transformers.AutoModel, transformers.AutoImageProcessor)
    )
    assert_features_match(describe_encoder(name, 3, None), hidden_state(model, processor, 224, 3))


@pytest.mark.full
def test_models_of_timm(easy_demos, tmp_path):
    """timm needs torchvision, whose CPU build is on conda-forge, so it has an environment of its own."""
    script, source = Path(__file__).with_name("with_timm.py"), Path(__file__).parents[2] / "src"
    variables = os.environ | {"PYTHONPATH": str(source)}  # So that its workers import this source too.
    subprocess.run([python_of("timm"), script, easy_demos, tmp_path], check=True, env=variables)
