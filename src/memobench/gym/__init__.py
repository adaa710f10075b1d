"""Importing this package registers each version of each task with Gymnasium, as `memobench/NAME-vVERSION`.

Example:
    >>> env = gymnasium.make("memobench.gym:memobench/pointed-out-v2")
"""

import gymnasium

from memobench.gym.env import TaskEnv
from memobench.tasks.registry import all_versions, shipped_tasks

for _task in (version for latest in shipped_tasks() for version in all_versions(latest)):
    gymnasium.register(
        f"memobench/{_task.name}-v{_task.version}",
        entry_point=f"{TaskEnv.__module__}:{TaskEnv.__name__}",
        kwargs={"task": f"{_task.name}@{_task.version}"},
    )
