"""Loads `py:module:name`, a policy in the user's own Python code."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from memobench.core.policy import Observation, Policy
from memobench.core.policy_call import call_policy
from memobench.core.policy_spec import Scheme
from memobench.core.time_limit import LOADING
from memobench.errors import UsageError, unknown
from memobench.policies.policy_imports import import_from_folder

_FORMS = "a subclass of memobench.Policy, an instance of one, a factory, or a function of the observation"


class FunctionPolicy(Policy):
    """Wraps a function of the observation as a policy with no memory.

    With scripted hands the function returns an option's index.
    """

    def __init__(self, function: Callable[[Observation], Any]) -> None:
        self._function = function

    def act(self, observation: Observation) -> ArrayLike:
        return self._function(observation)  # type: ignore[no-any-return]

    def choose(self, observation: Observation) -> int:
        return self._function(observation)  # type: ignore[no-any-return]


class PythonScheme(Scheme):
    """The SPEC scheme `py:module:name`."""

    forms = ("py:module:name",)
    large_model = True

    def accepts(self, spec: str) -> bool:
        return spec[:3].lower() == "py:" and "://" not in spec

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        return import_policy(self.stored_name(spec))

    def stored_name(self, spec: str) -> str:
        return f"py:{spec[3:]}"


def import_policy(spec: str) -> Policy:
    """Returns the policy that a SPEC names. It may name a class, an instance, a factory or a function."""
    target = import_named_object(spec)
    if not isinstance(target, Policy) and _is_factory(target):
        target = run_loading_code(spec, target)
    if isinstance(target, Policy):
        return target
    if inspect.isclass(target):
        raise UsageError(f"{spec} needs arguments. Name a function of none that returns the policy.")
    if not _accepts_arguments(target, 1):
        raise UsageError(f"{spec} gives an object of type {type(target).__name__}. Name {_FORMS}.")
    return FunctionPolicy(target)


def import_named_object(spec: str) -> Any:
    """Imports the module of `py:module:name`, and returns the object with that name."""
    module, _, name = spec.partition(":")[2].rpartition(":")
    if not module.strip() or not name.strip():
        raise UsageError(f"The SPEC {spec!r} lacks a module or a name. Write it as py:my_module:MyPolicy.")
    return run_loading_code(spec, _find, module, name)


def run_loading_code(spec: str, function: Callable[..., Any], *arguments: object) -> Any:
    """Runs code that loads the policy. It sees no command-line arguments, wherever it is loaded."""
    before, sys.argv = sys.argv, sys.argv[:1]
    try:
        return call_policy(LOADING, function, *arguments, spec=spec)
    finally:
        sys.argv = before


def _find(module: str, name: str) -> Any:
    folder = Path.cwd()
    if module.endswith(".py") and Path(module).is_file():
        folder, module = Path(module).resolve().parent, Path(module).stem
    try:
        found = import_from_folder(module, folder)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UsageError(
            f"There is no module {module!r} in {folder} or on the Python path. "
            "Run the command in its folder, or give its file, as in py:path/to/my_module.py:MyPolicy."
        ) from error
    own_file, loaded = folder / f"{module}.py", getattr(found, "__file__", None)
    if own_file.is_file() and not (loaded and own_file.samefile(loaded)):
        raise UsageError(f"{own_file} has the name of another module, which is already loaded. Rename it.")
    try:
        return functools.reduce(getattr, name.split("."), found)
    except AttributeError as error:
        names = [key for key, value in vars(found).items() if callable(value) or isinstance(value, Policy)]
        raise unknown(f"name in {module}", name, [key for key in names if key[0] != "_"]) from error


def _is_factory(target: Any) -> bool:
    """Returns whether `target` is to be called with no arguments to make the policy.

    A callable that takes only `*args`, such as a torch module, counts as a function of the observation
    instead.
    """
    if not _accepts_arguments(target, 0):
        return False
    kinds = {parameter.kind for parameter in inspect.signature(target).parameters.values()}
    return inspect.isclass(target) or inspect.Parameter.VAR_POSITIONAL not in kinds


def _accepts_arguments(target: Any, count: int) -> bool:
    try:
        inspect.signature(target).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True
