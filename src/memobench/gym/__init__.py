"""Importing this package registers every task with Gymnasium, as `memobench/NAME-vVERSION`.

Example:
    >>> env = gymnasium.make("memobench.gym:memobench/pointed-out-v1")
"""

import gymnasium

from memobench.gym.env import TaskEnv
from memobench.tasks.registry import select_tasks

for _task in select_tasks():
    gymnasium.register(
        f"memobench/{_task.name}-v{_task.version}",
        entry_point=f"{TaskEnv.__module__}:{TaskEnv.__name__}",
        kwargs={"task": _task.name},
    )
