"""Judges an episode's checkpoints in order. Each episode gets a new judge."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.record import FAILURE_OF, CheckpointRecord, FailureMode, Outcome
from memobench.envs.native.choice_detector import ChoiceDetector, PoseSnapshot
from memobench.sim.entities import Item, State
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.episode_spec import Act, Decision
from memobench.tasks.event_log import Event
from memobench.tasks.subtasks import Put, Subtask


@dataclass
class ActiveCheckpoint:
    """A checkpoint whose choice is being detected, from the start of the subtasks that lead up to it."""

    checkpoint: Checkpoint
    events: list[Event]
    """The log as it will stand when the choice comes up."""
    right: tuple[str, ...]
    detector: ChoiceDetector
    opened: int | None = None
    """When the lead-up was finished."""


class Judge:
    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.events: list[Event] = []
        self.spans: dict[Event, tuple[int, int]] = {}
        """From when until when each event could be seen."""
        self.verdicts: list[CheckpointRecord] = []
        self.failure: FailureMode | None = None
        self.active: ActiveCheckpoint | None = None
        self._decisions = decisions
        self._asked_at: list[int] = []
        self._agenda: deque[Checkpoint | Subtask | Event] = deque()
        self._owed: deque[Subtask] = deque()
        self._goal: dict[Item, Put] = {}
        self._before: State = {}
        self._streak = self._since = 0

    @property
    def current(self) -> Checkpoint | Subtask | None:
        """The checkpoint or the required subtask that is due. None once only the act's goal is left."""
        entry = self._agenda[0] if self._agenda else None
        return None if isinstance(entry, Event) else entry

    @property
    def due_subtask(self) -> Subtask | None:
        """The subtask that is due: a required one, part of the option taken, or putting an item back."""
        return self._owed[0] if self._owed else None

    def witness(self, events: Sequence[Event], time: int) -> None:
        """Log the events of a watch segment that starts at `time`."""
        for event in events:
            assert event.cue is not None
            self.events.append(event)
            # What a step of the video does is first seen in the frame after it.
            self.spans[event] = time + event.cue.start + 1, time + event.cue.stop + 1

    def begin(self, act: Act, world: World, time: int) -> None:
        self._agenda, self._goal, self._since = deque(act.entries), {}, time
        self._take_up(world, time)

    def update(self, world: World, time: int) -> bool:
        """Look at the world after a step. Returns whether the act is over, for better or worse."""
        active = self.active
        if active and active.detector.commit is None:
            active.detector.update(world)
            if (commit := active.detector.commit) is not None:
                if commit not in active.right:
                    self._fail(active, commit, time)
                    return True
                if active.opened is not None:
                    self._owed.extend(active.checkpoint.choices[commit])
        if self._owed:
            self._follow(world, time)
        if not self._agenda and not self._owed:
            # The goal: all that the robot set down in this act is still where it belongs.
            self._owed.extend(put for put in self._goal.values() if not put.done(world, self._before))
            return not self._owed
        return False

    def time_up(self, time: int) -> None:
        active = self.active
        self.failure = "execution_failure"
        if active is None:
            return
        detector = active.detector
        chosen = detector.commit if detector.commit is not None or active.opened is None else detector.attempt
        if chosen is not None:
            self._fail(active, chosen, time)
        elif active.opened is not None and detector.ready:
            self.failure = "no_attempt"
            self._rule(active, "idle", None, time)

    def records(self) -> list[CheckpointRecord]:
        """The verdicts, and then the checkpoints that never came up."""
        left = self._decisions[len(self.verdicts) :]
        return self.verdicts + [_record(d.checkpoint, d.events, "unreached") for d in left]

    def _follow(self, world: World, time: int) -> None:
        subtask = self._owed[0]
        self._streak = self._streak + 1 if subtask.done(world, self._before) else 0
        if self._streak < subtask.hold:
            return
        self._owed.popleft()
        self._streak = 0
        if isinstance(subtask, Put):
            self._goal[subtask.item] = subtask
        if self._owed or not self._agenda:
            return
        if isinstance(self._agenda.popleft(), Checkpoint):
            active, self.active = self.active, None
            assert active is not None and active.detector.commit is not None
            self._rule(active, "passed", active.detector.commit, time)
            self._agenda.extendleft(active.checkpoint.events_on_pass(active.detector.commit))
        self._take_up(world, time)

    def _take_up(self, world: World, time: int) -> None:
        """Start on the head of the agenda."""
        while self._agenda and isinstance(event := self._agenda[0], Event):
            self.events.append(event)
            self.spans[event] = self._since, time
            self._agenda.popleft()
        self._before, self._since = PoseSnapshot(world), time
        if self.active is None:
            self.active = self._listen(world)
        current, active = self.current, self.active
        if isinstance(current, Subtask):
            self._owed.append(current)
        elif active is not None:
            active.opened = time
            if active.detector.commit is None:
                active.detector = ChoiceDetector(active.checkpoint, world)
            else:
                self._owed.extend(active.checkpoint.choices[active.detector.commit])

    def _listen(self, world: World) -> ActiveCheckpoint | None:
        """A commit during the lead-up counts too, or searching then would pay."""
        events, touched = list(self.events), list[object]()
        for entry in self._agenda:
            if isinstance(entry, Checkpoint):
                return ActiveCheckpoint(
                    entry, events, entry.right(events), ChoiceDetector(entry, world, touched)
                )
            if isinstance(entry, Event):
                events.append(entry)
            else:
                touched.append(entry.subject)
        return None

    def _fail(self, active: ActiveCheckpoint, chosen: str, time: int) -> None:
        checkpoint = active.checkpoint
        outcome: Outcome = "wrong"
        if chosen in active.right:
            outcome, self.failure = "fumbled", "execution_failure"
        elif chosen in checkpoint.stale(active.events, self._asked_at):
            outcome, self.failure = "stale", "stale_memory"
        elif checkpoint.looks_alike(chosen, active.right):
            self.failure = "reference_drift"
        else:
            self.failure = FAILURE_OF[checkpoint.operation]
        self._rule(active, outcome, chosen, time)

    def _rule(self, active: ActiveCheckpoint, outcome: Outcome, chosen: str | None, time: int) -> None:
        opened = time if active.opened is None else active.opened
        committed = active.detector.commit is not None
        self.verdicts.append(
            _record(active.checkpoint, active.events, outcome, chosen, committed, opened, time)
        )
        self._asked_at.append(len(active.events))


def _record(
    checkpoint: Checkpoint, events: Sequence[Event], outcome: Outcome, chosen: str | None = None,
    committed: bool = False, opened: int | None = None, step: int | None = None,
) -> CheckpointRecord:  # fmt: skip
    right, options = checkpoint.right(events), checkpoint.options
    return CheckpointRecord(
        name=checkpoint.name,
        operation=checkpoint.operation,
        outcome=outcome,
        expected=right,
        chosen=chosen,
        step=step,
        chance=len(right) / len(options),
        committed=committed,
        opened=opened,
        options=tuple(options),
        storage_level=checkpoint.storage_level(events),
        memory=checkpoint.text(checkpoint.evidence(events)),
    )
