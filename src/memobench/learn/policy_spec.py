"""A folder that `train` made, as a SPEC. Only loading it needs torch."""

import hashlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path

from memobench.core.policy import Policy
from memobench.errors import UsageError

CONFIG, WEIGHTS, CHECKPOINT = "config.json", "model.safetensors", "checkpoint.safetensors"
PREFIX = "trained:"
"""Of the name under which a run stores such a policy."""
MODULE_OPTION = "?module="


@dataclass(frozen=True)
class TrainedFolder:
    path: Path
    module: str | None
    """The user's own memory class. It is named in the SPEC, so that a folder alone can run no code."""

    @property
    def name(self) -> str:
        """The folder's own name and a digest of its weights, which is all that identifies it."""
        with (self.path / WEIGHTS).open("rb") as file:
            return (
                f"{PREFIX}{self.path.resolve().name}@{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
            )

    def load(self) -> Policy:
        """By name, since `learn` is built on this package."""
        policy: Policy = pkgutil.resolve_name("memobench.learn.loading:load_trained")(self)
        return policy


def trained_folder(spec: str) -> TrainedFolder | None:
    """None if the SPEC is neither a folder nor written like one."""
    name, _, module = spec.strip().partition(MODULE_OPTION)
    remedy = "Give a folder that `memobench train --out` made."
    try:
        path = Path(name).expanduser()
        if not name or not (path.exists() or "/" in name or module):
            return None
        if (path / CONFIG).is_file() and (path / WEIGHTS).is_file():
            (path / WEIGHTS).open("rb").close()
            return TrainedFolder(path, module or None)
        if (path / CHECKPOINT).exists():
            raise UsageError(f"The training in {path} is not finished. Repeat the `memobench train` command.")
        if not path.is_dir():
            raise UsageError(f"There is no folder {path}. {remedy}")
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"The policy {name!r:.200} cannot be read ({error.args[-1]}). {remedy}") from error
    raise UsageError(f"{path} lacks {CONFIG} or {WEIGHTS}. {remedy}")
