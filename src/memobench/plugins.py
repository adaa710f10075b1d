"""The registry of SPEC schemes, through which `load_policy` reaches packages that it may not import."""

from collections.abc import Callable, Iterable
from typing import Any

POLICY_SCHEMES: list[Callable[[], Iterable[Any]]] = []
"""Functions that each import and return some `core.policy_spec.Scheme` objects. They are called on demand."""
