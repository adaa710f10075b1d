"""The interface of a set of tasks and their simulator, which each package under `envs` implements."""

from importlib.metadata import version
from typing import Annotated, ClassVar, Protocol

import msgspec

from memobench.core.policy import Policy
from memobench.core.record import EpisodeRecord
from memobench.core.recorder import Recorder
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.taxonomy import GRANULARITIES, Family, Operation
from memobench.core.trace import Trace
from memobench.errors import UsageError, option

MAX_STEPS = 100_000


class PlannedCheckpoint(msgspec.Struct, frozen=True):
    """A checkpoint as `run.json` lists it."""

    name: str
    operation: Operation


class PlannedTask(msgspec.Struct, frozen=True):
    """A task as `run.json` lists it."""

    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+ -]*\Z")]
    """It is also the name of the task's folder in a run."""
    family: Family
    version: int
    """For a task that is read from a folder of files, a digest of their content."""
    checkpoints: tuple[PlannedCheckpoint, ...]
    continuing: bool = False
    """Whether its episodes go on after a failure."""
    custom: str | msgspec.UnsetType = msgspec.UNSET
    """A digest of the objects and fixtures that its user described. It is left out if there are none."""


class GoalProtocol(msgspec.Struct, frozen=True, kw_only=True):
    """The extra settings of a suite that is scored by goals, as in the MEMOBench paper.

    A checkpoint of such a suite is a goal that is `passed` or `unmet`, in any order. It has no options and no
    chance level, so its run has ordered rates and no diagnosis.
    """

    simulator: ClassVar[str] = "LIBERO"
    """The name by which reports and messages call the simulator of such a run."""

    memory_level: int = 1
    """The column of the meta files, from coarse to fine, for the operations and for the oracle's text."""
    max_steps: int = 1200
    """How many control steps the policy has in each episode."""

    def __post_init__(self) -> None:
        if self.memory_level not in range(len(GRANULARITIES)):
            raise UsageError(
                f"{option('memory_level')} is {self.memory_level}. Give 0 (coarse), 1 or 2 (fine)."
            )
        if not 1 <= self.max_steps <= MAX_STEPS:
            raise UsageError(
                f"{option('max_steps')} is {self.max_steps}. Give a count from 1 to {MAX_STEPS:,}."
            )


class Suite(Protocol):
    """The tasks of a run, and the simulator that plays them. It is plain data, so workers can be sent it."""

    @property
    def goal_protocol(self) -> GoalProtocol | None:
        """None if its checkpoints are choices among options."""

    def planned_tasks(self, settings: Settings) -> tuple[PlannedTask, ...]:
        """Returns its tasks in order. Raises `UsageError` for a setting that does not apply to them."""

    def twins(self, settings: Settings) -> dict[str, int]:
        """Returns how many consecutive episodes share a scene, for each task that has twins."""

    def versions(self) -> dict[str, str]:
        """Returns the versions of memobench and of the packages that decide its physics and pixels."""

    def check_tasks(self, settings: Settings, episodes: int, progress: bool) -> None:
        """Raises `UsageError` for a task that would fail during the run. `progress` lets it print."""

    def prepare(self, policy: Policy) -> None:
        """Loads the simulator in a worker. Raises `UsageError` if it cannot run this policy."""

    def run_episode(
        self,
        task: str,
        index: int,
        policy: Policy,
        settings: Settings,
        stopwatch: Stopwatch,
        recorder: Recorder | None = None,
    ) -> tuple[EpisodeRecord, Trace]:
        """Plays and scores one episode."""


def package_versions(extra: tuple[str, ...] = ("fast-simplification",)) -> dict[str, str]:
    """Returns the versions of memobench and of the packages that determine its physics and images.

    `extra` names those other than MuJoCo and robosuite. The default is for memobench's own simulator.
    """
    return {name: version(name) for name in ("memobench", "mujoco", "robosuite", *extra)}
