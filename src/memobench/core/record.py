"""What is stored of one scored episode."""

from typing import Literal, get_args

import msgspec

from memobench.core.vocabulary import Family, Operation

RECORD_FORMAT = 1

Outcome = Literal["passed", "stale", "wrong", "fumbled", "idle", "unreached", "unmet"]
"""On LIBERO a checkpoint is `passed` or `unmet`, since a task folder tells no options apart."""
FailureMode = Literal[
    "storage_failure",
    "stale_memory",
    "compression_collapse",
    "reference_drift",
    "execution_failure",
    "no_attempt",
    "policy_error",
]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)[:-1]
"""Those of our own tasks."""
FAILURE_MODES: tuple[FailureMode, ...] = get_args(FailureMode)
MEMORY_FAILURES: tuple[FailureMode, ...] = FAILURE_MODES[:4]
FAILURE_OF: dict[Operation, FailureMode] = {
    "storage": "storage_failure",
    "update": "stale_memory",
    "compression": "compression_collapse",
}
"""What the paper calls a failure at each operation."""


class CheckpointRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on one checkpoint. Steps count from the episode's start, watched ones included."""

    name: str
    operation: Operation
    outcome: Outcome
    expected: tuple[str, ...]
    """The right options."""
    chosen: str | None
    """The option of the first commit or, where there was no commit, of the first attempt."""
    step: int | None
    """When the outcome was settled. None if unreached."""
    chance: float | None
    """The choice accuracy of the best guess without memory. None on LIBERO."""
    committed: bool = False
    """Whether `chosen` is a commit and not a mere attempt."""
    opened: int | None = None
    """When the choice came up. None if unreached."""
    options: tuple[str, ...] = ()
    storage_level: float | None = None
    """For an update: the choice accuracy that storage alone can reach, by ruling out the first value."""
    cue_shown: bool | None = None
    """Whether, for each cue that the answer rests on, a frame sent to the policy held it. None if the
    checkpoint was unreached, or the agent or the oracle reads the event log."""
    memory: tuple[str, ...] = ()
    """The true memory in words: coarse, medium and fine."""
    swapped: tuple[str, ...] | None = None
    """Under `--memory swapped`: the options that are right by the history which the policy was given."""


class EpisodeRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The verdict on one episode. It holds no timing, so equal episodes give equal bytes."""

    format_version: int = RECORD_FORMAT
    task: str
    family: Family
    index: int
    scene: int
    """Twins share this number. Intervals take the scenes of a task as their units."""
    success: bool
    status: Literal["ok", "policy_error"] = "ok"
    error: str | None = None
    """What was wrong, for a `policy_error`."""
    failure_mode: FailureMode | None = None
    """None on success."""
    steps: int
    """Steps that the policy drove."""
    watch_steps: int
    checkpoints: tuple[CheckpointRecord, ...]
