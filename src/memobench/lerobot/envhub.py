"""The two functions that LeRobot's EnvHub loader calls. It loads this file by its path."""

import functools
from collections.abc import Sequence
from typing import Any

from gymnasium.vector import SyncVectorEnv

from memobench.core.scene import RATE
from memobench.lerobot.instruction import InstructionEnv
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import Task


def task_label(task: Task) -> str:
    """Returns the name under which LeRobot reports a task."""
    return f"{task.name}@{task.version}"


def make_env(
    n_envs: int,
    use_async_envs: bool,
    tasks: str,
    perturb: list[str],
    unseen: Sequence[str] = (),
    **options: Any,
) -> dict[str, dict[int, SyncVectorEnv]]:
    """Returns a vector env for each task. LeRobot takes only their factories, and starts its own workers."""
    return _vector_envs(n_envs, tasks, perturb=tuple(perturb), unseen=tuple(unseen), **options)


@functools.cache
def _vector_envs(count: int, tasks: str, **options: Any) -> dict[str, dict[int, SyncVectorEnv]]:
    """This is cached because LeRobot asks for all the tasks again for each one of them."""
    return {
        task_label(task): {0: SyncVectorEnv([functools.partial(InstructionEnv, task, **options)] * count)}
        for task in select_tasks(tasks)
    }


def sim_settings(task: str, action_mode: str, **options: Any) -> dict[str, Any]:
    return {
        "fps": RATE,
        "control_mode": "position" if action_mode == "joint" else "delta",
        "semantics": f"memobench-{action_mode}-v1",
        "robot_type": "panda",
    }
