"""memobench's own tasks, and the user's, as a `Suite`."""

import msgspec

from memobench.core.policy import Policy
from memobench.core.record import EpisodeRecord
from memobench.core.recorder import Recorder
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.suite import PlannedCheckpoint, PlannedTask, package_versions
from memobench.core.trace import Trace
from memobench.envs.native.continuing_settings import check_continuing_settings
from memobench.envs.native.custom_digest import custom_digest
from memobench.envs.native.feasibility.check import refuse_infeasible
from memobench.envs.native.run_episode import run_episode
from memobench.errors import UsageError
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.swapped_checkpoints import warn_of_unchanged
from memobench.tasks.task import Task


class NativeSuite(msgspec.Struct, frozen=True, tag=True):
    """Tasks that are written as scripts. `Suite` says what each method does."""

    sources: dict[str, tuple[str | None, int]]
    """For each task, the user's file that declares it or None, and its version."""
    goal_protocol: None = None
    custom: dict[str, str] = {}
    """The digest of each task's custom objects and fixtures, if it has any, from when it was selected."""

    @classmethod
    def select(cls, selector: str | None) -> "NativeSuite":
        """Returns the suite of the tasks that `selector` names, as the `tasks` of `evaluate` does."""
        tasks = select_tasks(selector)
        custom = {task.name: digest for task in tasks if (digest := custom_digest(task))}
        return cls({task.name: (task.source, task.version) for task in tasks}, custom=custom)

    def task(self, name: str) -> Task:
        return find_task(name, *self.sources[name])

    def refuse_changed(self, name: str) -> None:
        """Raises `UsageError` if this process has other meshes for a task than those that were selected."""
        if name in self.custom and custom_digest(self.task(name)) != self.custom[name]:
            raise UsageError(
                f"The custom objects or fixtures of {name} are not those with which this process began. "
                "Restore their files or use another folder, and start again in a new process."
            )

    def planned_tasks(self, settings: Settings) -> tuple[PlannedTask, ...]:
        def planned(task: Task) -> PlannedTask:
            checkpoints = (PlannedCheckpoint(t.name, t.operation) for t in task.templates(settings.level))
            custom = self.custom.get(task.name, msgspec.UNSET)
            return PlannedTask(
                task.name, task.family, task.version, tuple(checkpoints), task.continuing, custom
            )

        check_continuing_settings([*map(self.task, self.sources)], settings)
        return tuple(planned(self.task(name)) for name in self.sources)

    def twins(self, settings: Settings) -> dict[str, int]:
        return {name: self.task(name).twins(settings.level) for name in self.sources}

    def versions(self) -> dict[str, str]:
        return package_versions()

    def check_tasks(self, settings: Settings, episodes: int, progress: bool) -> None:
        refuse_infeasible(map(self.task, self.sources), settings, episodes)
        warn_of_unchanged(map(self.task, self.sources), settings)

    def prepare(self, policy: Policy) -> None:
        """Does nothing, since every policy can run on these tasks."""

    def run_episode(
        self,
        task: str,
        index: int,
        policy: Policy,
        settings: Settings,
        stopwatch: Stopwatch,
        recorder: Recorder | None = None,
    ) -> tuple[EpisodeRecord, Trace]:
        played = run_episode(self.task(task), index, policy, settings, stopwatch, recorder)
        self.refuse_changed(task)
        return played
