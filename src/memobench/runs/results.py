"""A run as read back from disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memobench.rollout.record import EpisodeRecord
from memobench.rollout.trace import Trace
from memobench.runs.plan import Plan


@dataclass(frozen=True)
class Run:
    """The scored episodes of one plan, from one folder or from its shards."""

    name: str
    plan: Plan
    records: tuple[EpisodeRecord, ...]
    """In the plan's order of tasks, then by index."""
    folders: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader must be told, such as which shard is missing or which file is damaged."""

    @property
    def planned(self) -> int:
        return len(self.plan.tasks) * self.plan.episodes

    @property
    def complete(self) -> bool:
        return len(self.records) == self.planned

    def trace(self, task: str, index: int) -> Trace:
        raise NotImplementedError


def load_runs(folders: Sequence[str | Path]) -> list[Run]:
    """Read run folders. Shards of one plan are merged into one run; other runs stand side by side."""
    raise NotImplementedError
