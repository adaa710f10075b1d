"""The description of one episode that a script produces: its scene, and its watch and act segments."""

from dataclasses import dataclass, field

from memobench.core.scene import Scene
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event
from memobench.tasks.nominal_state import Animation, Values
from memobench.tasks.subtasks import Subtask

TIDY_STEPS = 30
"""The steps after an act segment in which the arm and the objects are animated to their nominal state."""


@dataclass
class Watch:
    """A segment in which the helper changes the scene while the robot holds still. It is animated."""

    tidy_to: Values | None
    """After an act segment, the nominal state to which the arm and objects are first moved. Else None."""
    animations: list[Animation] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    steps: int = 0
    """The segment's length, with any `TIDY_STEPS`."""


@dataclass
class Act:
    """A segment in which the policy controls the robot under one instruction. It is simulated."""

    instruction: str
    entries: list[Checkpoint | Subtask | Event] = field(default_factory=list)
    """In order: the checkpoints, the subtasks that need no memory, and the events of the robot's own doing.

    An event is logged once everything before it is done.
    """

    @property
    def limit(self) -> int:
        """The step limit: twice what the expert needs. It counts the longest option, so twins share it."""
        total = 0
        for entry in self.entries:
            if isinstance(entry, Checkpoint):
                total += max(sum(subtask.steps for subtask in option) for option in entry.options.values())
            elif isinstance(entry, Subtask):
                total += entry.steps
        return 2 * total


@dataclass(frozen=True)
class Decision:
    """A checkpoint, and the state of the episode when the expert reaches it."""

    checkpoint: Checkpoint
    instruction: str
    events: tuple[Event, ...]
    """The event log so far."""
    right: tuple[str, ...]
    """The labels of the right options."""
    watch_steps: int
    """The number of steps in the watch segments so far."""
    completed_subtasks: tuple[str, ...]
    """The subtasks that the robot has done so far, each as a description with its target position."""
    values: Values
    """The nominal value of each channel."""
    hidden: frozenset[str]
    """The names of the items that no camera should see."""
    stowed: frozenset[str]
    """The names of the items in drawers, whether open or shut."""
    last_touch: tuple[float, float] | None
    """The world (x, y) of the helper's hand when it was last in the scene, if it ever was."""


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
