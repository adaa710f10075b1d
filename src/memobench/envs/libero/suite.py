"""The plan and the worker of a run on LIBERO. Everything else is as in any run."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import msgspec

from memobench.core.policy import Policy
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol, PlannedCheckpoint, PlannedTask
from memobench.core.trace import Trace
from memobench.envs.libero.env import check_policy, run_episode
from memobench.envs.libero.installation import environments, libero_version
from memobench.envs.libero.protocol import check_settings
from memobench.envs.libero.scene_check import check_scene
from memobench.envs.libero.task import LiberoTask, read_task
from memobench.envs.libero.task_folders import select_folders
from memobench.results.plan import EpisodeId, Plan
from memobench.runner.job import Player

PLAYER = "memobench.envs.libero.suite:LiberoPlayer"


@dataclass(frozen=True)
class Suite:
    """The tasks of a run, and how they are played. As JSON, this is a worker's brief."""

    tasks: Sequence[LiberoTask]
    protocol: GoalProtocol

    @classmethod
    def read(cls, folder: str | Path, selector: str | None, protocol: GoalProtocol) -> "Suite":
        return cls([read_task(found) for found in select_folders(folder, selector)], protocol)

    def plan(self, policy: str, episodes: int, settings: Settings, shard: tuple[int, int] = (0, 1)) -> Plan:
        check_settings(settings)
        level = self.protocol.memory_level
        return Plan(
            policy=policy,
            tasks=tuple(
                PlannedTask(
                    task.name,
                    task.family,
                    task.version,
                    tuple(PlannedCheckpoint(c.name, c.memory.operations[level]) for c in task.checkpoints),
                )
                for task in self.tasks
            ),
            episodes=episodes,
            settings=settings,
            goal_protocol=self.protocol,
            shard=(shard[0], shard[1]),
            versions=_versions(),
            renderer="",
        )

    def check_scene(self, progress: bool) -> None:
        """Have LIBERO build every scene, so that none fails hours into the run."""
        if progress:
            print("Checking that LIBERO can build each task.", file=sys.stderr)
        for task in self.tasks:
            check_scene(task)

    def brief(self) -> str:
        return msgspec.json.encode(self).decode()


class LiberoPlayer(Player):
    @cached_property
    def _suite(self) -> Suite:
        return msgspec.json.decode(self._assignment.brief, type=Suite)

    def _prepare(self, policy: Policy) -> dict[str, str]:
        check_policy(policy)
        environments()
        return _versions()

    def _episode(self, key: EpisodeId, policy: Policy) -> tuple[EpisodeRecord, Trace]:
        task = next(task for task in self._suite.tasks if task.name == key.task)
        return run_episode(task, key.number, policy, self._assignment.settings, self._suite.protocol)


def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("memobench", "mujoco", "robosuite")} | {
        "libero": libero_version()
    }
