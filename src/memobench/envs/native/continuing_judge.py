"""Judges an episode that goes on after a failure."""

from collections.abc import Sequence

from msgspec.structs import replace

from memobench.core.record import FailureMode, Outcome
from memobench.envs.native.cue_timing import needed_events
from memobench.envs.native.judge import ActiveCheckpoint, Judge, unreached
from memobench.sim.world import World
from memobench.tasks.episode_spec import Act, Decision
from memobench.tasks.event_log import Event
from memobench.tasks.subtasks import Subtask
from memobench.tasks.timetable import event_spans


class ContinuingJudge(Judge):
    """Gives each question a verdict of its own.

    After each act the table is put as the script has it, so the event log is the script's, whatever the robot
    did. Call `end_act` when an act has ended, in any way.
    """

    def __init__(self, decisions: Sequence[Decision]) -> None:
        super().__init__(decisions)
        self.failures: list[tuple[str | None, FailureMode]] = []
        """For each act that failed, the name of its question if that is what failed, and the mode."""
        self.chores = self.chores_failed = 0
        self.during_acts: set[Event] = set()
        """The events that the helper showed while the robot worked."""
        self._undone: set[Event] = set()
        """The events that the robot was to make, and did not."""
        self._act, self._start, self._asked = Act(""), 0, 0

    def begin(self, act: Act, world: World, time: int) -> None:
        self._act, self._start, self._asked, self.failure = act, time, len(self.verdicts), None
        if act.meanwhile:
            self.log_watched(act.meanwhile.events, time)
            self.during_acts.update(act.meanwhile.events)
        super().begin(act, world, time)

    def end_act(self, time: int) -> None:
        """Closes the act at step `time`, and drops whatever the robot left undone."""
        act, decision = self._act, self._decisions[min(self._asked, len(self._decisions) - 1)]
        if not act.is_chore and len(self.verdicts) == self._asked:
            self.verdicts.append(unreached(decision.checkpoint, decision.events))
        verdict = None if act.is_chore else self.verdicts[-1]
        by_choice = verdict is not None and verdict.outcome not in ("passed", "unreached")
        if not by_choice and (self.failure or any(isinstance(entry, Subtask) for entry in act.entries)):
            self.chores, self.chores_failed = self.chores + 1, self.chores_failed + bool(self.failure)
        if self.failure:
            self.failures.append((decision.checkpoint.name if by_choice else None, self.failure))
        for event in self._remaining:
            if isinstance(event, Event):
                self.events.append(event)
                self.spans[event] = self._start, time
                self._undone.add(event)
        if verdict and verdict.chosen != decision.right[decision.checkpoint.expert_choice]:
            after = act.entries[act.entries.index(decision.checkpoint) :]
            self._undone.update(entry for entry in after if isinstance(entry, Event))
        self._remaining.clear()
        self._due_subtasks.clear()
        self.active, self._press, self._streak, self._committed = None, None, 0, False
        self.failure = self.failures[0][1] if self.failures else None

    def log_scripted(self, act: Act, time: int) -> None:
        """Logs the events of an act that starts at step `time`, as if the expert did it."""
        spans = dict(event_spans(act, time))
        self.events += spans
        self.spans |= spans
        self.during_acts.update(act.meanwhile.events if act.meanwhile else ())

    def skip(self, act: Act, time: int) -> None:
        """Takes an act that starts at step `time` as done by the expert, and its question as passed."""
        self.log_scripted(act, time)
        if not act.is_chore:
            decision = self._decisions[len(self.verdicts)]
            record = unreached(decision.checkpoint, decision.events)
            chosen, end = decision.right[decision.checkpoint.expert_choice], time + act.nominal_steps
            self.verdicts.append(
                replace(record, outcome="passed", chosen=chosen, committed=True, opened=time, step=end)
            )

    def _log_at(self, coming: Sequence[Event]) -> Sequence[Event]:
        return self._decisions[len(self.verdicts)].events

    def _stale(self, active: ActiveCheckpoint) -> set[str]:
        """Only an overwritten value is stale, since among many questions every option was right once."""
        return active.checkpoint.stale(active.events, ())

    def _give_verdict(
        self, active: ActiveCheckpoint, outcome: Outcome, chosen: str | None, time: int
    ) -> None:
        super()._give_verdict(active, outcome, chosen, time)
        needed = needed_events(active.checkpoint, active.events)
        self.verdicts[-1] = replace(
            self.verdicts[-1],
            cue_spans=tuple(self.spans[event] for event in needed if event in self.spans),
            cue_hidden=not self._undone.isdisjoint(needed),
        )
