"""What `train` keeps in its folder: a config and weights once it is finished, and a checkpoint until then."""

import hashlib
from pathlib import Path
from typing import Annotated

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from memobench.core.settings import Settings
from memobench.errors import UsageError
from memobench.files import DamagedFile, encode_stored, read_stored, write_atomic
from memobench.learn.policy_spec import CHECKPOINT, CONFIG, WEIGHTS
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_curves import CurvePoint

POLICY_FORMAT = 1
_KEY = "memobench"

Tensors = dict[str, Tensor]


class TrainingData(msgspec.Struct, frozen=True):
    """The demonstrations that a policy learned from."""

    tasks: dict[str, int]
    """The version of each."""
    episodes: int
    settings: Settings


class PolicyConfig(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = POLICY_FORMAT
    recipe: TrainConfig
    source: TrainingData
    words: Annotated[tuple[str, ...], msgspec.Meta(max_length=100_000)]
    """Those with an embedding of their own, in its order."""
    steps: int
    seconds: float
    """Spent on those steps."""
    versions: dict[str, str]
    curve: tuple[CurvePoint, ...]


def write_policy(folder: Path, config: PolicyConfig, weights: Tensors) -> None:
    """The config goes last, so a folder that has one is whole."""
    write_atomic(folder / WEIGHTS, _serialise(weights, _config_digest(config)))
    write_atomic(folder / CONFIG, encode_stored(config))
    (folder / CHECKPOINT).unlink(missing_ok=True)


def read_config(folder: Path) -> PolicyConfig:
    try:
        return read_stored(folder / CONFIG, PolicyConfig, POLICY_FORMAT)
    except DamagedFile as error:
        raise UsageError(
            f"{folder / CONFIG} is damaged, or `memobench train` did not make it ({error}). "
            "Restore it, or train into a new folder."
        ) from error


def read_weights(folder: Path, config: PolicyConfig) -> Tensors:
    remedy = "Restore it, or train into a new folder."
    weights, seal = _read_tensors(folder / WEIGHTS, remedy)
    if seal != _config_digest(config):
        raise UsageError(f"{folder / CONFIG} is not the one that was saved with {WEIGHTS}. {remedy}")
    return weights


def write_checkpoint(folder: Path, config: PolicyConfig, tensors: Tensors) -> None:
    write_atomic(folder / CHECKPOINT, _serialise(tensors, msgspec.json.encode(config).decode()))


def read_checkpoint(folder: Path) -> tuple[PolicyConfig, Tensors]:
    remedy = "Delete it to train anew."
    tensors, text = _read_tensors(folder / CHECKPOINT, remedy)
    try:
        return msgspec.json.decode(text, type=PolicyConfig), tensors
    except (msgspec.DecodeError, RecursionError, UsageError) as error:
        raise UsageError(f"{folder / CHECKPOINT} is damaged ({error}). {remedy}") from error


def _config_digest(config: PolicyConfig) -> str:
    """A digest of what gives the weights their meaning."""
    recipe = config.recipe
    meaning = [
        recipe.module,
        recipe.head,
        recipe.senses.observe,
        recipe.senses.every,
        recipe.senses.resolution,
    ]
    return hashlib.sha256(msgspec.json.encode([*meaning, recipe.width, config.words])).hexdigest()


def _serialise(tensors: Tensors, note: str) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, {_KEY: note})


def _read_tensors(path: Path, remedy: str) -> tuple[Tensors, str]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            names, note = file.keys(), (file.metadata() or {}).get(_KEY, "")
            return {name: file.get_tensor(name).clone() for name in names}, note
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"{path} is damaged ({error}). {remedy}") from error
