"""Compares our features of timm's models with timm's own, and trains on one. It has its own environment."""

import sys
from pathlib import Path

import numpy as np
import timm
import torch

from memobench.cli.main import main
from memobench.learn.pretrained_encoder import PretrainedEncoder, describe_encoder

demos, work = sys.argv[1:]
REAL = "timm/resnet18.a1_in1k"


def check(name, model, layer, cells, size=None):
    config = describe_encoder(name, None, size)
    assert (config.layer, config.cells) == (layer, cells), config
    image = np.random.default_rng(0).integers(0, 256, (config.size, config.size, 3), np.uint8)
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    pixels = ((torch.tensor(image) / 255 - mean) / std).permute(2, 0, 1)[None]
    with torch.no_grad():
        (own,) = model.eval().forward_intermediates(pixels, indices=[layer], intermediates_only=True)
    expected = own[0].permute(1, 2, 0).numpy()
    found = PretrainedEncoder(config).encode(image)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3 * expected.std(), err_msg=name)


check(REAL, timm.create_model(f"hf-hub:{REAL}", pretrained=True), 3, 14)
for architecture, layer, cells, size in (
    ("vit_tiny_patch16_224", 11, 8, 128),
    ("swin_tiny_patch4_window7_224", 2, 14, None),
    ("convnext_atto", 2, 14, None),
    ("mobilenetv3_small_050", 3, 14, None),
):
    model, folder = timm.create_model(architecture), Path(work, architecture)
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    if size:
        model.set_input_size(img_size=(size, size))
    check(str(folder), model, layer, cells, size)

few = "--episodes", "1", "--tasks", "pointed-out", "--workers", "1"
encoder = "--encoder", REAL, "--encoder-layer", "1", "--encoder-size", "64"
assert main(["train", demos, "--out", f"{work}/policy", "--steps", "2", "--every", "40", *encoder, *few]) == 0
assert main(["eval", "--policy", f"{work}/policy", "--hands", "scripted", "--out", f"{work}/run", *few]) == 0
