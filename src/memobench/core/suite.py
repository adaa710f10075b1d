"""The interface of a set of tasks and their simulator, which each package under `envs` implements."""

from typing import Annotated, ClassVar

import msgspec

from memobench.core.vocabulary import GRANULARITIES, Family, Operation
from memobench.errors import UsageError, option

MAX_STEPS = 100_000


class PlannedCheckpoint(msgspec.Struct, frozen=True):
    name: str
    operation: Operation


class PlannedTask(msgspec.Struct, frozen=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+ -]*\Z")]
    """Also the name of a folder."""
    family: Family
    version: int
    """For a task that is read from a folder of files, a digest of their content."""
    checkpoints: tuple[PlannedCheckpoint, ...]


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
