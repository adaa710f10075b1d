"""Checks that the optional packages for training are installed."""

from importlib.util import find_spec

from memobench.errors import UsageError, install_hint


def require_learn(what: str) -> None:
    """Raises a `UsageError` if a package is missing. `what` names the feature, such as "Training"."""
    for package in ("torch", "safetensors", "array_api_compat"):
        if find_spec(package) is None:
            raise UsageError(f"{what} needs {package}. {install_hint('learn')}")
