"""Training on a GPU, against the same training on the CPU. These tests skip where there is no GPU."""

import functools

import numpy as np
import pytest
import torch
from tiny_encoders import save_tiny

from memobench.datasets.collection import load_collection
from memobench.learn import cached_frames
from memobench.learn.feature_rows import read_features
from memobench.learn.pretrained_encoder import describe_encoder
from memobench.learn.train_config import MODULES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.fixture(scope="module")
def examples(easy_demos, own_cache):
    @functools.cache
    def loaded(head, observe):
        config = make_train_config(module="oracle", head=head, observe=observe, resolution=32)
        return load_examples(load_collection([easy_demos]), config, 1)

    return loaded


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize(
    ("head", "observe", "align"),
    [
        ("choice", "pixels", "contrastive"),
        ("choice", "state", "framewise"),
        ("flow", "pixels", "semantic"),
        ("l1", "state", "none"),
    ],
)
def test_a_step_has_the_losses_and_gradients_of_the_cpu(
    module, head, observe, align, examples, one_hot_texts, monkeypatch
):
    # The flow head's noise must be the same on both devices.
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.rand(like.shape).to(like))
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.randn(like.shape).to(like))
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    align = "none" if module == "none" else align
    config = make_train_config(
        module=module, head=head, observe=observe, align=align, resolution=32, width=16
    )
    losses, gradients = [], []
    for device in ("cpu", "cuda"):
        trainer = Trainer(config, examples(head, observe), torch.device(device))
        trainer.warm_up()
        losses.append(trainer.step(0, 0.0)[:2])
        weights = trainer.model.parameters()
        gradients.append(torch.cat([w.grad.cpu().ravel() for w in weights if w.grad is not None]))
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)
    assert (gradients[1] - gradients[0]).norm() < 0.01 * gradients[0].norm()


def test_features_are_close_to_those_of_the_cpu_and_are_cached_apart(easy_demos, tmp_path, monkeypatch):
    def features(device, cache):
        monkeypatch.setattr(cached_frames, "cache_folder", lambda: tmp_path / cache)
        (example,) = load_examples(collection, config, 1, device=device)
        return read_features([example.history.features])[0].astype(float)

    save_tiny("resnet", tmp_path / "model")
    collection = load_collection([easy_demos], "pointed-out", 1)
    config = make_train_config(every=40, encoder=describe_encoder(str(tmp_path / "model"), None, None))
    on_gpu, on_cpu = features("cuda", "shared"), features("cpu", "own")
    assert np.linalg.norm(on_gpu - on_cpu) < 0.005 * np.linalg.norm(on_cpu)
    assert np.array_equal(features("cpu", "shared"), on_cpu)
