"""Find out where a robot policy's memory fails.

The public names are those in `__all__`, and in `kit.__all__` for writing tasks. Each is imported when it is
first used, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memobench import kit
    from memobench.analysis.summary import summarize
    from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, PolicyError, UsageError
    from memobench.libero.demos import read_demo_labels
    from memobench.policies.environment import make_env
    from memobench.policies.spec import load_policy
    from memobench.rollout.policy import Choice, Frame, Observation, Policy, Sighting
    from memobench.rollout.settings import Settings
    from memobench.runs.evaluate import evaluate
    from memobench.runs.results import Run, load_runs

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
    "analysis.summary": ("summarize",),
    "errors": ("BenchmarkError", "InfrastructureError", "MemobenchError", "PolicyError", "UsageError"),
    "libero.demos": ("read_demo_labels",),
    "policies.environment": ("make_env",),
    "policies.spec": ("load_policy",),
    "rollout.policy": ("Choice", "Frame", "Observation", "Policy", "Sighting"),
    "rollout.settings": ("Settings",),
    "runs.evaluate": ("evaluate",),
    "runs.results": ("Run", "load_runs"),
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
