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
_REACH_STEPS, _CUE_STEPS = 12, RATE + 4
_RAISED = np.array([-0.02, 0, 0.085, 0, 0, 0, 0])
_ON, _OFF = np.ones(1), np.zeros(1)


def _upright_at(point: Array) -> Array:
    return np.array([*point[:3], *_UPRIGHT])


def _shift(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Array:
    return np.array([x, y, z, 0, 0, 0, 0])


def _interpolate(start: Array, end: Array, t: float, rise: float = 0.0) -> Array:
    """A pose between two. With `rise` it goes up, over and down."""
    if t >= 1:
        return end
    pose = start + (end - start) * ease(1.5 * t - 0.25 if rise else t)
    pose[2] += rise * ease(3 * min(t, 1 - t))
    pose[3:] /= np.linalg.norm(pose[3:])
    return pose


class Helper:
    def __init__(self, state: NominalState, append: Callable[[Animation], int], cards: list[str]) -> None:
        """`play` adds a clip to the video, and returns the step at which it starts."""
        self._state, self._append, self._cards = state, append, cards

    def wait(self, steps: int) -> int:
        return self._append(Animation(steps, lambda _: {}))

    def show(self, text: str) -> Cue:
        """Hold up a card. Keep it to two lines of about ten letters."""
        if text not in self._cards:
            self._cards.append(text)
        away, corner = np.array([*AWAY[:3], *AGENTVIEW_QUATERNION]), (0.02, 0.115, -0.035)
        self.leave()
        self._state.update({"card:text": np.array([float(self._cards.index(text))])})
        text_index = self._state["card:text"]

        def held(card: Array) -> Values:
            return {CARD.name: card, HAND: _upright_at(card[:3] + corner), "card:text": text_index}

        self._animate(10, lambda t: held(_interpolate(away, _CARD_SHOWN, t)))
        cue = self._pause(_CUE_STEPS + 6, (CARD.name,), (CARD.name,))
        self._animate(10, lambda t: held(_interpolate(_CARD_SHOWN, away, t)))
        self._animate(1, lambda _: {CARD.name: AWAY, HAND: AWAY, "card:text": _OFF})
        return cue

    def flash(self, *lights: str, steps: int = _CUE_STEPS) -> Cue:
        """Light lamps, flames or marks. With none, let as much time pass."""
        start = self._animate(steps, lambda _: dict.fromkeys(lights, _ON))
        self._animate(10, lambda _: dict.fromkeys(lights, _OFF))
        return Cue(start, start + steps, lights, lights)

    def point(self, target: Item | Place, *, mark: bool = False) -> Cue:
        """Point at something from just above. With `mark`, a ring lights up round the item meanwhile."""
        spot = (
            self._hand_pose_on(target) if isinstance(target, Item) else _upright_at(target.pose(self._state))
        )
        self._reach(spot + _shift(z=0.015))
        if mark and isinstance(target, Item):
            return self.flash(target.mark)
        return self._pause(_CUE_STEPS, (HAND,), (HAND,))

    def move(self, item: Item, place: Place) -> Cue:
        """Carry an item to a place, with whatever is stacked on it."""
        state = self._state
        here, there = state[item.name], place.pose(state)
        self._reach(self._hand_pose_on(item))
        if max(here[1], there[1]) < OFF_SCENE_Y:
            start = self._carry(item, here, there, 24, rise=0.085)
            stop = start + 24 + 8
        else:  # Most of this trip is out of view, so the item is held up for a moment over the table.
            arriving = here[1] > OFF_SCENE_Y
            shown = (there if arriving else here) + _RAISED
            self._carry(item, here, shown, 16 if arriving else 8)
            start = self.wait(_CUE_STEPS)
            self._carry(item, shown, there, 8 if arriving else 16)
            stop = start + _CUE_STEPS
        state.put(item, place)
        self.wait(8)
        return Cue(start, stop, (item.name, HAND), (HAND,))

    def lift(self, item: Item) -> Cue:
        """Raise an item, hold it up, and set it down again. Under a cup, this shows what it covers."""
        rest = self._state[item.name]
        raised = rest + _RAISED
        shown = [other.name for other in self._state.items_on(self._state.places[item])]
        self._reach(self._hand_pose_on(item))
        self._carry(item, rest, raised, 8)
        cue = self._pause(RATE + 2, (*shown, HAND), (HAND,))
        self._carry(item, raised, rest, 8)
        return cue

    def swap(self, first: Place, second: Place) -> Cue:
        """Slide all that is on two places past each other, with a hand on each side."""
        state = self._state
        first, second = sorted((first, second), key=lambda place: -place.pose(state)[1])
        ends = first.pose(state), second.pose(state)
        groups = state.items_on(first), state.items_on(second)
        heights = [max((2 * item.half[2] for item in group), default=0.0) for group in groups]
        line = ends[1][:3] - ends[0][:3]
        aside = 0.08 * rotations.rotate_z(line / np.linalg.norm(line), math.pi / 2)

        def at(t: float) -> Values:
            values: dict[str, Array] = {}
            for i, hand in enumerate((HAND, OTHER_HAND)):
                pose = _interpolate(ends[i], ends[1 - i], 1.3 * t - 0.15).copy()
                if t < 1:
                    pose[:3] += (1 - 2 * i) * aside * ease(3.5 * min(t, 1 - t))
                values |= {item.name: pose for item in groups[i]}
                values[hand] = _upright_at(pose[:3] + np.array([0, 0, heights[i]]))
            return values

        self._reach(at(0)[HAND], at(0)[OTHER_HAND])
        start = self._animate(30, at)
        for group, place in zip(groups, (second, first), strict=True):
            for item in group:
                state.put(item, place)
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
        top, depth = _upright_at(button.top.point(self._state)), button.part.joint.limits[1]
        down = top - _shift(z=depth)
        self._reach(top + _shift(z=0.02))
        above = self._state[HAND]
        start = self._animate(
            _CUE_STEPS, lambda _: {HAND: down, button.part.name: depth * _ON, button.lamp: _ON}
        )
        self._animate(
            4, lambda t: {HAND: _interpolate(top, above, t), button.part.name: _OFF, button.lamp: _OFF}
        )
        return Cue(start, start + _CUE_STEPS, (HAND,), (button.lamp, HAND))

    def spin(self, turntable: Turntable, notches: int) -> Cue:
        """Turn it by whole places, anticlockwise if positive. What was on `places[i]` ends on
        `places[i + notches]`. The disc then looks, and is, as it was."""
        state, name, places = self._state, turntable.body.name, turntable.places
        rest, angle = state[name], 2 * math.pi * notches / len(places)
        carried = {item: i for i, place in enumerate(places) for item in state.items_on(place)}
        poses = {item.name: state[item.name] for item in carried}
        rim = _upright_at(rest[:3] + np.array([0, 0.165, 0.012]))

        def at(t: float) -> Values:
            turn = angle * ease(t)
            values = {
                item: np.array([*(rest[:3] + rotations.rotate_z(pose[:3] - rest[:3], turn)), *pose[3:]])
                for item, pose in poses.items()
            }
            values[name] = np.array([*rest[:3], *rotations.product(rotations.yaw_quaternion(turn), rest[3:])])
            values[HAND] = rim - _shift(x=math.copysign(0.04, angle) * math.sin(math.pi * t))
            return values

        self._reach(rim)
        start = self._animate(50, at)
        state.update({name: rest})
        for item, i in carried.items():
            state.put(item, places[(i + notches) % len(places)])
        self._jump([name, *poses])
        return Cue(start, start + 50, (name, HAND), (HAND,))

    @contextmanager
    def screen(self, places: Sequence[Place]) -> Iterator[Callable[[Item, Place], None]]:
        """Cover places up to 0.2 by 0.55 apart.

        The function that this yields moves an item unseen, to or from backstage too.
        """
        points = np.array([place.pose(self._state)[:2] for place in places])
        down = _upright_at(np.append((points.min(axis=0) + points.max(axis=0)) / 2, TABLE_HEIGHT))
        top = _shift(y=0.15, z=0.13)
        away = np.array([down[0], 1.0, down[2], *_UPRIGHT])

        def held(pose: Array) -> Values:
            return {SCREEN.name: pose, HAND: pose + top}

        def put(item: Item, place: Place) -> None:
            self._state.put(item, place)
            self._jump([item.name])

        self.leave()
        self._animate(24, lambda t: held(_interpolate(away, down, t, rise=0.1)))
        yield put
        self.wait(RATE)
        self._animate(24, lambda t: held(_interpolate(down, away, t, rise=0.1)))
        self._animate(1, lambda _: {SCREEN.name: AWAY, HAND: AWAY})

    def look(self, *items: Item) -> Cue:
        """Step aside, and leave these items in plain view for a moment."""
        self.leave()
        return self._pause(_CUE_STEPS + 6, tuple(item.name for item in items), ())

    def leave(self) -> None:
        if any(self._state[hand] is not AWAY for hand in (HAND, OTHER_HAND)):
            self._reach(AWAY)

    def _pause(self, steps: int, things: tuple[str, ...], passing: tuple[str, ...]) -> Cue:
        start = self.wait(steps)
        return Cue(start, start + steps, things, passing)

    def _hand_pose_on(self, item: Item) -> Array:
        return _upright_at(
            item.grip.point(self._state) + np.array([0, 0, 2 * item.half[2] - item.grip.offset[2]])
        )

    def _reach(self, goal: Array, other_goal: Array = AWAY) -> None:
        start, other = self._state[HAND], self._state[OTHER_HAND]
        # The other hand comes and goes on the left, and waits backstage like everything else.
        ends = [pose * (1, -1, 1, 1, 1, 1, 1) if pose is AWAY else pose for pose in (other, other_goal)]

        def at(t: float) -> Values:
            resting = other_goal is AWAY and (other is AWAY or t >= 1)
            return {
                HAND: _interpolate(start, goal, t, rise=0.05),
                OTHER_HAND: AWAY if resting else _interpolate(ends[0], ends[1], t, rise=0.05),
            }

        self._animate(_REACH_STEPS, at)

    def _carry(self, item: Item, start: Array, end: Array, steps: int, rise: float = 0.0) -> int:
        offset = self._hand_pose_on(item)[:3] - start[:3]

        def at(t: float) -> Values:
            pose = _interpolate(start, end, t, rise)
            return {item.name: pose, HAND: _upright_at(pose[:3] + offset)}

        return self._animate(steps, at)

    def _operate(self, control: Control, goal: float) -> Cue:
        state, begin = dict(self._state.values), float(self._state[control.part.name][0])

        def at(t: float) -> Values:
            value = goal if t >= 1 else begin + (goal - begin) * ease(t)
            hand = control.handle.locate(state, value)[0] + np.array([0, 0, 0.008])
            return {**control_values(control, value), HAND: _upright_at(hand)}

        self._reach(at(0)[HAND])
        start = self._animate(14, at)
        self.wait(8)
        return Cue(start, start + 22, (control.part.name, HAND), (HAND,))

    def _animate(self, steps: int, at: Callable[[float], Values]) -> int:
        last = at(1.0)
        with_carried = self._state.carried_by(last)
        start = self._append(Animation(steps, lambda t: with_carried(at(t))))
        self._state.update(last)
        return start

    def _jump(self, channels: Sequence[str]) -> None:
        """One step that shows these channels as the stage now has them."""
        values = {channel: self._state[channel] for channel in channels}
        self._append(Animation(1, lambda _: values))
