"""Registers `--env.type=memobench` with LeRobot, for `lerobot-eval` and `lerobot-train`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lerobot.envs.configs import EnvConfig
from lerobot.processor import PolicyProcessorPipeline

from memobench.core.scene import RATE
from memobench.core.settings import Settings
from memobench.lerobot.envhub import task_label
from memobench.lerobot.instruction import InstructionStep
from memobench.tasks.registry import select_tasks

_DEFAULTS = Settings()
_OPTIONS = (
    *("split", "seed", "level", "delay", "resolution", "perturb", "chores", "action_mode", "profile"),
    *("look", "unseen"),
)


@EnvConfig.register_subclass("memobench")
@dataclass
class MemobenchEnvConfig(EnvConfig):  # type: ignore[misc]
    """`task` takes what `memobench eval --tasks` takes. The other fields are the arguments of `TaskEnv`."""

    task: str | None = None
    fps: int = RATE
    split: str = _DEFAULTS.split
    seed: int = _DEFAULTS.seed
    level: str = _DEFAULTS.level
    delay: float = _DEFAULTS.delay
    resolution: int = _DEFAULTS.resolution
    perturb: list[str] = field(default_factory=list)
    chores: str = _DEFAULTS.chores
    action_mode: str = "delta"
    profile: str = "upright"
    task_files: dict[str, str] = field(default_factory=dict)
    """The file of each task that has one. It is filled from `task`, and saved for a resumed training."""
    look: str = _DEFAULTS.look
    unseen: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Lists the tasks by name and version, since LeRobot reports a result for each word of `task`."""
        tasks = select_tasks(self._selector())
        self.task = ",".join(map(task_label, tasks))
        self.task_files = {task_label(task): task.source for task in tasks if task.source}

    def _selector(self) -> str | None:
        return self.task and ",".join(self.task_files.get(word, word) for word in self.task.split(","))

    def sim_settings(self) -> dict[str, Any]:
        """Points LeRobot's EnvHub loader at a file of this package, so nothing is downloaded."""
        options = {name: getattr(self, name) for name in _OPTIONS} | {"tasks": self._selector()}
        return {
            "type": "envhub",
            "task": self.task,
            "kwargs": {
                "hub_path": f"{Path(__file__).parent}:envhub.py",
                "trust_remote_code": True,
                "make_env_kwargs": options,
            },
        }

    def get_env_processors(self) -> tuple[Any, Any]:
        return PolicyProcessorPipeline(steps=[InstructionStep()]), PolicyProcessorPipeline(steps=[])
