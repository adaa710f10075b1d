"""Judges an episode's checkpoints in order. Each episode gets a new judge."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.record import FAILURE_OF, CheckpointRecord, FailureMode, Outcome
from memobench.envs.native.choice_detector import Ballot, Snapshot
from memobench.sim.entities import Item, State
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.episode_spec import Act, Decision
from memobench.tasks.event_log import Event
from memobench.tasks.subtasks import Deed, Put


@dataclass
class Hearing:
    """A checkpoint that is being listened for, from the start of the chores that lead up to it."""

    checkpoint: Checkpoint
    events: list[Event]
    """The log as it will stand when the choice comes up."""
    right: tuple[str, ...]
    ballot: Ballot
    opened: int | None = None
    """When the lead-up was finished."""


class Judge:
    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.events: list[Event] = []
        self.spans: dict[Event, tuple[int, int]] = {}
        """From when until when each event could be seen."""
        self.verdicts: list[CheckpointRecord] = []
        self.failure: FailureMode | None = None
        self.hearing: Hearing | None = None
        self._decisions = decisions
        self._asked_at: list[int] = []
        self._agenda: deque[Checkpoint | Deed | Event] = deque()
        self._owed: deque[Deed] = deque()
        self._goal: dict[Item, Put] = {}
        self._before: State = {}
        self._streak = self._since = 0

    @property
    def current(self) -> Checkpoint | Deed | None:
        """The checkpoint or the chore that is due. None once only the act's goal is left."""
        entry = self._agenda[0] if self._agenda else None
        return None if isinstance(entry, Event) else entry

    @property
    def owed(self) -> Deed | None:
        """The deed that must be done next: a chore, a part of the option taken, or putting an item back."""
        return self._owed[0] if self._owed else None

    def witness(self, events: Sequence[Event], time: int) -> None:
        """Log the events of a watch segment that starts at `time`."""
        for event in events:
            assert event.cue is not None
            self.events.append(event)
            # What a step of the video does is first seen in the frame after it.
            self.spans[event] = time + event.cue.start + 1, time + event.cue.stop + 1

    def begin(self, act: Act, world: World, time: int) -> None:
        self._agenda, self._goal, self._since = deque(act.agenda), {}, time
        self._take_up(world, time)

    def update(self, world: World, time: int) -> bool:
        """Look at the world after a step. Returns whether the act is over, for better or worse."""
        hearing = self.hearing
        if hearing and hearing.ballot.commit is None:
            hearing.ballot.update(world)
            if (commit := hearing.ballot.commit) is not None:
                if commit not in hearing.right:
                    self._fail(hearing, commit, time)
                    return True
                if hearing.opened is not None:
                    self._owed.extend(hearing.checkpoint.choices[commit])
        if self._owed:
            self._follow(world, time)
        if not self._agenda and not self._owed:
            # The goal: all that the robot set down in this act is still where it belongs.
            self._owed.extend(put for put in self._goal.values() if not put.done(world, self._before))
            return not self._owed
        return False

    def time_up(self, time: int) -> None:
        hearing = self.hearing
        self.failure = "execution_failure"
        if hearing is None:
            return
        ballot = hearing.ballot
        chosen = ballot.commit if ballot.commit is not None or hearing.opened is None else ballot.attempt
        if chosen is not None:
            self._fail(hearing, chosen, time)
        elif hearing.opened is not None and ballot.ready:
            self.failure = "no_attempt"
            self._rule(hearing, "idle", None, time)

    def records(self) -> list[CheckpointRecord]:
        """The verdicts, and then the checkpoints that never came up."""
        left = self._decisions[len(self.verdicts) :]
        return self.verdicts + [_record(d.checkpoint, d.events, "unreached") for d in left]

    def _follow(self, world: World, time: int) -> None:
        deed = self._owed[0]
        self._streak = self._streak + 1 if deed.done(world, self._before) else 0
        if self._streak < deed.hold:
            return
        self._owed.popleft()
        self._streak = 0
        if isinstance(deed, Put):
            self._goal[deed.item] = deed
        if self._owed or not self._agenda:
            return
        if isinstance(self._agenda.popleft(), Checkpoint):
            hearing, self.hearing = self.hearing, None
            assert hearing is not None and hearing.ballot.commit is not None
            self._rule(hearing, "passed", hearing.ballot.commit, time)
            self._agenda.extendleft(hearing.checkpoint.noted(hearing.ballot.commit))
        self._take_up(world, time)

    def _take_up(self, world: World, time: int) -> None:
        """Start on the head of the agenda."""
        while self._agenda and isinstance(event := self._agenda[0], Event):
            self.events.append(event)
            self.spans[event] = self._since, time
            self._agenda.popleft()
        self._before, self._since = Snapshot(world), time
        if self.hearing is None:
            self.hearing = self._listen(world)
        current, hearing = self.current, self.hearing
        if isinstance(current, Deed):
            self._owed.append(current)
        elif hearing is not None:
            hearing.opened = time
            if hearing.ballot.commit is None:
                hearing.ballot = Ballot(hearing.checkpoint, world)
            else:
                self._owed.extend(hearing.checkpoint.choices[hearing.ballot.commit])

    def _listen(self, world: World) -> Hearing | None:
        """A commit during the lead-up counts too, or searching then would pay."""
        events, touched = list(self.events), list[object]()
        for entry in self._agenda:
            if isinstance(entry, Checkpoint):
                return Hearing(entry, events, entry.right(events), Ballot(entry, world, touched))
            if isinstance(entry, Event):
                events.append(entry)
            else:
                touched.append(entry.subject)
        return None

    def _fail(self, hearing: Hearing, chosen: str, time: int) -> None:
        checkpoint = hearing.checkpoint
        outcome: Outcome = "wrong"
        if chosen in hearing.right:
            outcome, self.failure = "fumbled", "execution_failure"
        elif chosen in checkpoint.stale(hearing.events, self._asked_at):
            outcome, self.failure = "stale", "stale_memory"
        elif checkpoint.looks_alike(chosen, hearing.right):
            self.failure = "reference_drift"
        else:
            self.failure = FAILURE_OF[checkpoint.operation]
        self._rule(hearing, outcome, chosen, time)

    def _rule(self, hearing: Hearing, outcome: Outcome, chosen: str | None, time: int) -> None:
        opened = time if hearing.opened is None else hearing.opened
        committed = hearing.ballot.commit is not None
        self.verdicts.append(
            _record(hearing.checkpoint, hearing.events, outcome, chosen, committed, opened, time)
        )
        self._asked_at.append(len(hearing.events))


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
