"""The description of one episode that a script produces: its scene, and its watch and act segments."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memobench.core.scene import RATE, Scene
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event
from memobench.tasks.nominal_state import Animation, Values
from memobench.tasks.subtasks import Subtask

TIDY_STEPS = 30
"""The steps after an act segment in which the arm and the objects are animated to their nominal state."""
OPENING_STEPS = RATE // 4
"""Each watch segment begins with a pause of this many steps, after any tidying."""
AFTER_ACT_STEPS = TIDY_STEPS + OPENING_STEPS
LIMIT_RATIO = 2
"""The robot gets this many times the steps that the expert needs."""


@dataclass
class Watch:
    """A segment in which the helper changes the scene while the robot holds still. It is animated."""

    tidy_to: Values | None
    """After an act segment, the nominal state to which the arm and objects are first moved. Else None."""
    animations: list[Animation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    steps: int = 0
    """The segment's length, with any `TIDY_STEPS`."""
    start: Values = field(default_factory=dict)
    """The nominal state from which its animations start."""
    instruction: str | None = None
    """What the policy is told meanwhile. With None, it is the instruction of the next act segment."""
    visits: list[int] = field(default_factory=list)
    """The steps, from the segment's start, at which the cameras come on for a new visit."""


@dataclass
class Act:
    """A segment in which the policy controls the robot under one instruction. It is simulated."""

    instruction: str
    entries: list[Checkpoint | Subtask | Event] = field(default_factory=list)
    """In order: the checkpoints, the subtasks that need no memory, and the events of the robot's own doing.

    An event is logged once everything before it is done.
    """
    start: Values = field(default_factory=dict)
    """The nominal state at its start."""
    broken: frozenset[str] = frozenset()
    """The names of the parts that are stuck or dead."""
    out_of_play: frozenset[str] = frozenset()
    """The names of the items that are hidden, and that none of its required subtasks moves."""
    meanwhile: Watch | None = None
    """What the helper does from its first step on, while the robot works."""
    helpers_channels: frozenset[str] = frozenset()
    """The channels that `meanwhile` changes."""

    @property
    def is_chore(self) -> bool:
        """Whether it has no checkpoint."""
        return not any(isinstance(entry, Checkpoint) for entry in self.entries)

    @property
    def nominal_steps(self) -> int:
        """About how many steps the expert needs."""
        return sum(map(nominal_steps, self.entries))

    @property
    def limit(self) -> int:
        """The step limit: twice what the expert needs. It is never shorter than `meanwhile`."""
        return max(LIMIT_RATIO * self.nominal_steps, self.meanwhile.steps if self.meanwhile else 0)

    @property
    def steps(self) -> int:
        """The most steps that it lasts. In a continuing episode, the next segment always waits this long."""
        return self.limit


def nominal_steps(entry: Checkpoint | Subtask | Event) -> int:
    """Returns the expert's steps for an entry of an act. It counts the longest option, so twins share it."""
    if isinstance(entry, Checkpoint):
        return max(sum(subtask.steps for subtask in option) for option in entry.options.values())
    return entry.steps if isinstance(entry, Subtask) else 0


@dataclass(frozen=True)
class Decision:
    """A checkpoint, and the state of the episode when the expert reaches it."""

    checkpoint: Checkpoint
    instruction: str
    events: Sequence[Event]
    """The event log so far."""
    right: tuple[str, ...]
    """The labels of the right options."""
    watch_steps: int
    """The number of steps in the watch segments so far. In a continuing episode, of all earlier steps."""
    completed_subtasks: tuple[str, ...]
    """The subtasks that the robot has done so far, each as a description with its target position.

    In a continuing episode, earlier act segments leave no trace in the time or the table, and are left out.
    """
    values: Values
    """The nominal value of each channel."""
    hidden: frozenset[str]
    """The names of the items that no camera should see."""
    stowed: frozenset[str]
    """The names of the items in drawers, whether open or shut."""
    last_touch: tuple[float, float] | None
    """The world (x, y) of the helper's hand when it was last in the scene, if it ever was."""
    segment: int = 0
    """The index of its act segment."""
    draws: int = 0
    """How many calls of `Script.vary` came before it."""


@dataclass(frozen=True)
class EpisodeSpec:
    """Everything that is needed to run and judge one episode."""

    scene: Scene
    start: Values
    """The initial value of each channel."""
    segments: tuple[Watch | Act, ...]
    decisions: tuple[Decision, ...]
    variant: tuple[int, ...]
    """For each call of `Script.vary`, the index of the value that it returned."""
    ranges: tuple[int, ...]
    """For each call of `Script.vary`, the number of values that it had to choose from."""
    seed: str = ""
    """The scene's seed."""
    continuing: bool = False
    """Whether it goes on after a failure, on a timetable that no policy can change."""
