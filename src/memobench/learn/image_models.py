"""Loads an image model of timm or transformers from JSON and safetensors. No code in its folder is run."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from memobench.errors import UsageError, install_hint, option
from memobench.files import MAX_JSON_BYTES, decode_text, read_bytes

_CONFIG, _PROCESSOR = "config.json", "preprocessor_config.json"
_WEIGHTS = "model.safetensors", "model-*-of-*.safetensors"


@dataclass(frozen=True)
class ImageModel:
    run: Callable[[Tensor], object]
    """Runs the model on normalised images, [B, 3, size, size]."""
    layers: dict[int, nn.Module]
    """Its stages or blocks, by the number that its library gives their outputs."""
    size: int
    """The side of its input in pixels."""
    colour_map: Tensor
    """Its normalisation, [4, 3]: an RGB colour from 0 to 1, followed by a 1, is multiplied by this."""
    digest: str
    """A SHA-256 digest of its weight files and its normalisation."""


def load_image_model(name: str, size: int | None, device: str) -> ImageModel:
    """Loads a model by Hub name or folder, for images of `size` pixels, which is by default its own."""
    with explain_model_errors(name), torch.random.fork_rng(devices=[]):  # Loading must not use up seeds.
        folder = _folder(name)
        files = next(filter(None, (sorted(folder.glob(pattern)) for pattern in _WEIGHTS)), None)
        if not files or not (folder / _CONFIG).is_file():
            raise UsageError(
                f"The encoder {name!r} lacks {_CONFIG} or {_WEIGHTS[0]}. Give a model that has both. Weights "
                "in other formats are not read, because loading them can run code."
            )
        config = _config(folder)
        weights = {key: value for file in files for key, value in safetensors.torch.load_file(file).items()}
        parts = (
            _from_timm(name, config, weights, size)
            if _is_timm(config)
            else _from_transformers(name, folder, weights, size)
        )
        network, arguments, layers, size, colour_map = parts
        network.float().eval().requires_grad_(False).to(device)
        for module in network.modules():
            if isinstance(module, nn.Conv2d):  # On a CPU this layout is much faster.
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        digest = hashlib.sha256(str(colour_map.mul(1000).round().int().tolist()).encode())
        for path in files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return ImageModel(partial(network, **arguments), layers, size, colour_map.to(device), digest.hexdigest())


@contextmanager
def explain_model_errors(name: str) -> Iterator[None]:
    """Turns any failure into a `UsageError`. The Hub's client and the libraries share no base class."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:300].rstrip(". ")
        if isinstance(error, ImportError):
            extra = "timm" if error.name in ("timm", "torchvision") else "learn"
            raise UsageError(
                f"The encoder {name!r} needs a package: {cause}. {install_hint(extra)}"
            ) from error
        raise UsageError(
            f"The encoder {name!r} cannot be used: {cause}. Give an image model of timm or transformers that "
            "needs no code of its own: a folder, or a name on the Hugging Face Hub, such as "
            "microsoft/resnet-18. The Hub must be reachable the first time."
        ) from error


def _folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    if not name:
        raise UsageError(
            f"{option('encoder')} is empty. Give a name on the Hub or a folder, or leave it out."
        )
    if (path := Path(name)).is_dir():
        return path
    if path.is_absolute() or path.exists() or name.startswith("."):
        raise UsageError(f"There is no folder {name}. Give the encoder's folder, or its name on the Hub.")
    download = partial(snapshot_download, name, allow_patterns=[_CONFIG, _PROCESSOR, *_WEIGHTS])
    with suppress(OSError):  # A whole copy is used as it is, so that the workers of a run need no network.
        folder = Path(download(local_files_only=True))
        if all((folder / file).is_file() for file in (_CONFIG, _WEIGHTS[0])) and (
            (folder / _PROCESSOR).is_file() or _is_timm(_config(folder))
        ):
            return folder
    return Path(download())


def _config(folder: Path) -> dict[str, Any]:
    return dict(json.loads(decode_text(read_bytes(folder / _CONFIG, MAX_JSON_BYTES))))


def _is_timm(config: dict[str, Any]) -> bool:
    return "pretrained_cfg" in config


_Parts = tuple[nn.Module, dict[str, bool], dict[int, nn.Module], int, Tensor]
"""The network, the keyword arguments of its call, and its `layers`, `size` and `colour_map`."""


def _from_timm(name: str, config: dict[str, Any], weights: dict[str, Tensor], size: int | None) -> _Parts:
    import timm

    inputs, arguments = config["pretrained_cfg"], config.get("model_args", {})
    # `timm.create_model` would also follow a path or an address in the config. The architecture alone cannot.
    if named := [key for key in arguments if key.startswith(("pretrained", "checkpoint"))]:
        raise UsageError(
            f"The config of the encoder {name!r} names other weights. Take {named[0]} out of it."
        )
    classes = config.get("num_classes", inputs.get("num_classes"))
    build = timm.models.model_entrypoint(config["architecture"])
    network = build(pretrained=False, pretrained_cfg=inputs, **({"num_classes": classes} | arguments))
    _check_complete(name, network.load_state_dict(weights, strict=False).missing_keys)
    own = inputs["input_size"][-1]
    if size not in (None, own) and inputs.get("fixed_input_size"):
        if not hasattr(network, "set_input_size"):
            raise UsageError(
                f"{name!r} takes only images of {own} pixels. Leave out {option('encoder_size')}."
            )
        network.set_input_size(img_size=(size, size))
    layers = {n: network.get_submodule(info["module"]) for n, info in enumerate(network.feature_info)}
    mean, std = torch.tensor(inputs["mean"]), torch.tensor(inputs["std"])
    return network, {}, layers, size or own, torch.cat([torch.eye(3), -mean[None]]) / std


def _from_transformers(name: str, folder: Path, weights: dict[str, Tensor], size: int | None) -> _Parts:
    import transformers

    if not (folder / _PROCESSOR).is_file():
        raise UsageError(
            f"The encoder {name!r} lacks {_PROCESSOR}, which says how its images are normalised. Give an "
            "image model, and save its image processor in the same folder."
        )
    with _quiet(transformers.logging):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        # These would load a second model, from files that are not checked here.
        if config.model_type == "timm_backbone" or hasattr(config, "backbone_config"):
            raise UsageError(f"{name!r} is built on another image model. Give that model as the encoder.")
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        whole, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
        )
    network = getattr(whole, "vision_model", whole)
    _check_complete(
        name, [key for key in report["missing_keys"] if network is whole or "vision_model" in key]
    )
    lists = [module for module in network.modules() if isinstance(module, nn.ModuleList)]
    layers = max(lists, key=lambda module: sum(weight.numel() for weight in module.parameters()))
    sides = dict(processor.crop_size if getattr(processor, "do_center_crop", None) else processor.size)
    own = sides.get("height") or sides["shortest_edge"]
    adapts = (
        size not in (None, own)
        and "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
    )
    arguments = {"interpolate_pos_encoding": True} if adapts else {}
    return network, arguments, dict(enumerate(layers, 1)), size or own, _colour_map(processor)


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Keeps transformers from listing unused weights, and from drawing a progress bar in every worker."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _colour_map(processor: Any) -> Tensor:
    """Reads a processor's scaling and order of channels from what it makes of red, green, blue and black."""
    images = [np.full((8, 8, 3), 255 * colour, np.uint8) for colour in np.eye(4, 3)]
    values = processor(images, return_tensors="pt")["pixel_values"]
    colours: Tensor = values[:, :, values.shape[2] // 2, values.shape[3] // 2].float()
    return torch.cat([colours[:3] - colours[3], colours[3:]])


def _check_complete(name: str, missing: list[str]) -> None:
    """Both libraries would leave a missing weight random. A pooler comes after every layer that is read."""
    if missing := sorted(key for key in missing if not key.startswith("pooler.")):
        raise UsageError(
            f"The encoder {name!r} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Save the whole model, or use another."
        )
