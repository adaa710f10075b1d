"""Find out where a robot policy's memory fails.

The public names are those in `__all__`, and in `kit.__all__` for writing tasks. Each is imported when it is
first used, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memobench import kit
    from memobench.core.policy import Choice, Frame, Observation, Policy, Sighting
    from memobench.core.settings import Settings
    from memobench.core.spec import load_policy
    from memobench.envs.libero.demo_labels import read_demo_labels
    from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, PolicyError, UsageError
    from memobench.gym.env import make_env
    from memobench.metrics.summary import summarize
    from memobench.results.run import Run, load_runs
    from memobench.runner.evaluate import evaluate

__all__ = [
    "BenchmarkError",
    "Choice",
    "Frame",
    "InfrastructureError",
    "MemobenchError",
    "Observation",
    "Policy",
    "PolicyError",
    "Run",
    "Settings",
    "Sighting",
    "UsageError",
    "evaluate",
    "kit",
    "load_policy",
    "load_runs",
    "make_env",
    "read_demo_labels",
    "summarize",
]

_HOMES = {
    "metrics.summary": ("summarize",),
    "errors": ("BenchmarkError", "InfrastructureError", "MemobenchError", "PolicyError", "UsageError"),
    "envs.libero.demo_labels": ("read_demo_labels",),
    "gym.env": ("make_env",),
    "core.spec": ("load_policy",),
    "core.policy": ("Choice", "Frame", "Observation", "Policy", "Sighting"),
    "core.settings": ("Settings",),
    "runner.evaluate": ("evaluate",),
    "results.run": ("Run", "load_runs"),
}


def __getattr__(name: str) -> Any:
    if name == "kit":
        return import_module("memobench.kit")
    if name == "__version__":
        return import_module("importlib.metadata").version("memobench")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"memobench.{module}"), name)
    raise AttributeError(f"module 'memobench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
