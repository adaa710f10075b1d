"""Says how to install what `memobench.learn` needs."""

from importlib.util import find_spec

from memobench.errors import UsageError, install_hint


def require_learn(what: str) -> None:
    for package in ("torch", "safetensors", "array_api_compat"):
        if find_spec(package) is None:
            raise UsageError(f"{what} needs {package}. {install_hint('learn')}")
