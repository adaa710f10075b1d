"""The helper who plays the prompt videos.

Every move takes a fixed number of steps, however far it goes, so a video's length cannot tell the answer.
Each returns the `Cue` to pass to `Script.note`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, RATE, TABLE_HEIGHT, Array
from memobench.sim import rotations
from memobench.sim.entities import Button, Control, Item, Place
from memobench.sim.fixtures import Turntable
from memobench.sim.mujoco_models import AGENTVIEW_QUATERNION
from memobench.sim.props import CARD, HANDS, SCREEN
from memobench.tasks.event_log import Cue
from memobench.tasks.nominal_state import Animation, NominalState, Values, control_values, ease

HAND, OTHER_HAND = (hand.name for hand in HANDS)
_UPRIGHT = (1.0, 0.0, 0.0, 0.0)
AWAY = np.array([-0.1, 1.0, 1.1, *_UPRIGHT])
_CARD_SHOWN = np.array([0.17, 0.0, 1.09, *AGENTVIEW_QUATERNION])
_REACH, _LOOK = 12, RATE + 4
_RAISED = np.array([-0.02, 0, 0.085, 0, 0, 0, 0])
_ON, _OFF = np.ones(1), np.zeros(1)


def _at(point: Array) -> Array:
    return np.array([*point[:3], *_UPRIGHT])


def _shift(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Array:
    return np.array([x, y, z, 0, 0, 0, 0])


def _along(start: Array, end: Array, t: float, rise: float = 0.0) -> Array:
    """A pose between two. With `rise` it goes up, over and down."""
    if t >= 1:
        return end
    pose = start + (end - start) * ease(1.5 * t - 0.25 if rise else t)
    pose[2] += rise * ease(3 * min(t, 1 - t))
    pose[3:] /= np.linalg.norm(pose[3:])
    return pose


class Helper:
    def __init__(self, stage: NominalState, play: Callable[[Animation], int], cards: list[str]) -> None:
        """`play` adds a clip to the video, and returns the step at which it starts."""
        self._stage, self._play, self._cards = stage, play, cards

    def wait(self, steps: int) -> int:
        return self._play(Animation(steps, lambda _: {}))

    def show(self, text: str) -> Cue:
        """Hold up a card. Keep it to two lines of about ten letters."""
        if text not in self._cards:
            self._cards.append(text)
        away, corner = np.array([*AWAY[:3], *AGENTVIEW_QUATERNION]), (0.02, 0.115, -0.035)
        self.leave()
        self._stage.update({"card:text": np.array([float(self._cards.index(text))])})
        words = self._stage["card:text"]

        def held(card: Array) -> Values:
            return {CARD.name: card, HAND: _at(card[:3] + corner), "card:text": words}

        self._animate(10, lambda t: held(_along(away, _CARD_SHOWN, t)))
        cue = self._pause(_LOOK + 6, (CARD.name,), (CARD.name,))
        self._animate(10, lambda t: held(_along(_CARD_SHOWN, away, t)))
        self._animate(1, lambda _: {CARD.name: AWAY, HAND: AWAY, "card:text": _OFF})
        return cue

    def flash(self, *lights: str, steps: int = _LOOK) -> Cue:
        """Light lamps, flames or marks. With none, let as much time pass."""
        start = self._animate(steps, lambda _: dict.fromkeys(lights, _ON))
        self._animate(10, lambda _: dict.fromkeys(lights, _OFF))
        return Cue(start, start + steps, lights, lights)

    def point(self, target: Item | Place, *, mark: bool = False) -> Cue:
        """Point at something from just above. With `mark`, a ring lights up round the item meanwhile."""
        spot = self._hold(target) if isinstance(target, Item) else _at(target.pose(self._stage))
        self._reach(spot + _shift(z=0.015))
        if mark and isinstance(target, Item):
            return self.flash(target.mark)
        return self._pause(_LOOK, (HAND,), (HAND,))

    def move(self, item: Item, place: Place) -> Cue:
        """Carry an item to a place, with whatever is stacked on it."""
        stage = self._stage
        here, there = stage[item.name], place.pose(stage)
        self._reach(self._hold(item))
        if max(here[1], there[1]) < OFF_SCENE_Y:
            start = self._carry(item, here, there, 24, rise=0.085)
            stop = start + 24 + 8
        else:  # Most of this trip is out of view, so the item is held up for a moment over the table.
            arriving = here[1] > OFF_SCENE_Y
            shown = (there if arriving else here) + _RAISED
            self._carry(item, here, shown, 16 if arriving else 8)
            start = self.wait(_LOOK)
            self._carry(item, shown, there, 8 if arriving else 16)
            stop = start + _LOOK
        stage.put(item, place)
        self.wait(8)
        return Cue(start, stop, (item.name, HAND), (HAND,))

    def lift(self, item: Item) -> Cue:
        """Raise an item, hold it up, and set it down again. Under a cup, this shows what it covers."""
        rest = self._stage[item.name]
        raised = rest + _RAISED
        shown = [other.name for other in self._stage.items_on(self._stage.places[item])]
        self._reach(self._hold(item))
        self._carry(item, rest, raised, 8)
        cue = self._pause(RATE + 2, (*shown, HAND), (HAND,))
        self._carry(item, raised, rest, 8)
        return cue

    def swap(self, first: Place, second: Place) -> Cue:
        """Slide all that is on two places past each other, with a hand on each side."""
        stage = self._stage
        first, second = sorted((first, second), key=lambda place: -place.pose(stage)[1])
        ends = first.pose(stage), second.pose(stage)
        groups = stage.items_on(first), stage.items_on(second)
        heights = [max((2 * item.half[2] for item in group), default=0.0) for group in groups]
        line = ends[1][:3] - ends[0][:3]
        aside = 0.08 * rotations.turned(line / np.linalg.norm(line), math.pi / 2)

        def at(t: float) -> Values:
            values: dict[str, Array] = {}
            for i, hand in enumerate((HAND, OTHER_HAND)):
                pose = _along(ends[i], ends[1 - i], 1.3 * t - 0.15).copy()
                if t < 1:
                    pose[:3] += (1 - 2 * i) * aside * ease(3.5 * min(t, 1 - t))
                values |= {item.name: pose for item in groups[i]}
                values[hand] = _at(pose[:3] + np.array([0, 0, heights[i]]))
            return values

        self._reach(at(0)[HAND], at(0)[OTHER_HAND])
        start = self._animate(30, at)
        for group, place in zip(groups, (second, first), strict=True):
            for item in group:
                stage.put(item, place)
        return Cue(start, start + 30, (HAND, OTHER_HAND), (HAND, OTHER_HAND))

    def open(self, control: Control) -> Cue:
        """Open a drawer or a door, or turn a knob on."""
        return self._operate(control, control.travel)

    def shut(self, control: Control) -> Cue:
        return self._operate(control, 0.0)

    @contextmanager
    def opened(self, *controls: Control) -> Iterator[None]:
        for control in controls:
            self.open(control)
        yield
        for control in controls:
            self.shut(control)

    def press(self, button: Button) -> Cue:
        """Hold a button down, with its lamp lit."""
        top, depth = _at(button.top.point(self._stage)), button.part.joint.limits[1]
        down = top - _shift(z=depth)
        self._reach(top + _shift(z=0.02))
        above = self._stage[HAND]
        start = self._animate(_LOOK, lambda _: {HAND: down, button.part.name: depth * _ON, button.lamp: _ON})
        self._animate(4, lambda t: {HAND: _along(top, above, t), button.part.name: _OFF, button.lamp: _OFF})
        return Cue(start, start + _LOOK, (HAND,), (button.lamp, HAND))

    def spin(self, turntable: Turntable, notches: int) -> Cue:
        """Turn it by whole places, anticlockwise if positive. What was on `places[i]` ends on
        `places[i + notches]`. The disc then looks, and is, as it was."""
        stage, name, places = self._stage, turntable.body.name, turntable.places
        rest, angle = stage[name], 2 * math.pi * notches / len(places)
        riders = {item: i for i, place in enumerate(places) for item in stage.items_on(place)}
        poses = {item.name: stage[item.name] for item in riders}
        rim = _at(rest[:3] + np.array([0, 0.165, 0.012]))

        def at(t: float) -> Values:
            turn = angle * ease(t)
            values = {
                item: np.array([*(rest[:3] + rotations.turned(pose[:3] - rest[:3], turn)), *pose[3:]])
                for item, pose in poses.items()
            }
            values[name] = np.array([*rest[:3], *rotations.product(rotations.yaw_quaternion(turn), rest[3:])])
            values[HAND] = rim - _shift(x=math.copysign(0.04, angle) * math.sin(math.pi * t))
            return values

        self._reach(rim)
        start = self._animate(50, at)
        stage.update({name: rest})
        for item, i in riders.items():
            stage.put(item, places[(i + notches) % len(places)])
        self._cut([name, *poses])
        return Cue(start, start + 50, (name, HAND), (HAND,))

    @contextmanager
    def screen(self, places: Sequence[Place]) -> Iterator[Callable[[Item, Place], None]]:
        """Cover places up to 0.2 by 0.55 apart.

        The function that this yields moves an item unseen, to or from backstage too.
        """
        points = np.array([place.pose(self._stage)[:2] for place in places])
        down = _at(np.append((points.min(axis=0) + points.max(axis=0)) / 2, TABLE_HEIGHT))
        top = _shift(y=0.15, z=0.13)
        away = np.array([down[0], 1.0, down[2], *_UPRIGHT])

        def held(pose: Array) -> Values:
            return {SCREEN.name: pose, HAND: pose + top}

        def put(item: Item, place: Place) -> None:
            self._stage.put(item, place)
            self._cut([item.name])

        self.leave()
        self._animate(24, lambda t: held(_along(away, down, t, rise=0.1)))
        yield put
        self.wait(RATE)
        self._animate(24, lambda t: held(_along(down, away, t, rise=0.1)))
        self._animate(1, lambda _: {SCREEN.name: AWAY, HAND: AWAY})

    def look(self, *items: Item) -> Cue:
        """Step aside, and leave these items in plain view for a moment."""
        self.leave()
        return self._pause(_LOOK + 6, tuple(item.name for item in items), ())

    def leave(self) -> None:
        if any(self._stage[hand] is not AWAY for hand in (HAND, OTHER_HAND)):
            self._reach(AWAY)

    def _pause(self, steps: int, things: tuple[str, ...], passing: tuple[str, ...]) -> Cue:
        start = self.wait(steps)
        return Cue(start, start + steps, things, passing)

    def _hold(self, item: Item) -> Array:
        return _at(item.grip.point(self._stage) + np.array([0, 0, 2 * item.half[2] - item.grip.offset[2]]))

    def _reach(self, goal: Array, other_goal: Array = AWAY) -> None:
        start, other = self._stage[HAND], self._stage[OTHER_HAND]
        # The other hand comes and goes on the left, and waits backstage like everything else.
        ends = [pose * (1, -1, 1, 1, 1, 1, 1) if pose is AWAY else pose for pose in (other, other_goal)]

        def at(t: float) -> Values:
            resting = other_goal is AWAY and (other is AWAY or t >= 1)
            return {
                HAND: _along(start, goal, t, rise=0.05),
                OTHER_HAND: AWAY if resting else _along(ends[0], ends[1], t, rise=0.05),
            }

        self._animate(_REACH, at)

    def _carry(self, item: Item, start: Array, end: Array, steps: int, rise: float = 0.0) -> int:
        offset = self._hold(item)[:3] - start[:3]

        def at(t: float) -> Values:
            pose = _along(start, end, t, rise)
            return {item.name: pose, HAND: _at(pose[:3] + offset)}

        return self._animate(steps, at)

    def _operate(self, control: Control, goal: float) -> Cue:
        state, begin = dict(self._stage.values), float(self._stage[control.part.name][0])

        def at(t: float) -> Values:
            value = goal if t >= 1 else begin + (goal - begin) * ease(t)
            hand = control.handle.locate(state, value)[0] + np.array([0, 0, 0.008])
            return {**control_values(control, value), HAND: _at(hand)}

        self._reach(at(0)[HAND])
        start = self._animate(14, at)
        self.wait(8)
        return Cue(start, start + 22, (control.part.name, HAND), (HAND,))

    def _animate(self, steps: int, at: Callable[[float], Values]) -> int:
        last = at(1.0)
        with_riders = self._stage.carrying(last)
        start = self._play(Animation(steps, lambda t: with_riders(at(t))))
        self._stage.update(last)
        return start

    def _cut(self, channels: Sequence[str]) -> None:
        """One step that shows these channels as the stage now has them."""
        values = {channel: self._stage[channel] for channel in channels}
        self._play(Animation(1, lambda _: values))
