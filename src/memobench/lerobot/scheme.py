"""`lerobot:PATH[?option=value&...]`, the SPEC of a checkpoint that `lerobot-train` saved."""

import functools
import hashlib
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from memobench.core.policy import Policy
from memobench.core.policy_spec import Scheme
from memobench.errors import UsageError
from memobench.lerobot.checkpoint import LerobotCheckpoint, parse_checkpoint
from memobench.policies.spec_options import query_string

PREFIX = "lerobot:"
_INSTALL = "With Python 3.12 or later, run: pip install 'lerobot>=0.7,<0.8'"


class LerobotScheme(Scheme):
    """The checkpoint's files and the options identify the policy. Its path and its device do not."""

    forms = (f"{PREFIX}PATH",)
    large_model = True
    names_weights = True

    def accepts(self, spec: str) -> bool:
        return spec.lower().startswith(PREFIX)

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        checkpoint = parse_checkpoint(spec[len(PREFIX) :])
        _require_lerobot()
        from memobench.lerobot.policy import LerobotPolicy

        return LerobotPolicy(checkpoint)

    def stored_name(self, spec: str) -> str:
        """Returns `lerobot:NAME@DIGEST`, and the options that can change an action."""
        checkpoint = parse_checkpoint(spec[len(PREFIX) :])
        query = query_string(checkpoint.options, without=("device",))
        return f"{PREFIX}{checkpoint.name}@{_digest(checkpoint)}{query}"

    def identity(self, stored_name: str) -> str | None:
        return f"{PREFIX}@{stored_name.rpartition('@')[2]}" if self.accepts(stored_name) else None


def _require_lerobot() -> None:
    try:
        installed = version("lerobot")
    except PackageNotFoundError:
        raise UsageError(f"{PREFIX}PATH needs LeRobot in memobench's environment. {_INSTALL}") from None
    if tuple(map(int, installed.split(".")[:2])) < (0, 7):
        raise UsageError(f"{PREFIX}PATH needs LeRobot 0.7, and this is {installed}. {_INSTALL}")


def _digest(checkpoint: LerobotCheckpoint) -> str:
    """Digests the weights, the configuration and both processors with their statistics."""
    try:
        digests = [_file_digest(path, path.stat().st_mtime_ns) for path in checkpoint.files]
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be read ({error.strerror}). Copy it again.") from error
    return hashlib.sha256(b"".join(digests)).hexdigest()[:12]


@functools.cache
def _file_digest(path: Path, modified: int) -> bytes:
    """The time of modification is part of the cache's key, since weights can be many gigabytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
