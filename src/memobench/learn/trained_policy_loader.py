"""The SPEC scheme of a folder that `train` made. Only loading the policy needs torch."""

import hashlib
from contextlib import suppress

import msgspec

from memobench.core.policy import Policy
from memobench.core.policy_spec import Scheme
from memobench.files import MAX_JSON_BYTES, DamagedFile, read_bytes
from memobench.learn.dependencies import require_learn
from memobench.learn.trained_policy_spec import CONFIG, PREFIX, WEIGHTS, is_trained_folder, parse_folder_spec


class _Source(msgspec.Struct):
    tasks: dict[str, int]


class _Config(msgspec.Struct):
    """The part of `PolicyConfig` that names the tasks. That class cannot be imported without torch."""

    source: _Source


class TrainedScheme(Scheme):
    """Loads a folder from `train`. A folder with the name of a built-in agent is given as `./NAME`."""

    forms = ("a folder made by train",)
    names_weights = True

    def accepts(self, spec: str) -> bool:
        return "://" not in spec and is_trained_folder(spec)

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        require_learn("A trained policy")
        from memobench.learn.policy import load_trained

        return load_trained(parse_folder_spec(spec))

    def stored_name(self, spec: str) -> str:
        """Returns `trained:NAME@DIGEST`, from the folder's name and a SHA-256 digest of its weights."""
        path = parse_folder_spec(spec).path
        with (path / WEIGHTS).open("rb") as file:
            return f"{PREFIX}{path.resolve().name}@{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"

    def trained_on(self, spec: str) -> dict[str, int]:
        with suppress(DamagedFile, msgspec.DecodeError, RecursionError):  # Loading the policy reports these.
            text = read_bytes(parse_folder_spec(spec).path / CONFIG, MAX_JSON_BYTES)
            return msgspec.json.decode(text, type=_Config).source.tasks
        return {}

    def identity(self, stored_name: str) -> str | None:
        return f"{PREFIX}@{stored_name.rpartition('@')[2]}" if stored_name.startswith(PREFIX) else None
