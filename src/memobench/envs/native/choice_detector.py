"""Watches for the first attempt and the first commit among a checkpoint's choices."""

import math
from collections.abc import Collection, Mapping

from memobench.core.scene import Array
from memobench.sim import predicates
from memobench.sim.entities import Button, Control, State
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.subtasks import Repeat, Subtask

COMMIT_STEPS = 3
"""For how many steps an attempt or a commit must hold, so that a bump is neither."""
HOVER_STEPS = 10
"""For how many open fingers must stay at a choice to be an attempt, so that passing by is none."""


class Debouncer:
    """Fires once a condition that was false has held for so many steps."""

    def __init__(self, already: bool = False, steps: int = COMMIT_STEPS) -> None:
        self._steps, self._streak = steps, steps if already else 0

    def fires(self, holds: bool) -> bool:
        self._streak = self._streak + 1 if holds else 0
        return self._streak == self._steps


class RepetitionCounter:
    """Counts presses of a button, or the times that a door was opened and then shut."""

    def __init__(self, counted: Button | Control, world: World) -> None:
        self._counted, self.count = counted, 0
        self._onset, self._opened = Debouncer(self._worked(world)), False

    def update(self, world: World) -> None:
        self._opened |= self._onset.fires(self._worked(world))
        if self._opened and (isinstance(self._counted, Button) or predicates.is_shut(world, self._counted)):
            self.count, self._opened = self.count + 1, False

    def _worked(self, world: World) -> bool:
        if isinstance(self._counted, Button):
            return predicates.pressed(world, self._counted)
        return predicates.is_open(world, self._counted)


class MissedGraspDetector:
    """Reaches that miss: fingers that close on air near a choice, or stay open there.

    A grab is judged by where it begins. After its first grab a policy goes on blindly, so later misses say
    nothing of what it meant.
    """

    def __init__(self, subtasks: Mapping[str, Subtask], world: World) -> None:
        self._subtasks, self._closing, self._first = subtasks, world.closing, True
        self._hovers = {
            label: Debouncer(subtask.hovered(world), HOVER_STEPS) for label, subtask in subtasks.items()
        }
        self.astray = False
        """Whether the present grab began between two choices. Whichever it then brushes was not meant."""

    def update(self, world: World) -> list[str]:
        """The choices that a miss was meant for, at the step when that is known."""
        begins, self._closing = world.closing and not self._closing, world.closing
        self.astray &= world.closing
        near = {
            label: subtask for label, subtask in self._subtasks.items() if begins and subtask.missed(world)
        }
        if not near:
            return [
                label
                for label, subtask in self._subtasks.items()
                if self._first
                and self._hovers[label].fires(subtask.hovered(world) and self._is_nearest(subtask, world))
            ]
        meant = [label for label, subtask in near.items() if self._is_nearest(subtask, world)]
        self.astray = not meant and not any(subtask.attempted(world) for subtask in near.values())
        first, self._first = self._first, False
        return meant if first else []

    def _is_nearest(self, subtask: Subtask, world: World) -> bool:
        hand = world.hand[:2]
        least = math.dist(hand, subtask.target(world)[:2]) + predicates.MISS_MARGIN
        rivals = (other for other in self._subtasks.values() if other.subject != subtask.subject)
        return all(math.dist(hand, rival.target(world)[:2]) >= least for rival in rivals)


class PoseSnapshot:
    """A world's channels as they were."""

    def __init__(self, world: World) -> None:
        self._pose, self._channels = world.pose, world.scene.layout.channels

    def __getitem__(self, channel: str) -> Array:
        return self._pose[self._channels[channel]]


class ChoiceDetector:
    def __init__(self, checkpoint: Checkpoint, world: World, ignoring: Collection[object] = ()) -> None:
        """Choices that touch anything in `ignoring` are left out. What holds already is no choice."""
        self.before: State = PoseSnapshot(world)
        self.commit: str | None = None
        self.attempt: str | None = None
        self.ready = False
        """Whether the robot got as far as having a choice to make."""
        self._subtasks = {
            label: option[0]
            for label, option in checkpoint.choices.items()
            if option[0].subject not in ignoring
        }
        self._options = [option[0] for option in checkpoint.options.values()]
        repeat = self._options[0]
        self._tally = RepetitionCounter(repeat.counted, world) if isinstance(repeat, Repeat) else None
        self._commits = {
            label: Debouncer(subtask.committed(world, self.before))
            for label, subtask in self._subtasks.items()
        }
        self._attempts = {
            label: Debouncer(subtask.attempted(world)) for label, subtask in self._subtasks.items()
        }
        self._grabs = MissedGraspDetector(self._subtasks, world)

    def update(self, world: World) -> None:
        if self._tally:
            self._tally.update(world)
        self.ready = self.ready or any(subtask.ready(world) for subtask in self._options)
        if self.attempt is None:
            missed = self._grabs.update(world)
            fired = [
                label
                for label, subtask in self._subtasks.items()
                if self._attempts[label].fires(subtask.attempted(world) and not self._grabs.astray)
            ]
            self.attempt = self._pick(fired or missed, world)
        fired = [
            label
            for label, subtask in self._subtasks.items()
            if self._commits[label].fires(subtask.committed(world, self.before))
        ]
        self.commit = self._pick(fired, world)

    def _pick(self, labels: list[str], world: World) -> str | None:
        """Of choices made at the same step, the one nearest the hand."""
        if not labels:
            return None
        label = min(
            labels, key=lambda label: float(((self._subtasks[label].target(world) - world.hand) ** 2).sum())
        )
        if self._tally is None or not isinstance(self._subtasks[label], Repeat):
            return label
        count = self._tally.count
        named = (
            name
            for name, subtask in self._subtasks.items()
            if isinstance(subtask, Repeat) and subtask.times == count
        )
        return next(named, str(count))
