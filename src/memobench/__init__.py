"""Find out where a robot policy's memory fails.

The public names are those in `__all__`, and in `kit.__all__` for writing tasks. Each is imported when it is
first used, so importing the package costs nothing.
"""

from typing import TYPE_CHECKING, Any

from memobench import plugins as _plugins

if TYPE_CHECKING:
    from memobench import kit
    from memobench.core.batch_policy import BatchPolicy
    from memobench.core.policy import Choice, Frame, Observation, Policy, Sighting, VisibleObject
    from memobench.core.policy_spec import load_policy
    from memobench.core.settings import Settings
    from memobench.envs.libero.demo_labels import read_demo_labels
    from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, PolicyError, UsageError
    from memobench.gym.env import make_env
    from memobench.metrics.summary import summarize
    from memobench.results.loading import load_runs
    from memobench.results.run import Run
    from memobench.runner.evaluate import evaluate

__all__ = [
    "BatchPolicy",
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
    "VisibleObject",
    "evaluate",
    "kit",
    "load_policy",
    "load_runs",
    "make_env",
    "read_demo_labels",
    "summarize",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version("memobench")
    module: Any
    match name:
        case "kit":
            import memobench.kit

            return memobench.kit
        case "BenchmarkError" | "InfrastructureError" | "MemobenchError" | "PolicyError" | "UsageError":
            from memobench import errors as module
        case "Choice" | "Frame" | "Observation" | "Policy" | "Sighting" | "VisibleObject":
            from memobench.core import policy as module
        case "BatchPolicy":
            from memobench.core import batch_policy as module
        case "Settings":
            from memobench.core import settings as module
        case "load_policy":
            from memobench.core import policy_spec as module
        case "Run":
            from memobench.results import run as module
        case "load_runs":
            from memobench.results import loading as module
        case "evaluate":
            from memobench.runner import evaluate as module
        case "summarize":
            from memobench.metrics import summary as module
        case "make_env":
            from memobench.gym import env as module
        case "read_demo_labels":
            from memobench.envs.libero import demo_labels as module
        case _:
            raise AttributeError(f"module 'memobench' has no attribute {name!r}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__


@_plugins.POLICY_SCHEMES.append
def _built_in_schemes() -> list[Any]:
    from memobench.envs.native.agents import AgentScheme
    from memobench.learn.trained_policy_loader import TrainedScheme
    from memobench.lerobot.scheme import LerobotScheme
    from memobench.policies.plugin_policy import PluginScheme
    from memobench.policies.python_policy import PythonScheme
    from memobench.policies.server_spec import ServerScheme

    named, others = [AgentScheme(), PythonScheme(), LerobotScheme()], [TrainedScheme(), ServerScheme()]
    return [*named, PluginScheme([*named, *others]), *others]  # The others accept any path or address.


@_plugins.FRAME_READERS.append
def _stored_frames(*arguments: Any) -> Any:
    from memobench.envs.sent_frames import StoredFrames

    return StoredFrames(*arguments)
