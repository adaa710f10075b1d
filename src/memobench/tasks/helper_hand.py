"""Animates the helper: the human hand that shows the robot what to remember in watch segments."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, RATE, TABLE_HEIGHT, Array
from memobench.errors import BenchmarkError
from memobench.sim import rotations
from memobench.sim.closed_containers import Hatch
from memobench.sim.entities import Button, Control, Item, Place
from memobench.sim.fixtures import Turntable
from memobench.sim.mujoco_models import AGENTVIEW_QUATERNION
from memobench.sim.watch_props import AWAY as AWAY
from memobench.sim.watch_props import CARD, HANDS, SCREEN
from memobench.sim.world import STUCK_PLAY
from memobench.tasks.custom.items import HATCH_ROOM, check_fits
from memobench.tasks.event_log import Cue
from memobench.tasks.nominal_state import Animation, NominalState, Values, control_values, ease

Target = Item | Place | Button | Control
"""Anything that the hand can point at."""

HAND, OTHER_HAND = (hand.name for hand in HANDS)
_UPRIGHT = (1.0, 0.0, 0.0, 0.0)
_CARD_SHOWN = np.array([0.17, 0.0, 1.09, *AGENTVIEW_QUATERNION])
_REACH_STEPS, _CUE_STEPS = 12, RATE + 4
MOVE_AND_LEAVE_STEPS = 2 * _REACH_STEPS + 32
"""The steps that `move` takes for an item on the table, with the `leave` after it."""
_HELD_UP = np.array([0.27, 0.0, TABLE_HEIGHT + 0.16, *_UPRIGHT])
_BEHIND_SCREEN, _LEAVING = np.array([-0.2, -0.2, 0.02, 0, 0, 0, 0]), np.array([0, -0.8, 0.2, 0, 0, 0, 0])
_LONGEST_GAP = RATE // 2
_RAISED = np.array([-0.02, 0, 0.085, 0, 0, 0, 0])
_OVER_HATCH, _IN_HATCH = 0.02, -0.075
"""The heights of an item's base above a hatch at which it is in full view, and out of sight."""
_ON, _OFF = np.ones(1), np.zeros(1)


def _upright_at(point: Array) -> Array:
    """Returns the pose, (7,), at `point` with no rotation."""
    return np.array([*point[:3], *_UPRIGHT])


def _shift(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Array:
    """Returns the vector, (7,), that translates a pose when it is added to it."""
    return np.array([x, y, z, 0, 0, 0, 0])


def _interpolate(start: Array, end: Array, t: float, rise: float = 0.0) -> Array:
    """Returns the pose at progress `t`, from 0 to 1, between two poses. The path arcs `rise` metres up."""
    if t >= 1:
        return end
    pose = start + (end - start) * ease(1.5 * t - 0.25 if rise else t)
    pose[2] += rise * ease(3 * min(t, 1 - t))
    pose[3:] /= np.linalg.norm(pose[3:])
    return pose


class Helper:
    """The hand that acts in watch segments. A task gets it from `Script.helper`.

    Each move adds an animation to the episode, and updates where the script has things. A move takes a fixed
    number of steps however far it goes, so that a video's length cannot reveal the answer. There are 20 steps
    in a second. Most moves return a `Cue`, which says when the move can be seen; pass it to `Script.note`.

    Args:
        state: The script's nominal state.
        append: Adds an animation to the present watch segment, and returns the step at which it starts.
        cards: The scene's list of card texts, to which `show` adds.

    Example:
        with s.helper.opened(drawer):
            cue = s.helper.move(tomato, drawer.inside)
        s.note("tomato", drawer.name, f"The tomato was put in the {drawer.name}.", cue)
    """

    def __init__(self, state: NominalState, append: Callable[[Animation], int], cards: list[str]) -> None:
        self._state, self._append, self._cards = state, append, cards
        self._gaps: random.Random | None = None
        self._broken: frozenset[str] = frozenset()

    def wait(self, steps: int) -> int:
        """Lets time pass with nothing moving.

        Args:
            steps: The number of steps to wait.

        Returns:
            The step of the watch segment at which the wait starts.
        """
        return self._append(Animation(steps, lambda _: {}))

    def show(self, text: str) -> Cue:
        """Holds a card up to the camera for 1.5 seconds.

        Args:
            text: What the card says, in capitals. Keep it to two lines of about ten letters.

        Returns:
            The cue for the time in which the card is held still.
        """
        if text not in self._cards:
            self._cards.append(text)
        away, corner = np.array([*AWAY[:3], *AGENTVIEW_QUATERNION]), (0.02, 0.115, -0.035)
        self.leave()
        self._gap()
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
        """Switches lights on, and then off for 10 steps.

        Args:
            *lights: The names of the lights, such as `Button.lamp`, `Stove.flames[i]` or `Item.mark`. With
                none, the same time passes in the dark.
            steps: The number of steps for which they are on.

        Returns:
            The cue for the time in which they are on.
        """
        self._gap()
        start = self._animate(steps, lambda _: dict.fromkeys(lights, _ON))
        self._animate(10, lambda _: dict.fromkeys(lights, _OFF))
        return Cue(start, start + steps, lights, lights)

    def point(self, target: Target, *, mark: bool = False) -> Cue:
        """Points at an item, a place, a button or a control's handle, from just above it.

        Args:
            target: What to point at.
            mark: Whether a ring lights up around the item meanwhile. It has no effect for other targets.

        Returns:
            The cue for the time in which the hand points, or the ring is lit.
        """
        if isinstance(target, Item):
            spot = self._hand_pose_on(target)
        elif isinstance(target, Place):
            spot = _upright_at(target.pose(self._state))
        else:
            anchor = target.top if isinstance(target, Button) else target.handle
            spot = _upright_at(anchor.point(self._state)) + _shift(z=0.015)
        self._reach(spot + _shift(z=0.015))
        if mark and isinstance(target, Item):
            return self.flash(target.mark)
        return self._pause(_CUE_STEPS, (HAND,), (HAND,))

    def move(self, item: Item, place: Place) -> Cue:
        """Carries an item to a place, together with whatever is stacked on it.

        Args:
            item: The item, which may be outside the scene.
            place: Its destination. `Script.off_scene(item)` takes it out of the scene.

        Returns:
            The cue for the time in which the item is seen being carried.
        """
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
        """Raises an item, holds it up for about a second, and sets it down again.

        Args:
            item: The item. Lifting a cup shows what is under it.

        Returns:
            The cue for the time in which it is held up.
        """
        rest = self._state[item.name]
        raised = rest + _RAISED
        shown = [other.name for other in self._state.items_on(self._state.places[item])]
        self._reach(self._hand_pose_on(item))
        self._carry(item, rest, raised, 8)
        cue = self._pause(RATE + 2, (*shown, HAND), (HAND,))
        self._carry(item, raised, rest, 8)
        return cue

    def hold_up(self, item: Item, *, behind_screen: bool = False) -> Cue:
        """Brings an item in from outside the scene, holds it up to the camera, and takes it away again.

        The other hand does this, so it can be done while the first holds the `screen`.

        Args:
            item: An item that is outside the scene.
            behind_screen: Whether the hand then lowers it behind the `screen`, and leaves without it. The
                script still has it outside the scene afterwards.

        Returns:
            The cue for the time in which it is held still.
        """
        if behind_screen and self._state[SCREEN.name] is AWAY:
            raise BenchmarkError(
                "`behind_screen` needs the screen. Use it inside `with s.helper.screen(...)`."
            )
        if (rest := self._state[item.name])[1] < OFF_SCENE_Y:
            raise BenchmarkError(
                f"`hold_up` needs an item outside the scene. Use `lift` for the {item.name}."
            )
        left, grip = _HELD_UP - _shift(y=1.0), _shift(z=2 * item.half[2])

        def held(pose: Array) -> Values:
            return {item.name: pose, OTHER_HAND: pose + grip}

        self._gap()
        self._animate(10, lambda t: held(_interpolate(left, _HELD_UP, t)))
        cue = self._pause(_CUE_STEPS, (item.name, OTHER_HAND), (OTHER_HAND,))
        if behind_screen:
            behind = self._state[SCREEN.name] + _BEHIND_SCREEN
            self._animate(22, lambda t: held(_interpolate(_HELD_UP, behind, t, rise=0.14)))
            hand = held(behind)[OTHER_HAND]
            self._animate(8, lambda t: {item.name: rest, OTHER_HAND: _interpolate(hand, hand + _LEAVING, t)})
        else:
            self._animate(10, lambda t: held(_interpolate(_HELD_UP, left, t)))
        self._animate(1, lambda _: {item.name: rest, OTHER_HAND: AWAY})
        return cue

    def drop(self, item: Item, hatch: Hatch, out_of: Hatch | None = None) -> Cue:
        """Brings an item to a hatch, and lowers it in. The script still has it outside the scene afterwards.

        Args:
            item: An item that is outside the scene.
            hatch: One of the `hatches` of a `Pantry` or of `Canisters`.
            out_of: The hatch from which the hand takes it. With None, it brings it in from the side.

        Returns:
            The cue for the time in which it is held above `hatch`.
        """
        return self._through_hatches(item, out_of, hatch)

    def take_out(self, item: Item, hatch: Hatch) -> Cue:
        """Draws an item out of a hatch, holds it there for a second, and carries it out of the scene.

        The other hand does this, from the left, so that one frame tells it from a `drop`.

        Args:
            item: An item that is outside the scene.
            hatch: One of the `hatches` of a `Pantry` or of `Canisters`.

        Returns:
            The cue for the time in which it is held still.
        """
        return self._through_hatches(item, hatch, None)

    def move_unseen(self, item: Item, place: Place) -> None:
        """Moves a hidden item to another hidden place in one step, without the hand.

        Args:
            item: An item that is in a shut drawer, below a hatch, or outside the scene.
            place: Such a place, as `Hatch.below` and `Script.off_scene` give.
        """
        was_hidden = item in self._state.hidden()
        self._state.put(item, place)
        if not was_hidden or item not in self._state.hidden():
            raise BenchmarkError(f"`move_unseen` would make the {item.name} jump in plain view. Use `move`.")
        self._jump([item.name])

    def swap(self, first: Place, second: Place) -> Cue:
        """Exchanges the contents of two places by sliding them past each other, with one hand for each.

        Args:
            first: One place.
            second: The other place.

        Returns:
            The cue for the time in which the items move.
        """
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
        """Opens a drawer or a door, or turns a knob on.

        Args:
            control: The drawer, door or knob. If it is stuck, the hand tugs at it in vain.

        Returns:
            The cue for the movement and a short pause after it.
        """
        if control.part.name not in self._broken:
            return self._operate(control, control.travel)
        play = STUCK_PLAY * control.part.joint.limits[1]
        return self._operate(control, 0.0, lambda t: play * math.sin(3 * math.pi * t) ** 2)

    def shut(self, control: Control) -> Cue:
        """Shuts a drawer or a door, or turns a knob off.

        Args:
            control: The drawer, door or knob. If it is shut already, the hand only touches its handle.

        Returns:
            The cue for the movement and a short pause after it.
        """
        return self._operate(control, 0.0)

    @contextmanager
    def opened(self, *controls: Control) -> Iterator[None]:
        """Opens controls at the start of a `with` block, and shuts them at its end.

        Args:
            *controls: The drawers, doors or knobs, in the order in which they are both opened and shut.
        """
        for control in controls:
            self.open(control)
        yield
        for control in controls:
            self.shut(control)

    def press(self, button: Button) -> Cue:
        """Holds a button down for 1.2 seconds, with its lamp lit unless the button is dead.

        Args:
            button: The button, touch pad or bell.

        Returns:
            The cue for the time in which it is down.
        """
        top, depth = _upright_at(button.top.point(self._state)), button.part.joint.limits[1]
        down = top - _shift(z=depth)
        self._reach(top + _shift(z=0.02))
        above, lamp = self._state[HAND], _OFF if button.part.name in self._broken else _ON
        start = self._animate(
            _CUE_STEPS, lambda _: {HAND: down, button.part.name: depth * _ON, button.lamp: lamp}
        )
        self._animate(
            4, lambda t: {HAND: _interpolate(top, above, t), button.part.name: _OFF, button.lamp: _OFF}
        )
        return Cue(start, start + _CUE_STEPS, (HAND,), (button.lamp, HAND))

    def spin(self, turntable: Turntable, notches: int) -> Cue:
        """Turns a turntable, with the items on it, by a whole number of places.

        What was on `places[i]` ends on `places[i + notches]`. The disc is symmetric, so it is then set back
        to its first pose with no visible change.

        Args:
            turntable: The turntable.
            notches: The number of places to turn by: anticlockwise if positive, as seen from above.

        Returns:
            The cue for the time in which it turns.
        """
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
        """Covers places with a box for the length of a `with` block, so that items can be moved unseen.

        Args:
            places: The places to cover. They may span up to 0.2 m in x and 0.55 m in y.

        Yields:
            A function `put(item, place)` that moves an item at once, also into or out of the scene.

        Example:
            with s.helper.screen(row) as put:
                put(old, s.off_scene(old))
                put(new, row[0])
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
        """Withdraws the hand, and leaves the table in plain view for 1.5 seconds.

        Args:
            *items: The items that must be visible meanwhile.

        Returns:
            The cue for that time.
        """
        self.leave()
        return self._pause(_CUE_STEPS + 6, tuple(item.name for item in items), ())

    def leave(self) -> None:
        """Moves both hands out of the scene. It takes no steps if they are out already."""
        if any(self._state[hand] is not AWAY for hand in (HAND, OTHER_HAND)):
            self._reach(AWAY)

    @contextmanager
    def _random_gaps(self, rng: random.Random | None) -> Iterator[None]:
        """Within this, each move starts after a short wait that is drawn from `rng`, or at once."""
        outer, self._gaps = self._gaps, rng
        yield
        self._gaps = outer

    def _gap(self) -> None:
        if self._gaps is not None:
            self.wait(self._gaps.randint(1, _LONGEST_GAP))

    def _pause(self, steps: int, visible: tuple[str, ...], gone_after: tuple[str, ...]) -> Cue:
        """Waits, and returns the cue for that time."""
        start = self.wait(steps)
        return Cue(start, start + steps, visible, gone_after)

    def _hand_pose_on(self, item: Item) -> Array:
        """Returns the pose, (7,), of a hand that holds the item by its top."""
        return _upright_at(
            item.grip.point(self._state) + np.array([0, 0, 2 * item.half[2] - item.grip.offset[2]])
        )

    def _reach(self, goal: Array, other_goal: Array = AWAY) -> None:
        """Moves the hand to the pose `goal`, and the other hand to `other_goal`."""
        if goal is not AWAY:
            self._gap()
        start, other = self._state[HAND], self._state[OTHER_HAND]
        # The other hand enters and leaves on the left, but waits at `AWAY`, on the right, like all props.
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

    def _through_hatches(self, item: Item, source: Hatch | None, goal: Hatch | None) -> Cue:
        """Carries an item from one hatch to another. None stands for its place outside the scene."""
        if (rest := self._state[item.name])[1] < OFF_SCENE_Y:
            raise BenchmarkError(f"The {item.name} must be outside the scene to pass through a hatch.")
        for hatch in filter(None, (source, goal)):
            check_fits(item, HATCH_ROOM, hatch.name)
        hand, outside = (OTHER_HAND, AWAY - _shift(y=2 * AWAY[1])) if goal is None else (HAND, AWAY)
        grip = _shift(z=2 * item.half[2])

        def at(hatch: Hatch | None, height: float) -> Array:
            return outside if hatch is None else hatch.pose(self._state) + _shift(z=height)

        def carry(start: Array, end: Array, steps: int) -> None:
            def held(t: float) -> Values:
                pose = _interpolate(start, end, t)
                return {item.name: pose, hand: _upright_at(pose + grip)}

            self._animate(steps, held)

        first = _upright_at(at(source, _IN_HATCH) + grip)
        self._reach(*((AWAY, first) if goal is None else (first,)))
        if source is not None:
            carry(at(source, _IN_HATCH), at(source, _OVER_HATCH), 6)
        if goal is not None:
            carry(at(source, _OVER_HATCH), at(goal, _OVER_HATCH), 12)
        cue = self._pause(_CUE_STEPS, (item.name, hand), (hand,))
        carry(at(goal or source, _OVER_HATCH), at(goal, _IN_HATCH), 12 if goal is None else 6)
        self._animate(1, lambda _: {item.name: rest, OTHER_HAND: AWAY})
        return cue

    def _operate(self, control: Control, goal: float, shake: Callable[[float], float] = lambda _: 0.0) -> Cue:
        state, begin = dict(self._state.values), float(self._state[control.part.name][0])

        def at(t: float) -> Values:
            value = goal if t >= 1 else begin + (goal - begin) * ease(t) + shake(t)
            hand = control.handle.locate(state, value)[0] + np.array([0, 0, 0.008])
            return {**control_values(control, value), HAND: _upright_at(hand)}

        self._reach(at(0)[HAND])
        start = self._animate(14, at)
        self.wait(8)
        return Cue(start, start + 22, (control.part.name, HAND), (HAND,))

    def _animate(self, steps: int, at: Callable[[float], Values]) -> int:
        """Adds an animation in which carried items follow along. Returns the step at which it starts."""
        last = at(1.0)
        with_carried = self._state.carried_by(last)
        start = self._append(Animation(steps, lambda t: with_carried(at(t))))
        self._state.update(last)
        return start

    def _jump(self, channels: Sequence[str]) -> None:
        """Adds one step in which these channels jump to their nominal values."""
        values = {channel: self._state[channel] for channel in channels}
        self._append(Animation(1, lambda _: values))
