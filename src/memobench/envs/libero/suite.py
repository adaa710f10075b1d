"""Task folders on LIBERO as a `Suite`."""

import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec

from memobench.core.policy import Policy, privileged_agent
from memobench.core.record import EpisodeRecord
from memobench.core.recorder import Recorder
from memobench.core.rollout import Rollout, Stopwatch, as_benchmark_error
from memobench.core.settings import Modes, Settings
from memobench.core.settings_check import uses_cameras
from memobench.core.suite import GoalProtocol, PlannedCheckpoint, PlannedTask, package_versions
from memobench.core.trace import Trace
from memobench.envs.libero.env import LiberoEnv, LiberoHistory
from memobench.envs.libero.installation import import_libero, libero_version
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
        """Returns the suite of the tasks under `folder` that `selector` names, or of all of them."""
        return cls({found.name: read_task(found) for found in select_folders(folder, selector)}, protocol)

    def planned_tasks(self, settings: Settings) -> tuple[PlannedTask, ...]:
        def planned(task: LiberoTask) -> PlannedTask:
            level = self.goal_protocol.memory_level
            checkpoints = (PlannedCheckpoint(c.name, c.memory.operations[level]) for c in task.checkpoints)
            return PlannedTask(task.name, task.family, task.version, tuple(checkpoints))

        check_libero_settings(settings)
        return tuple(map(planned, self.tasks.values()))

    def twins(self, settings: Settings) -> dict[str, int]:
        return {}

    def versions(self) -> dict[str, str]:
        return package_versions(extra=()) | {"libero": libero_version()}

    def check_tasks(self, settings: Settings, episodes: int, progress: bool) -> None:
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
        import_libero()

    def run_episode(
        self,
        task: str,
        index: int,
        policy: Policy,
        settings: Settings,
        stopwatch: Stopwatch,
        recorder: Recorder | None = None,
    ) -> tuple[EpisodeRecord, Trace]:
        with as_benchmark_error(f"{task}/{index}"), ExitStack() as stack:
            env = LiberoEnv(self.tasks[task], index, settings, self.goal_protocol, stack)
            rollout = Rollout(env, policy, LiberoHistory(env, policy), stopwatch, recorder)
            rollout.run()
            if recorder and uses_cameras(policy):
                recorder.keep_poses(env.pose_at)
            return env.record(), env.trace(rollout.queries)


def check_libero_settings(settings: Settings) -> None:
    """Raises `UsageError` for a setting that needs memobench's simulator, or data that task folders lack."""
    no_expert, fixed = "there is no expert for them", "their files fix the scenes"
    reasons = {
        "split": fixed,
        "seed": fixed,
        "level": fixed,
        "delay": fixed,
        "granularity": f"{option('memory_level')} picks the oracle's text",
        "open_book": "their files tell no options apart",
        "cues": fixed,
        "look": fixed,
        "unseen": fixed,
        "probe": no_expert,
        "hands": no_expert,
        "observe": "LIBERO gives only pixels",
        "perturb": "LIBERO is run as it is",
    }
    for name, reason in reasons.items():
        if getattr(settings, name) != getattr(Settings(), name):
            raise UsageError(
                f"{option(name)} does not apply to {option('libero_tasks')}: {reason}. Leave it out."
            )
    if mode := Modes.of(settings).history_change:
        raise UsageError(
            f"{option('memory', (mode,))} does not apply to {option('libero_tasks')}: their files do not say "
            f"when a choice comes up. Give {option('memory', ('oracle',))}, or no {option('memory')}."
        )
