"""A frozen image model that turns each frame into a grid of feature vectors."""

import hashlib
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from memobench.core.policy import Image
from memobench.errors import UsageError, option
from memobench.learn.image_models import ImageModel, explain_model_errors, load_image_model
from memobench.learn.train_config import ENCODER_SIZES, MAX_CELLS, EncoderConfig

_FINE_ENOUGH = 14
"""The default layer is the last with this many cells along a side. An object is about one cell wide."""
_LARGEST = float(np.finfo(np.float16).max)

_load = lru_cache(1)(load_image_model)


class PretrainedEncoder:
    """Runs a model as far as one layer.

    Args:
        config: What `describe_encoder` returned. A model with other weights is refused.
        device: Where the model runs.
    """

    def __init__(self, config: EncoderConfig, device: str = "cpu") -> None:
        self.config, self._model = config, _load(config.name, config.size, device)
        if self._model.digest != config.digest or config.layer not in self._model.layers:
            raise UsageError(
                f"{config.name!r} is not the encoder that the policy was trained with: the digest of its "
                f"weights and normalisation is {self._model.digest[:12]}, against {config.digest[:12]}."
            )

    @property
    def cache_key(self) -> str:
        """Identifies the features. A GPU rounds them differently, so the kind of device is a part of it."""
        identity = (*self.config.identity, self._model.colour_map.device.type)
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    def encode(self, image: Image) -> NDArray[np.float16]:
        """Returns the features, [cells, cells, channels], of one image, [size, size, 3].

        Images go through the model one at a time, so that their features do not depend on a batch.
        """
        (features,) = _feature_maps(self._model, image, [self.config.layer])
        if not features.isfinite().all():
            raise UsageError(f"The encoder {self.config.name!r} gives NaN or infinity. Use another.")
        cells = functional.adaptive_avg_pool2d(features, self.config.cells)[0].permute(1, 2, 0)
        return cells.clamp(-_LARGEST, _LARGEST).half().contiguous().cpu().numpy()


def describe_encoder(name: str, layer: int | None, size: int | None) -> EncoderConfig:
    """Loads a model by Hub name or folder, checks it, and fills in its defaults."""
    if size is not None and size not in ENCODER_SIZES:
        least, most = ENCODER_SIZES[0], ENCODER_SIZES[-1]
        raise UsageError(f"{option('encoder_size')} is {size}. Give a number from {least} to {most}.")
    model = _load(name := full_name(name), size, "cpu")
    with explain_model_errors(name):
        grey = np.full((model.size, model.size, 3), 128, np.uint8)
        maps = dict(zip(model.layers, _feature_maps(model, grey, list(model.layers)), strict=True))
        _check_layout(name, model, grey)
    sides = {number: features.shape[-1] for number, features in maps.items()}
    if layer is None:
        layer = max(n for n in sides if sides[n] >= min(_FINE_ENOUGH, max(sides.values())))
    if layer not in maps:
        raise UsageError(
            f"{option('encoder_layer')} is {layer}, and {name!r} has layers {min(maps)} to {max(maps)}. "
            "Give one of those."
        )
    if sides[layer] < 2:
        remedy = f"Give an earlier {option('encoder_layer')} or a larger {option('encoder_size')}."
        raise UsageError(f"Layer {layer} of {name!r} has one cell, which says nothing of places. {remedy}")
    cells, channels = min(sides[layer], MAX_CELLS), maps[layer].shape[1]
    return EncoderConfig(name, model.digest, layer, model.size, cells, channels)


def full_name(name: str) -> str:
    """Makes a folder's path absolute, so that a policy finds its encoder from any working folder."""
    with suppress(OSError, RuntimeError, ValueError):  # Loading reports a name that cannot be a path.
        if (name := name.strip()) and (path := Path(name).expanduser()).is_dir():
            return str(path.resolve())
    return name


class _LastLayerReached(Exception):
    """Ends a pass through a model, whose later layers are not needed."""


def _feature_maps(model: ImageModel, image: Image, layers: list[int]) -> list[Tensor]:
    """Returns the outputs of some layers, each [1, channels, side, side], for one image."""
    outputs: dict[int, Tensor] = {}

    def keep(number: int) -> Callable[[nn.Module, Any, Any], None]:
        def hook(_module: nn.Module, _inputs: Any, output: Any) -> None:
            outputs[number] = _as_map(output if isinstance(output, Tensor) else output[0])
            if len(outputs) == len(layers):
                raise _LastLayerReached

        return hook

    colours = torch.tensor(image, device=model.colour_map.device) / 255
    pixels = (colours @ model.colour_map[:3] + model.colour_map[3])[None].permute(0, 3, 1, 2)
    with ExitStack() as hooks, torch.inference_mode(), suppress(_LastLayerReached):
        for number in layers:
            hooks.enter_context(model.layers[number].register_forward_hook(keep(number)))
        model.run(pixels)
    return [outputs[number] for number in layers]


def _as_map(output: Tensor) -> Tensor:
    """Puts the channels first. Of a transformer's tokens, the class and register tokens are dropped."""
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        return output[:, -(side**2) :].reshape(len(output), side, side, -1).permute(0, 3, 1, 2)
    return output.permute(0, 3, 1, 2) if output.shape[1] == output.shape[2] != output.shape[3] else output


def _check_layout(name: str, model: ImageModel, grey: Image) -> None:
    """Refuses a model whose tokens are not the image's patches in reading order, such as one that masks some.

    Marking each corner of the image in turn must change the first layer most in that corner.
    """
    first, third = [min(model.layers)], len(grey) // 3
    (before,) = _feature_maps(model, grey, first)
    corners = slice(third), slice(-third, None)
    for number, corner in enumerate((rows, columns) for rows in corners for columns in corners):
        marked = grey.copy()
        marked[corner] = 255, 0, 0
        change = (_feature_maps(model, marked, first)[0] - before).abs().mean(1)
        if functional.adaptive_avg_pool2d(change, 3)[:, ::2, ::2].argmax() != number:
            raise UsageError(
                f"The features of {name!r} are not laid out like its image. Use another encoder."
            )
