"""Finds the files of a LeRobot checkpoint, and reads the options that follow its path in a SPEC."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from memobench.core.policy import ActionMode
from memobench.errors import UsageError
from memobench.policies.clients.base import Profile
from memobench.policies.spec_options import parse_query

_MODEL = "pretrained_model"
_WEIGHTS = "model*.safetensors"
_CONFIGS = ("config.json", "policy_preprocessor.json", "policy_postprocessor.json")
_REMEDY = "Give the --output_dir of lerobot-train, or one of the checkpoints in it."


class LerobotOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    profile: Profile = "upright"
    actions: ActionMode = "delta"
    history: Annotated[int, msgspec.Meta(ge=0, le=1)] | None = None
    """1 to show the model every step, and 0 for queries only. By default its configuration decides."""
    device: Annotated[str, msgspec.Meta(pattern=r"^(cpu|mps|xpu|cuda)(:\d+)?$")] | None = None
    """By default the best that this machine has."""


@dataclass(frozen=True)
class LerobotCheckpoint:
    folder: Path
    """The folder that holds `config.json`."""
    options: LerobotOptions

    @property
    def name(self) -> str:
        """The folder's name or, within a training run, that of the run and the step."""
        match self.folder.parts:
            case [*_, run, "checkpoints", step, last] if last == _MODEL:
                return f"{run}-{step}"
        return self.folder.parent.name if self.folder.name == _MODEL else self.folder.name

    @property
    def weights(self) -> list[Path]:
        """One file, or the shards of a large model."""
        return sorted(self.folder.glob(_WEIGHTS))

    @property
    def files(self) -> list[Path]:
        """Every file that decides what the policy does."""
        statistics = sorted(self.folder.glob("policy_*.safetensors"))
        return [*(self.folder / name for name in _CONFIGS), *statistics, *self.weights]


def parse_checkpoint(text: str) -> LerobotCheckpoint:
    """Parses `PATH[?option=value&...]`. Of a training run's folder, the last checkpoint is taken."""
    name, _, query = text.partition("?")
    options = parse_query("lerobot:", query, LerobotOptions)
    if not name.strip():
        raise UsageError(f"There is no path after lerobot:. {_REMEDY}")
    try:
        checkpoint = LerobotCheckpoint(_model_folder(Path(name.strip()).expanduser()), options)
        _check_files(checkpoint)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"{name!r:.200} cannot be read ({error.args[-1]}). {_REMEDY}") from error
    return checkpoint


def _model_folder(path: Path) -> Path:
    if not path.is_dir():
        raise UsageError(
            f"There is no folder {path}. {_REMEDY} For one on the Hub, first run: "
            "hf download NAME --local-dir FOLDER"
        )
    inner = (path / "checkpoints" / "last" / _MODEL, path / _MODEL)
    return next((folder for folder in inner if folder.is_dir()), path).resolve()


def _check_files(checkpoint: LerobotCheckpoint) -> None:
    folder = checkpoint.folder
    if (folder / "adapter_config.json").exists():
        raise UsageError(
            f"{folder} holds a PEFT adapter, whose base weights cannot be checked. Merge it into them with "
            "PEFT's merge_and_unload, and save the result beside the same processors."
        )
    missing = [name for name in _CONFIGS if not (folder / name).is_file()]
    if missing := missing + ["model.safetensors"] * (not checkpoint.weights):
        raise UsageError(f"{folder} lacks {', '.join(missing)}. {_REMEDY}")
