"""The stored result of one episode and of its checkpoints."""

from typing import Literal, get_args

import msgspec

from memobench.core.taxonomy import Family, Operation

RECORD_FORMAT = 1

Outcome = Literal["passed", "stale", "wrong", "fumbled", "idle", "unreached", "unmet"]
"""A checkpoint that is a goal (see `GoalProtocol`) has no options, so it is only `passed` or `unmet`."""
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
"""The outcomes of a checkpoint that is a choice among options."""
FAILURE_MODES: tuple[FailureMode, ...] = get_args(FailureMode)
MEMORY_FAILURES: tuple[FailureMode, ...] = FAILURE_MODES[:4]
FAILURE_OF: dict[Operation, FailureMode] = {
    "storage": "storage_failure",
    "update": "stale_memory",
    "compression": "compression_collapse",
}
"""The paper's name for a failure at each memory operation."""
NOT_SHOWN = "not shown"
"""The label of the option by which a policy says that the history does not hold the answer."""


class CheckpointRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The result of one checkpoint. Steps count from the episode's start, including watched steps."""

    name: str
    operation: Operation
    outcome: Outcome
    expected: tuple[str, ...]
    """The right options."""
    chosen: str | None
    """The option of the first commit or, where there was no commit, of the first attempt."""
    step: int | None
    """The step at which the outcome was decided. None if the checkpoint was not reached."""
    chance: float | None
    """The choice accuracy of the best guess without memory. None for a checkpoint that is a goal."""
    committed: bool = False
    """True if `chosen` was committed to, and False if it was only attempted."""
    opened: int | None = None
    """The step at which the choice came up. None if the checkpoint was not reached."""
    options: tuple[str, ...] = ()
    storage_level: float | None = None
    """For an update: the choice accuracy that storage alone can reach, by ruling out the first value."""
    cue_shown: bool | None = None
    """Whether each cue that the answer depends on appeared in a frame that was sent to the policy. None if
    the checkpoint was not reached, or if the agent or the oracle reads the event log."""
    any_cue_shown: bool | None = None
    """Whether a frame sent to the policy held at least one of those cues. None where `cue_shown` is, and
    in a record that was stored without it."""
    cue_age: float | None = None
    """Seconds from the end of the oldest cue that the answer needs until the choice came up. A value that
    was overwritten is not needed. None if the choice never came up, or the record was stored without it."""
    cue_length: float | None = None
    """For how many seconds the briefest of the needed cues could be seen. None where `cue_age` is."""
    memory: tuple[str, ...] = ()
    """The true memory in words: coarse, medium and fine."""
    swapped: tuple[str, ...] | None = None
    """With a `swapped` history: the options that are right according to the history that was sent."""
    cue_spans: tuple[tuple[int, int], ...] = ()
    """In a continuing episode: the first step and the exclusive last step of each cue that is needed."""
    cue_hidden: bool = False
    """In a continuing episode: whether the arm hid a needed cue in every frame of it that was sent, or the
    robot failed at the step that makes the cue. `cue_shown` is then False."""


class EpisodeRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The result of one episode. It holds no timings, so equal episodes are stored as equal bytes."""

    format_version: int = RECORD_FORMAT
    task: str
    family: Family
    index: int
    scene: int
    """The scene's number, which twins share. Confidence intervals are clustered by it."""
    success: bool
    status: Literal["ok", "policy_error"] = "ok"
    error: str | None = None
    """What was wrong, for a `policy_error`."""
    failure_mode: FailureMode | None = None
    """None on success."""
    steps: int
    """The number of steps that the policy controlled."""
    watch_steps: int
    checkpoints: tuple[CheckpointRecord, ...]
    continuing: bool = False
    """Whether the episode goes on after a failure. If so, `failure_mode` is that of the first."""
    chores: int = 0
    """In a continuing episode: in how many act segments the policy had steps to do that need no memory."""
    chores_failed: int = 0
    """In how many of those it failed at such a step."""


def same_result(first: EpisodeRecord, second: EpisodeRecord) -> bool:
    """Returns whether two records agree, apart from the facts about cues that older records lack."""

    def reduced(record: EpisodeRecord) -> EpisodeRecord:
        checkpoints = tuple(
            msgspec.structs.replace(c, any_cue_shown=None, cue_age=None, cue_length=None)
            for c in record.checkpoints
        )
        return msgspec.structs.replace(record, checkpoints=checkpoints)

    return first == second or reduced(first) == reduced(second)
