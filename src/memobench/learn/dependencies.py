"""Says how to install what `memobench.learn` needs."""

from importlib.util import find_spec

from memobench.errors import UsageError, installing


def require_learn(what: str) -> None:
    for package in ("torch", "safetensors", "array_api_compat"):
        if find_spec(package) is None:
            raise UsageError(f"{what} needs {package}. {installing('learn')}")
