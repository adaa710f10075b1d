"""Task folders on LIBERO as a `Suite`."""

import sys
from importlib.metadata import version
from pathlib import Path

import msgspec

from memobench.core.policy import Policy, privileged_agent
from memobench.core.record import EpisodeRecord
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol, PlannedCheckpoint, PlannedTask
from memobench.core.trace import Trace
from memobench.envs.libero.env import run_episode
from memobench.envs.libero.installation import environments, libero_version
from memobench.envs.libero.protocol import check_settings
from memobench.envs.libero.scene_check import check_scene
from memobench.envs.libero.task import LiberoTask, read_task
from memobench.envs.libero.task_folders import select_folders
from memobench.errors import UsageError, option


class LiberoSuite(msgspec.Struct, frozen=True, tag=True):
    """Tasks in the folder format of the paper's authors. `Suite` says what each method does."""

    tasks: dict[str, LiberoTask]
    goal_protocol: GoalProtocol

    @classmethod
    def read(cls, folder: str | Path, selector: str | None, protocol: GoalProtocol) -> "LiberoSuite":
        """Returns the suite of the tasks under `folder` that a value of `--tasks` names."""
        return cls({found.name: read_task(found) for found in select_folders(folder, selector)}, protocol)

    def planned_tasks(self, settings: Settings) -> tuple[PlannedTask, ...]:
        def planned(task: LiberoTask) -> PlannedTask:
            level = self.goal_protocol.memory_level
            checkpoints = (PlannedCheckpoint(c.name, c.memory.operations[level]) for c in task.checkpoints)
            return PlannedTask(task.name, task.family, task.version, tuple(checkpoints))

        check_settings(settings)
        return tuple(map(planned, self.tasks.values()))

    def versions(self) -> dict[str, str]:
        packages = ("memobench", "mujoco", "robosuite")
        return {name: version(name) for name in packages} | {"libero": libero_version()}

    def check_tasks(self, progress: bool) -> None:
        if progress:
            print("Checking that LIBERO can build each task.", file=sys.stderr)
        for task in self.tasks.values():
            check_scene(task)

    def prepare(self, policy: Policy) -> None:
        if (agent := privileged_agent(policy)) and agent.reads_event_log:
            raise UsageError(
                "The expert and the lesions can play only memobench's own tasks. For "
                f"{option('libero_tasks')}, give a policy of your own, or random."
            )
        if policy.action_mode != "delta":
            raise UsageError(
                "This policy returns joint targets, and LIBERO's controller takes end-effector deltas. For "
                f"{option('libero_tasks')}, give a policy that returns those."
            )
        environments()

    def run_episode(
        self, task: str, index: int, policy: Policy, settings: Settings, stopwatch: Stopwatch
    ) -> tuple[EpisodeRecord, Trace]:
        return run_episode(self.tasks[task], index, policy, settings, self.goal_protocol, stopwatch)
