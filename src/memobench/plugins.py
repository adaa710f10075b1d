"""Registries that a higher tier fills for a lower one, which may not import it."""

from collections.abc import Callable, Iterable
from typing import Any

POLICY_SCHEMES: list[Callable[[], Iterable[Any]]] = []
"""Functions that each import and return some `core.policy_spec.Scheme` objects. They are called on demand."""
