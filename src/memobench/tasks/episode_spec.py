"""A finished script: watch segments and act segments, in turn."""

from dataclasses import dataclass, field

from memobench.core.scene import Scene
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event
from memobench.tasks.nominal_state import Animation, Values
from memobench.tasks.subtasks import Subtask

TIDY_STEPS = 30


@dataclass
class Watch:
    """The helper changes the world, and the robot holds still."""

    tidy_to: Values | None
    """After an act: the resting state to which arm and objects are first brought, in `TIDY_STEPS`."""
    clips: list[Animation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    steps: int = 0


@dataclass
class Act:
    """The policy drives. Chores need no memory, and an event is logged once all before it is done."""

    instruction: str
    agenda: list[Checkpoint | Subtask | Event] = field(default_factory=list)

    @property
    def limit(self) -> int:
        """Twice what the expert needs for the longest option, so it is the same for twins."""
        total = 0
        for entry in self.agenda:
            if isinstance(entry, Checkpoint):
                total += max(sum(subtask.steps for subtask in option) for option in entry.options.values())
            elif isinstance(entry, Subtask):
                total += entry.steps
        return 2 * total


@dataclass(frozen=True)
class Decision:
    """A checkpoint as it comes up if all goes as the script plans."""

    checkpoint: Checkpoint
    instruction: str
    events: tuple[Event, ...]
    right: tuple[str, ...]
    watched: int
    """Watched steps so far."""
    deeds: tuple[str, ...]
    """What the robot has done so far."""
    values: Values
    hidden: frozenset[str]
    """The items that should be out of sight."""
    stowed: frozenset[str]
    """The items in drawers, open or shut."""
    last_touch: tuple[float, float] | None
    """Where on the table the helper's hand last was."""


@dataclass(frozen=True)
class EpisodeSpec:
    scene: Scene
    start: Values
    segments: tuple[Watch | Act, ...]
    decisions: tuple[Decision, ...]
    variant: tuple[int, ...]
    """Which value each call of `Script.vary` took."""
    ranges: tuple[int, ...]
    """How many it could have taken."""
