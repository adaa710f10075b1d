"""Judges an episode's checkpoints in order. Each episode gets a new judge."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from msgspec.structs import replace

from memobench.core.record import FAILURE_OF, CheckpointRecord, FailureMode, Outcome
from memobench.envs.native.choice_detector import ChoiceDetector, PoseSnapshot, PressDetector
from memobench.envs.native.cue_timing import with_cue_timing
from memobench.sim.entities import Item, State
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.episode_spec import Act, Decision
from memobench.tasks.event_log import Event
from memobench.tasks.subtasks import Press, Put, Subtask


@dataclass
class ActiveCheckpoint:
    """The next checkpoint. It is tracked from the start of the subtasks that lead up to it."""

    checkpoint: Checkpoint
    events: Sequence[Event]
    """The event log as it will be when the choice comes up."""
    right: tuple[str, ...]
    detector: ChoiceDetector
    opened: int | None = None
    """The step at which the subtasks before the choice were finished, or None."""


class Judge:
    """Follows the subtasks and checkpoints of each act, logs the events, and records each verdict."""

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.events: list[Event] = []
        self.spans: dict[Event, tuple[int, int]] = {}
        """For each event, the first step at which it was visible, and the exclusive last."""
        self.verdicts: list[CheckpointRecord] = []
        self.failure: FailureMode | None = None
        self.active: ActiveCheckpoint | None = None
        self._decisions = decisions
        self._log_lengths: list[int] = []
        self._remaining: deque[Checkpoint | Subtask | Event] = deque()
        self._due_subtasks: deque[Subtask] = deque()
        self._placements: dict[Item, Put] = {}
        self._before: State = {}
        self._streak = self._entry_start = 0
        self._committed = False
        self._press: PressDetector | None = None

    @property
    def current(self) -> Checkpoint | Subtask | None:
        """The checkpoint or subtask that is due, or None if only the act's final goal remains."""
        entry = self._remaining[0] if self._remaining else None
        return None if isinstance(entry, Event) else entry

    @property
    def due_subtask(self) -> Subtask | None:
        """The next subtask: one of the act's own, a part of the chosen option, or putting an item back."""
        return self._due_subtasks[0] if self._due_subtasks else None

    def log_watched(self, events: Sequence[Event], time: int) -> None:
        """Logs the events of a watch segment that starts at step `time`."""
        for event in events:
            assert event.cue is not None
            self.events.append(event)
            # The effect of an animation step first shows in the next frame.
            self.spans[event] = time + event.cue.start + 1, time + event.cue.stop + 1

    def begin(self, act: Act, world: World, time: int) -> None:
        """Starts judging an act segment at step `time`."""
        self._remaining, self._placements, self._entry_start = deque(act.entries), {}, time
        self._start_next_entry(world, time)

    def update(self, world: World, time: int) -> bool:
        """Checks the world after a step. Returns whether the act has ended, in success or in failure."""
        active = self.active
        if active and active.detector.commit is None:
            active.detector.update(world)
            if (commit := active.detector.commit) is not None:
                if commit not in active.right:
                    self._fail(active, commit, time)
                    return True
                if active.opened is not None:
                    self._follow_choice(active.checkpoint.choices[commit])
        if self._due_subtasks:
            self._check_due_subtask(world, time)
        if not self._remaining and not self._due_subtasks:
            # The act's final goal: every item that the robot put down in it is still in its place.
            self._due_subtasks.extend(
                put for put in self._placements.values() if not put.done(world, self._before)
            )
            return not self._due_subtasks
        return False

    def time_out(self, time: int) -> None:
        """Fails the act at its step limit. If there was no commit, the first attempt counts as the choice."""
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
            self._give_verdict(active, "idle", None, time)

    def records(self) -> list[CheckpointRecord]:
        """Returns the verdicts so far, followed by an `unreached` record for each other checkpoint."""
        left = self._decisions[len(self.verdicts) :]
        return self.verdicts + [unreached(d.checkpoint, d.events) for d in left]

    def _follow_choice(self, option: Sequence[Subtask]) -> None:
        """Makes the subtasks of the chosen option due. The first one's commit has been seen already."""
        self._due_subtasks.extend(option)
        self._committed = True

    def _check_due_subtask(self, world: World, time: int) -> None:
        subtask = self._due_subtasks[0]
        if isinstance(subtask, Press) and not self._committed:  # `done` only says that it is up.
            self._press = self._press or PressDetector(subtask, world)
            if not self._press.update(world):
                return
        self._streak = self._streak + 1 if subtask.done(world, self._before) else 0
        if self._streak < subtask.hold:
            return
        self._due_subtasks.popleft()
        self._streak, self._committed, self._press = 0, False, None
        if isinstance(subtask, Put):
            self._placements[subtask.item] = subtask
        if self._due_subtasks or not self._remaining:
            return
        if isinstance(self._remaining.popleft(), Checkpoint):
            active, self.active = self.active, None
            assert active is not None and active.detector.commit is not None
            self._give_verdict(active, "passed", active.detector.commit, time)
            self._remaining.extendleft(active.checkpoint.events_on_pass(active.detector.commit))
        self._start_next_entry(world, time)

    def _start_next_entry(self, world: World, time: int) -> None:
        """Logs any events that come next in the act, and starts on the subtask or checkpoint after them."""
        while self._remaining and isinstance(event := self._remaining[0], Event):
            self.events.append(event)
            self.spans[event] = self._entry_start, time
            self._remaining.popleft()
        self._before, self._entry_start = PoseSnapshot(world), time
        if self.active is None:
            self.active = self._next_checkpoint(world)
        current, active = self.current, self.active
        if isinstance(current, Subtask):
            self._due_subtasks.append(current)
        elif active is not None:
            active.opened = time
            if active.detector.commit is None:
                active.detector = ChoiceDetector(active.checkpoint, world)
            else:
                self._follow_choice(active.checkpoint.choices[active.detector.commit])

    def _next_checkpoint(self, world: World) -> ActiveCheckpoint | None:
        """Starts tracking the act's next checkpoint, if it has one.

        A commit counts even before the choice comes up. Otherwise a policy could search for the answer then.
        """
        coming, touched = list[Event](), list[object]()
        for entry in self._remaining:
            if isinstance(entry, Checkpoint):
                detector, events = ChoiceDetector(entry, world, touched), self._log_at(coming)
                return ActiveCheckpoint(entry, events, entry.right(events), detector)
            if isinstance(entry, Event):
                coming.append(entry)
            else:
                touched.append(entry.subject)
        return None

    def _log_at(self, coming: Sequence[Event]) -> Sequence[Event]:
        """Returns the event log at the next checkpoint, given the robot's events that come before that."""
        return [*self.events, *coming]

    def _stale(self, active: ActiveCheckpoint) -> set[str]:
        return active.checkpoint.stale(active.events, self._log_lengths)

    def _fail(self, active: ActiveCheckpoint, chosen: str, time: int) -> None:
        checkpoint = active.checkpoint
        outcome: Outcome = "wrong"
        if chosen not in active.right:
            chosen = self._intended(active, chosen)
        if chosen in active.right:
            outcome, self.failure = "fumbled", "execution_failure"
        elif chosen in self._stale(active):
            outcome, self.failure = "stale", "stale_memory"
        elif checkpoint.looks_alike(chosen, active.right):
            self.failure = "reference_drift"
        else:
            self.failure = FAILURE_OF[checkpoint.operation]
        self._give_verdict(active, outcome, chosen, time)

    def _intended(self, active: ActiveCheckpoint, chosen: str) -> str:
        """Returns the choice that the policy meant, where its hands made it look like the wrong `chosen`.

        A policy that misses the right option usually goes on to the act's next step as if it had succeeded.
        That step may be a wrong option here, and is then no sign of a wrong memory.
        """
        detector, option = active.detector, active.checkpoint.choices.get(chosen)
        first = detector.attempt if detector.attempt in active.right else detector.first_reach.nearest
        if first in active.right and option and any(_same_move(option[0], s) for s in self._later_steps()):
            return str(first)
        return detector.attempted_count() or chosen

    def _later_steps(self) -> Iterator[Subtask]:
        """Yields what the script has the robot do in this act after the active checkpoint."""
        right = {decision.checkpoint: decision.right for decision in self._decisions}
        for entry in list(dropwhile(lambda entry: not isinstance(entry, Checkpoint), self._remaining))[1:]:
            if isinstance(entry, Checkpoint):
                yield from (entry.options[label][0] for label in right[entry])
            elif isinstance(entry, Subtask):
                yield entry

    def _give_verdict(
        self, active: ActiveCheckpoint, outcome: Outcome, chosen: str | None, time: int
    ) -> None:
        opened = time if active.opened is None else active.opened
        committed = active.detector.commit is not None
        record = unreached(active.checkpoint, active.events)
        record = replace(
            record, outcome=outcome, chosen=chosen, committed=committed, opened=opened, step=time
        )
        self.verdicts.append(with_cue_timing(record, active.checkpoint, active.events, self.spans))
        self._log_lengths.append(len(active.events))


def _same_move(option: Subtask, later: Subtask) -> bool:
    """Returns whether doing `later` would commit to `option`."""
    chooses_place = type(option) is Put
    return option.subject == later.subject and (not chooses_place or option.label == later.label)


def unreached(checkpoint: Checkpoint, events: Sequence[Event]) -> CheckpointRecord:
    """Returns the record of a checkpoint that has no verdict."""
    right, options = checkpoint.right(events), checkpoint.options
    return CheckpointRecord(
        name=checkpoint.name,
        operation=checkpoint.operation,
        outcome="unreached",
        expected=right,
        chosen=None,
        step=None,
        chance=len(right) / len(options),
        options=tuple(options),
        storage_level=checkpoint.storage_level(events),
        memory=checkpoint.text(checkpoint.evidence(events)),
    )
