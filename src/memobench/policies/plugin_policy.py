"""Loads `NAME:...` or `NAME://...`, a kind of SPEC that another package adds through an entry point.

A plugin is imported only to load a SPEC of its own name, so one that is broken affects no other.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from memobench.core.policy import Policy
from memobench.core.policy_spec import Scheme
from memobench.errors import UsageError
from memobench.policies.python_policy import run_loading_code
from memobench.policies.server_spec import without_secrets

GROUP = "memobench.policies"

_PASSWORD = re.compile(r"://[^/?@]*:[^/?@]*@")


class PluginScheme(Scheme):
    """Each entry point of `GROUP` names a function that takes the whole SPEC and returns a `Policy`.

    Args:
        built_in: The other schemes. A plugin that has one of their names is never used.
    """

    large_model = True

    def __init__(self, built_in: Iterable[Scheme]) -> None:
        self._reserved = {"trained", *(_name(form) for scheme in built_in for form in scheme.forms)}

    @property
    def forms(self) -> Sequence[str]:  # type: ignore[override]
        return [f"{name}:..." for name in sorted(_installed().keys() - self._reserved)]

    def accepts(self, spec: str) -> bool:
        return ":" in spec and _name(spec) not in self._reserved and _name(spec) in _installed()

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        entry, *others = _installed()[_name(spec)]
        if others:
            packages = " and ".join(sorted(map(_package, (entry, *others))))
            raise UsageError(f"The packages {packages} each add {_name(spec)}: as a SPEC. Keep only one.")
        what = f"{spec} with the package {_package(entry)}"
        policy = run_loading_code(what, lambda: entry.load()(spec))
        if not isinstance(policy, Policy):
            raise UsageError(
                f"Loading {what} gave an object of type {type(policy).__name__}. "
                f"Its entry point {entry.value} must return a memobench.Policy."
            )
        return policy

    def stored_name(self, spec: str) -> str:
        """Returns `py:NAME(REST)`. A run tells its model as it does that of any policy in Python."""
        query = "?" + spec.partition("?")[2].rstrip("?&")
        if _PASSWORD.search(spec) or without_secrets(query) != query.rstrip("?"):
            raise UsageError(
                f"The {_name(spec)}: SPEC has a secret in it, which the run would store. "
                "Give that to the plugin in an environment variable."
            )
        rest = spec.partition(":")[2].removeprefix("//").replace("://", ":")
        return f"py:{_name(spec)}({rest})"


def _name(spec: str) -> str:
    return spec.partition(":")[0].lower()


def _package(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


@cache
def _installed() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        found.setdefault(entry.name.lower(), []).append(entry)
    return found
