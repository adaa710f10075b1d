"""Where each episode of a task first failed."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from memobench.core.record import OUTCOMES, EpisodeRecord
from memobench.core.suite import PlannedTask
from memobench.core.vocabulary import Operation

LOSSES = (*OUTCOMES[1:], "unmet", "policy_error")
"""How an episode can end at a stage. `unreached` is a failure on the way to the choice."""


class FunnelStage(msgspec.Struct, frozen=True):
    """A checkpoint or, with no operation, the final goal."""

    name: str
    operation: Operation | None
    entered: int
    """Episodes that had not failed before."""
    lost: dict[str, int]
    """Those of them that ended here, by the names in `LOSSES`."""

    @property
    def left(self) -> int:
        return self.entered - sum(self.lost.values())


class Funnel(msgspec.Struct, frozen=True):
    stages: tuple[FunnelStage, ...]
    succeeded: int


def funnel(task: PlannedTask, records: Sequence[EpisodeRecord], libero: bool = False) -> Funnel:
    missed_goal = "unmet" if libero else "fumbled"
    places: dict[str | None, Operation | None] = {c.name: c.operation for c in task.checkpoints}
    places |= {c.name: c.operation for record in records for c in record.checkpoints}
    places[None] = None
    ends: dict[str | None, Counter[str]] = {place: Counter() for place in places}
    for record in records:
        if not record.success:
            failed = next((c for c in record.checkpoints if c.outcome != "passed"), None)
            loss = failed.outcome if failed else missed_goal
            ends[failed.name if failed else None][loss if record.status == "ok" else "policy_error"] += 1
    stages, entered = [], len(records)
    for place, operation in places.items():
        lost = {loss: ends[place][loss] for loss in LOSSES if ends[place][loss]}
        stages.append(FunnelStage("final goal" if place is None else place, operation, entered, lost))
        entered = stages[-1].left
    return Funnel(tuple(stages), entered)
