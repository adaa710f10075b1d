"""Reads `PATH[?module=py:module:name]`, the SPEC of a folder that `train` made."""

from dataclasses import dataclass
from pathlib import Path

from memobench.errors import UsageError

CONFIG, WEIGHTS, CHECKPOINT = "config.json", "model.safetensors", "checkpoint.safetensors"
PREFIX = "trained:"
"""The start of the name under which a run stores a trained policy."""
MODULE_OPTION = "?module="
_OF_LEROBOT = ("policy_preprocessor.json", "pretrained_model", "checkpoints/last/pretrained_model")


@dataclass(frozen=True)
class TrainedFolder:
    path: Path
    module: str | None
    """The user's own memory class. It is named in the SPEC, so that a folder alone can run no code."""


def parse_folder_spec(spec: str) -> TrainedFolder:
    name, _, module = spec.partition(MODULE_OPTION)
    return TrainedFolder(Path(name).expanduser(), module or None)


def is_trained_folder(spec: str) -> bool:
    """Returns False if the SPEC is not written like a folder. Raises `UsageError` for an unusable one."""
    name, _, module = spec.strip().partition(MODULE_OPTION)
    remedy = "Give a folder that `memobench train --out` made."
    try:
        path = Path(name).expanduser()
        if not name or not (path.exists() or "/" in name or module):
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
