"""Detects which of a checkpoint's choices the robot first attempts, and which it first commits to."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from memobench.core.scene import Array
from memobench.sim import predicates
from memobench.sim.entities import Button, Control, State
from memobench.sim.world import World
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.subtasks import Press, Repeat, Subtask

COMMIT_STEPS = 3
"""The number of consecutive steps for which an attempt or a commit must hold, so that a bump is neither."""
HOVER_STEPS = 10
"""The number of steps for which open fingers must stay at a choice, so that passing by is no attempt."""
PRESS_STROKE = 0.015
"""In metres. The hand has tried a press once it has gone down this far near the button."""
DOOR_STROKE = 0.35
"""The hand has tried a door once it has pulled by this share of the handle's travel."""


class Debouncer:
    """Fires once when a condition turns true and stays true for `steps` steps."""

    def __init__(self, already: bool = False, steps: int = COMMIT_STEPS) -> None:
        self._steps, self._streak = steps, steps if already else 0

    def fires(self, holds: bool) -> bool:
        self._streak = self._streak + 1 if holds else 0
        return self._streak == self._steps


class ChoiceDebouncer:
    """A `Debouncer` for each choice of a checkpoint. `already` tells where the condition holds at first."""

    def __init__(
        self, subtasks: Mapping[str, Subtask], already: Callable[[Subtask], bool], steps: int = COMMIT_STEPS
    ) -> None:
        self._each = [(label, one, Debouncer(already(one), steps)) for label, one in subtasks.items()]

    def fired(self, holds: Callable[[Subtask], bool]) -> list[str]:
        """Takes one step's condition, and returns the labels of the choices for which it fires."""
        return [label for label, subtask, debouncer in self._each if debouncer.fires(holds(subtask))]


class RepetitionCounter:
    """Counts presses of a button, or the times that a door was opened and then shut."""

    def __init__(self, counted: Button | Control, world: World) -> None:
        self._counted, self.count = counted, 0
        self._onset, self._opened = Debouncer(self._activated(world)), False

    def update(self, world: World) -> None:
        self._opened |= self._onset.fires(self._activated(world))
        if self._opened and (isinstance(self._counted, Button) or predicates.is_shut(world, self._counted)):
            self.count, self._opened = self.count + 1, False

    def _activated(self, world: World) -> bool:
        if isinstance(self._counted, Button):
            return predicates.pressed(world, self._counted)
        return predicates.is_open(world, self._counted)


class PressDetector:
    """Detects a press, or a count and its bell, that is a step of an act and not a checkpoint's choice."""

    def __init__(self, press: Press, world: World) -> None:
        self._press, self._made = press, False
        self._onset = Debouncer(predicates.pressed(world, press.button))
        self._counter = RepetitionCounter(press.counted, world) if isinstance(press, Repeat) else None

    def update(self, world: World) -> bool:
        """Returns whether it has been made."""
        counted = True
        if self._counter and isinstance(self._press, Repeat):
            self._counter.update(world)
            counted = self._counter.count == self._press.times
        self._made |= self._onset.fires(predicates.pressed(world, self._press.button)) and counted
        return self._made


class StrokeCounter:
    """Counts the hand's attempts to work a button or a door, whether or not they move it.

    An attempt is a stroke in the direction that would work it, made near it. The hand must come back by as
    much before the next stroke counts, so a pause or a tremor adds none. Strokes are measured from where the
    hand turned, which a constant aiming error does not change.
    """

    def __init__(self, repeat: Repeat, world: World) -> None:
        self._repeat, self.count = repeat, 0
        if isinstance(counted := repeat.counted, Button):
            self._start = self._end = counted.top.locate(world, 0.0)[0]
            self._direction, self._stroke = np.array([0, 0, -1.0]), PRESS_STROKE
        else:
            self._start, self._end = (counted.handle.locate(world, at)[0] for at in (0.0, counted.travel))
            length = math.dist(self._start, self._end)
            self._direction, self._stroke = (self._end - self._start) / length, DOOR_STROKE * length
        self._turn = float(world.hand @ self._direction)
        self._forward = self._counted = False

    def update(self, world: World) -> None:
        depth, sign = float(world.hand @ self._direction), 1 if self._forward else -1
        if sign * (depth - self._turn) > 0:
            self._turn = depth
        elif abs(depth - self._turn) > self._stroke:
            self._turn, self._forward, self._counted = depth, not self._forward, False
        if self._forward and not self._counted and self._is_near(world):
            self.count, self._counted = self.count + 1, True

    def _is_near(self, world: World) -> bool:
        hand, middle = world.hand, (self._start + self._end) / 2
        aside = math.dist(hand[:2], middle[:2])
        return bool(
            (world.closing or isinstance(self._repeat.counted, Button))
            and hand[2] - middle[2] < predicates.REACH
            and aside < predicates.MISS_REACH + math.dist(self._start, middle)
            and aside < math.dist(hand[:2], self._repeat.target(world)[:2])
        )


class MissedGraspDetector:
    """Detects reaches that miss: fingers that close on nothing near a choice, or that stay open there.

    A grasp is attributed by where it begins. Only the first counts, because a policy usually carries on as if
    it had succeeded, so later misses do not show what it intended.
    """

    def __init__(self, subtasks: Mapping[str, Subtask], world: World) -> None:
        self._subtasks, self._closing, self._first_grasp = subtasks, world.closing, True
        self._hovers = ChoiceDebouncer(subtasks, lambda subtask: subtask.hovered(world), HOVER_STEPS)
        self.ambiguous = False
        """Whether the present grasp began between two choices. If so, touching one of them is no attempt."""

    def update(self, world: World) -> list[str]:
        """Returns the labels of the choices that a miss was aimed at, at the step when that becomes known."""
        begins, self._closing = world.closing and not self._closing, world.closing
        self.ambiguous &= world.closing
        near = {label: one for label, one in self._subtasks.items() if begins and one.missed(world)}
        if not near and self._first_grasp:
            return self._hovers.fired(lambda one: one.hovered(world) and self._is_nearest(one, world))
        if not near:
            return []
        intended = [label for label, subtask in near.items() if self._is_nearest(subtask, world)]
        self.ambiguous = not intended and not any(subtask.attempted(world) for subtask in near.values())
        first, self._first_grasp = self._first_grasp, False
        return intended if first else []

    def _is_nearest(self, subtask: Subtask, world: World) -> bool:
        hand = world.hand[:2]
        least = math.dist(hand, subtask.target(world)[:2]) + predicates.MISS_MARGIN
        others = (other for other in self._subtasks.values() if other.subject != subtask.subject)
        return all(math.dist(hand, other.target(world)[:2]) >= least for other in others)


class FirstReachDetector:
    """Finds the choice nearest to the robot's first reach, however little nearer it is than another.

    A reach is a grasp near a choice, or a stroke down to a button and up again. That is too weak a sign to
    be an attempt, and only serves to recognise a policy that goes on after a miss.
    """

    def __init__(self, subtasks: Mapping[str, Subtask], world: World) -> None:
        self._subtasks, self._closing = subtasks, world.closing
        self._buttons = [label for label, one in subtasks.items() if type(one) is Press]
        self._turn, self._descending = world.hand.copy(), False
        self.nearest: str | None = None

    def update(self, world: World) -> None:
        if self.nearest is not None:
            return
        begins, self._closing = world.closing and not self._closing, world.closing
        if begins and (near := [label for label, one in self._subtasks.items() if one.missed(world)]):
            self.nearest = min(near, key=lambda label: self._aside(label, world.hand, world))
        elif self._buttons:
            self._follow_stroke(world)

    def _follow_stroke(self, world: World) -> None:
        rise = world.hand[2] - self._turn[2]
        if (rise < 0) == self._descending:
            self._turn = world.hand.copy()
        elif abs(rise) > PRESS_STROKE:
            if self._descending:
                label = min(self._buttons, key=lambda label: self._aside(label, self._turn, world))
                low = self._turn[2] - self._subtasks[label].target(world)[2] < predicates.REACH
                if low and self._aside(label, self._turn, world) < predicates.MISS_REACH:
                    self.nearest = label
            self._turn, self._descending = world.hand.copy(), not self._descending

    def _aside(self, label: str, hand: Array, world: World) -> float:
        return math.dist(hand[:2], self._subtasks[label].target(world)[:2])


class PoseSnapshot:
    """A copy of a world's pose at one step, indexed by channel like the world itself."""

    def __init__(self, world: World) -> None:
        self._pose, self._channels = world.pose, world.scene.layout.channels

    def __getitem__(self, channel: str) -> Array:
        return self._pose[self._channels[channel]]


class ChoiceDetector:
    """Tracks one checkpoint. `attempt` and `commit` are the labels of choices, or None.

    A condition that already holds when the detector is made does not count.

    Args:
        ignoring: Choices whose subject is one of these objects are not tracked.
    """

    def __init__(self, checkpoint: Checkpoint, world: World, ignoring: Collection[object] = ()) -> None:
        self.before: State = PoseSnapshot(world)
        self.commit: str | None = None
        self.attempt: str | None = None
        self.ready = False
        """Whether the robot has done what must come before the choice, such as picking up the item."""
        self._subtasks = {
            label: option[0]
            for label, option in checkpoint.choices.items()
            if option[0].subject not in ignoring
        }
        self._options = [option[0] for option in checkpoint.options.values()]
        repeat = self._options[0]
        self._counter = RepetitionCounter(repeat.counted, world) if isinstance(repeat, Repeat) else None
        self._strokes = StrokeCounter(repeat, world) if isinstance(repeat, Repeat) else None
        self._commits = ChoiceDebouncer(self._subtasks, lambda subtask: subtask.committed(world, self.before))
        self._attempts = ChoiceDebouncer(self._subtasks, lambda subtask: subtask.attempted(world))
        self._misses = MissedGraspDetector(self._subtasks, world)
        self.first_reach = FirstReachDetector(self._subtasks, world)

    def update(self, world: World) -> None:
        if self._counter and self._strokes:
            self._counter.update(world)
            self._strokes.update(world)
        self.ready = self.ready or any(subtask.ready(world) for subtask in self._options)
        if self.attempt is None:
            self.first_reach.update(world)
            missed = self._misses.update(world)
            fired = self._attempts.fired(lambda one: one.attempted(world) and not self._misses.ambiguous)
            self.attempt = self._nearest_choice(fired or missed, world)
        fired = self._commits.fired(lambda subtask: subtask.committed(world, self.before))
        self.commit = self._nearest_choice(fired, world)

    def attempted_count(self) -> str | None:
        """Returns the label of the number of attempts at a count, if some of them did not register."""
        if self._counter and self._strokes and self._strokes.count > self._counter.count:
            return self._count_label(self._strokes.count)
        return None

    def _nearest_choice(self, labels: list[str], world: World) -> str | None:
        """Returns the label whose target is nearest the hand or, for a count, the label of the count made."""
        if not labels:
            return None
        offsets = {label: self._subtasks[label].target(world) - world.hand for label in labels}
        label = min(labels, key=lambda label: float((offsets[label] ** 2).sum()))
        if self._counter is None or not isinstance(self._subtasks[label], Repeat):
            return label
        return self._count_label(self._counter.count)

    def _count_label(self, count: int) -> str:
        counts = {name: one.times for name, one in self._subtasks.items() if isinstance(one, Repeat)}
        return next((name for name, times in counts.items() if times == count), str(count))
