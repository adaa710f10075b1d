"""Reads and writes a training's folder: a config and weights once it is finished, a checkpoint until then."""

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
from memobench.learn.train_config import TrainConfig
from memobench.learn.trained_policy_spec import CHECKPOINT, CONFIG, WEIGHTS
from memobench.learn.training_curves import CurvePoint

POLICY_FORMAT = 1
_METADATA_KEY = "memobench"

Tensors = dict[str, Tensor]


class TrainingData(msgspec.Struct, frozen=True):
    """The demonstrations that a policy learned from."""

    tasks: dict[str, int]
    """The version of each task, by name."""
    episodes: int
    settings: Settings


class PolicyConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of config.json."""

    format_version: int = POLICY_FORMAT
    training: TrainConfig = msgspec.field(name="recipe")
    data: TrainingData = msgspec.field(name="source")
    words: Annotated[tuple[str, ...], msgspec.Meta(max_length=100_000)]
    """The words that have an embedding of their own, in the order of the embedding table."""
    steps: int
    seconds: float
    """The time that those steps took."""
    versions: dict[str, str]
    curve: tuple[CurvePoint, ...]
    renderer: str | None = None
    """What drew the frames, or decided which objects were visible. None in an older training."""


def write_policy(folder: Path, config: PolicyConfig, weights: Tensors) -> None:
    """Writes the finished policy. The config is written last, so a folder that has one is complete."""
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
    weights, digest = _read_tensors(folder / WEIGHTS, remedy)
    if digest != _config_digest(config):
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
    """Hashes the settings that the weights depend on. It is stored with them, to detect a wrong config."""
    training, inputs = config.training, config.training.inputs
    fields = [training.module, training.head, inputs.observe, inputs.every, inputs.resolution, training.width]
    encoder = training.encoder.identity if training.encoder else ()
    architecture = [training.architecture] * (training.architecture > 1)
    return hashlib.sha256(msgspec.json.encode([*fields, config.words, *encoder, *architecture])).hexdigest()


def _serialise(tensors: Tensors, metadata: str) -> bytes:
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(plain, {_METADATA_KEY: metadata})


def _read_tensors(path: Path, remedy: str) -> tuple[Tensors, str]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            names, metadata = file.keys(), (file.metadata() or {}).get(_METADATA_KEY, "")
            return {name: file.get_tensor(name).clone() for name in names}, metadata
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"{path} is damaged ({error}). {remedy}") from error
