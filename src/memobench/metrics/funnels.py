"""Counts, for each checkpoint of a task, the episodes that first failed there."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from memobench.core.record import OUTCOMES, EpisodeRecord
from memobench.core.suite import PlannedTask
from memobench.core.taxonomy import Operation
from memobench.metrics.scoring import Scoring

LOSSES = (*OUTCOMES[1:], "unmet", "policy_error")
"""The ways in which an episode can end at a stage. `unreached` is a failure on the way to the choice."""


class FunnelStage(msgspec.Struct, frozen=True):
    """One checkpoint of a task, or its final goal.

    Attributes:
        name: The checkpoint's name, or `final goal`.
        operation: The checkpoint's operation. None for the final goal.
        entered: The number of episodes that had not failed at an earlier stage.
        lost: How many of those failed here, by outcome or `policy_error`. Zero counts are left out.
    """

    name: str
    operation: Operation | None
    entered: int
    lost: dict[str, int]

    @property
    def left(self) -> int:
        """The number of episodes that passed this stage."""
        return self.entered - sum(self.lost.values())


class Funnel(msgspec.Struct, frozen=True):
    """Where the episodes of one task first failed.

    Attributes:
        stages: The checkpoints in order, and then the final goal.
        succeeded: The number of episodes that passed every stage.
    """

    stages: tuple[FunnelStage, ...]
    succeeded: int


def funnel(task: PlannedTask, records: Sequence[EpisodeRecord], scoring: Scoring) -> Funnel:
    operations: dict[str | None, Operation | None] = {c.name: c.operation for c in task.checkpoints}
    operations |= {c.name: c.operation for record in records for c in record.checkpoints}
    operations[None] = None
    ends: dict[str | None, Counter[str]] = {name: Counter() for name in operations}
    for record in records:
        if not record.success:
            failed = next((c for c in record.checkpoints if c.outcome != "passed"), None)
            loss = failed.outcome if failed else scoring.missed_goal
            ends[failed.name if failed else None][loss if record.status == "ok" else "policy_error"] += 1
    stages, entered = [], len(records)
    for name, operation in operations.items():
        lost = {loss: ends[name][loss] for loss in LOSSES if ends[name][loss]}
        stages.append(FunnelStage("final goal" if name is None else name, operation, entered, lost))
        entered = stages[-1].left
    return Funnel(tuple(stages), entered)
