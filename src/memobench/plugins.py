"""The registries through which `load_policy` and `Run` reach packages that they may not import."""

from collections.abc import Callable, Iterable
from typing import Any

POLICY_SCHEMES: list[Callable[[], Iterable[Any]]] = []
"""Functions that each import and return some `core.policy_spec.Scheme` objects. They are called on demand."""
FRAME_READERS: list[Callable[..., Any]] = []
"""Holds one function, which imports `envs.sent_frames.StoredFrames` and passes its arguments to that."""
