"""Loads a LeRobot checkpoint, and refuses one that would not play as it was trained."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.processor import bind_relative_anchor
from lerobot.utils.device_utils import auto_select_torch_device, is_torch_device_available
from lerobot.utils.import_utils import register_third_party_plugins
from safetensors import safe_open

from memobench.errors import UsageError
from memobench.lerobot.checkpoint import LerobotCheckpoint


class LoadedCheckpoint(NamedTuple):
    model: Any
    preprocessor: Any
    postprocessor: Any


def load_checkpoint(checkpoint: LerobotCheckpoint) -> LoadedCheckpoint:
    """Returns the model on its device, with the processors that were saved beside it."""
    folder, device = checkpoint.folder, checkpoint.options.device or auto_select_torch_device().type
    if not is_torch_device_available(device):
        raise UsageError(f"This machine has no device {device}. Leave out device={device}.")
    register_third_party_plugins()
    try:
        stored = _first_rows(checkpoint.weights)
        config = PreTrainedConfig.from_pretrained(folder, cli_overrides=[f"--device={device}"])
        model = get_policy_class(config.type).from_pretrained(folder, config=config).to(device).eval()
        preprocessor, postprocessor = make_pre_post_processors(
            config, str(folder), preprocessor_overrides={"device_processor": {"device": device}}
        )
    except Exception as error:  # LeRobot, draccus and safetensors each raise errors of their own.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise UsageError(
            f"LeRobot cannot load {folder} ({cause:.600}). Check that the checkpoint was copied whole, and "
            "that this is the LeRobot which trained it, with the extra that its policy needs."
        ) from error
    if unloaded := _unloaded(model, stored):
        raise UsageError(
            f"{len(unloaded)} of the model's tensors, such as {unloaded[0]}, were not loaded from {folder}, "
            "so it would play with untrained weights. Check that its config.json belongs to its weights, and "
            "that this is the LeRobot which trained it."
        )
    bind_relative_anchor(model, preprocessor)
    return LoadedCheckpoint(model, preprocessor, postprocessor)


def _first_rows(files: list[Path]) -> dict[tuple[int, ...], list[torch.Tensor]]:
    """Returns the first row of each stored tensor, or all of a vector, by the shape of the whole."""
    rows = defaultdict(list)
    for path in files:
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118 (it is not a mapping)
                stored = file.get_slice(name)
                shape = tuple(stored.get_shape())
                rows[shape].append(stored[:1].clone() if len(shape) > 1 else file.get_tensor(name))
    return rows


def _unloaded(model: torch.nn.Module, stored: dict[tuple[int, ...], list[torch.Tensor]]) -> list[str]:
    """Returns the names of the model's tensors that equal no stored one.

    LeRobot only logs a missing tensor, and its π0 models keep their initial weights after any failure to
    load. Values are compared in place of names, since loaders rename tensors and tied ones are stored once.
    """
    unloaded = []
    for name, tensor in model.state_dict().items():
        row = (tensor[:1] if tensor.ndim > 1 else tensor).cpu()
        candidates = (one.to(row.dtype) for one in stored.get(tuple(tensor.shape), ()))
        if tensor.is_floating_point() and not any(torch.equal(one, row) for one in candidates):
            unloaded.append(name)
    return unloaded
