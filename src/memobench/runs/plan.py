"""What a run sets out to do: the content of `run.json`."""

import msgspec

from memobench.rollout.settings import Settings
from memobench.tasks.words import Family, Operation

RUN_FORMAT = 1


class PlannedCheckpoint(msgspec.Struct, frozen=True):
    name: str
    operation: Operation


class PlannedTask(msgspec.Struct, frozen=True):
    name: str
    family: Family
    version: int
    checkpoints: tuple[PlannedCheckpoint, ...]


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = RUN_FORMAT
    policy: str
    """The policy's SPEC, without secrets."""
    tasks: tuple[PlannedTask, ...]
    episodes: int
    """Per task."""
    settings: Settings
    shard: tuple[int, int] = (0, 1)
    versions: dict[str, str]
    """Of memobench, and of the packages that decide physics and pixels."""
    renderer: str
