"""Reads `PATH[?module=py:module:name][?encoder=NAME]`, the SPEC of a folder that `train` made."""

import re
from dataclasses import dataclass
from pathlib import Path

from memobench.errors import UsageError

CONFIG, WEIGHTS, CHECKPOINT = "config.json", "model.safetensors", "checkpoint.safetensors"
PREFIX = "trained:"
"""The start of the name under which a run stores a trained policy."""
MODULE_OPTION, ENCODER_OPTION = "?module=", "?encoder="
_OF_LEROBOT = ("policy_preprocessor.json", "pretrained_model", "checkpoints/last/pretrained_model")


@dataclass(frozen=True)
class TrainedFolder:
    path: Path
    module: str | None
    """The user's own memory class. It is named in the SPEC, so that a folder alone can run no code."""
    encoder: str | None = None
    """Where the pretrained encoder is now, if not where it was in training."""


def _split(spec: str) -> tuple[str, dict[str, str]]:
    """Returns the path and the options. A second option may follow `&`, as in a URL."""
    name, *rest = re.split("[?&](module|encoder)=", spec)
    return name, dict(zip(rest[::2], rest[1::2], strict=True))


def parse_folder_spec(spec: str) -> TrainedFolder:
    name, options = _split(spec)
    return TrainedFolder(
        Path(name).expanduser(), options.get("module") or None, options.get("encoder") or None
    )


def is_trained_folder(spec: str) -> bool:
    """Returns False if the SPEC is not written like a folder. Raises `UsageError` for an unusable one."""
    name, options = _split(spec.strip())
    remedy = "Give a folder that `memobench train --out` made."
    try:
        path = Path(name).expanduser()
        if not name or not (path.exists() or "/" in name or any(options.values())):
            return False
        if any((path / inner).exists() for inner in _OF_LEROBOT):
            raise UsageError(f"{path} is from lerobot-train. Give it as lerobot:{name}.")
        if (path / CONFIG).is_file() and (path / WEIGHTS).is_file():
            (path / WEIGHTS).open("rb").close()
            return True
        if (path / CHECKPOINT).exists():
            raise UsageError(f"The training in {path} is not finished. Repeat the `memobench train` command.")
        if not path.is_dir():
            raise UsageError(f"There is no folder {path}. {remedy}")
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"The policy {name!r:.200} cannot be read ({error.args[-1]}). {remedy}") from error
    raise UsageError(f"{path} lacks {CONFIG} or {WEIGHTS}. {remedy}")
