"""The scripted expert's closed-loop manipulation skills. They use the same 7-D actions as a policy."""

import math
import random
from collections.abc import Callable, Iterator

import numpy as np

from memobench.core.scene import POSITION_SCALE, ROTATION_SCALE, Array
from memobench.sim import predicates, rotations
from memobench.sim.entities import Button, Control, Item, Place
from memobench.sim.world import World

ActionSequence = Iterator[Array]
"""Yields one delta action, (7,), for each step. The caller steps the world before taking the next."""

MAX_GRIP_HALF_WIDTH = 0.0285
"""In metres. The expert prefers the sides of an item that are narrower than twice this."""
MAX_GRIP_WIDTH = 0.07
"""In metres. Failing such a side, it grips the narrower one, up to this width. The fingers open to 0.08."""

_DOWN = np.array([0.0, 1.0, 0.0, 0.0])
_UP = np.array([0.0, 0.0, 1.0])
_OPEN, _SHUT = -1.0, 1.0
_TRIES = 3
# Points on the open hand's outline, in metres from the grip site, with the fingers closing along y.
_PALM = [(x, y, 0.032) for x in (-0.026, 0.026) for y in np.linspace(-0.1, 0.1, 26)]
_FINGER_PROFILE = ((0.046, -0.003), (0.06, 0.015))
_FINGERS = [(x, side * y, z) for x in (-0.01, 0.01) for side in (-1, 1) for y, z in _FINGER_PROFILE]
_OUTLINE = np.array(_PALM + _FINGERS)


class SkillController:
    """Picks, places, opens and presses, using the true state of the simulation.

    Each motion draws its speed, its detour and its wrist angle from `rng`, so demonstrations vary. While
    `slipping` is set, a skill makes a recognisable attempt and then fails, which imitates a clumsy policy.
    """

    def __init__(self, world: World, rng: random.Random) -> None:
        self.world, self._rng = world, rng
        self.slipping = False
        self._action = np.array([0, 0, 0, 0, 0, 0, _OPEN])
        self._yaw = 0.0
        self._tilt = np.zeros(2)
        self._speed = 1.0

    def rest(self, steps: int = 1) -> ActionSequence:
        """Holds the hand where it is."""
        spot = self.world.hand
        for _ in range(steps):
            yield self._toward(spot)

    def step_toward(self, point: Array) -> ActionSequence:
        """Takes one step toward a world point, (3,), with the fingers open."""
        self._action[6] = _OPEN
        yield self._toward(point)

    def pick(self, item: Item, destination: Place | None = None) -> ActionSequence:
        """Grips an item and lifts it, with a grip that suits `destination`. A failed grip is tried again."""
        world = self.world
        for _ in range(_TRIES):
            if predicates.held(world, item):
                return
            yaw = self._best_yaw(item, destination)
            yield from self._approach(lambda: item.grip.point(world), yaw, _OPEN)
            yield from self._close()
            if self.slipping:
                yield from self._release()
                return
            yield from self._go(world.hand + 0.06 * _UP, within=0.015)

    def put(self, item: Item, place: Place) -> ActionSequence:
        """Picks an item up, and releases it on a place. If it drops on the way, it is picked up again."""
        world, slipping = self.world, self.slipping
        self.slipping = False
        for _ in range(_TRIES):
            yield from self.pick(item, place)

            def release_point() -> Array:
                return np.array(place.pose(world)[:3] + world.hand - world[item.name][:3] + 0.003 * _UP)

            turn = rotations.yaw_of(place.pose(world)[3:]) - rotations.yaw_of(world[item.name][3:])
            yaw = self._yaw + rotations.wrap(turn, math.pi)
            yaw = yaw if abs(yaw) < 2.1 else rotations.wrap(yaw, math.pi)
            for action in self._approach(release_point, yaw, _SHUT, item):
                if not world.fingers_on(item.name):
                    break
                yield action
            else:
                break
        self.slipping = slipping
        if slipping:  # Keep the gripper closed, so that the item cannot land on another place.
            yield from self.rest(8)
            yield from self._go(world.hand + 0.08 * _UP, within=0.01)
        else:
            yield from self._release()

    def operate(self, control: Control, goal: float, release: bool = True) -> ActionSequence:
        """Moves a drawer, a door or a knob to the joint value `goal`. It lets go only with `release`."""
        world, handle = self.world, control.handle
        if np.linalg.norm(world.hand - handle.point(world)) > 0.015 or self._action[6] == _OPEN:
            yield from self._approach(lambda: handle.point(world), handle.locate(world)[1], _OPEN)
            yield from self._close()
        if self.slipping:
            yield from self._release()
            return
        lead, close = 0.25 * control.travel, 0.025 * control.travel
        beyond = goal if goal else -0.05 * control.travel
        for _ in range(60):
            value = world[control.part.name][0]
            if abs(value - goal) < close:
                break
            point, self._yaw = handle.locate(world, value + np.clip(beyond - value, -lead, lead))
            yield self._toward(point)
        if release:
            yield from self._release()

    def press(self, button: Button, steps: int = 4) -> ActionSequence:
        """Holds a button down for `steps`. Each press starts and ends at one point, to hide a count."""
        world = self.world
        top = button.top.locate(world, 0.0)[0] + 0.01 * _UP
        above = top + 0.04 * _UP
        if np.linalg.norm(world.hand - above) > 0.02:
            yield from self._approach(lambda: above, self._rng.gauss(0, 0.12), _SHUT)
        if self.slipping:
            yield from self._go(top + 0.006 * _UP, within=0.003)
            yield from self.rest(5)
        else:
            down = 0
            for _ in range(36 + steps):
                down += predicates.pressed(world, button)
                if down > steps:
                    break
                yield self._toward(top - 0.013 * _UP, limit=0.5)
        yield from self._go(above, within=0.004)

    def _approach(
        self, target: Callable[[], Array], yaw: float, grip: float, load: Item | None = None
    ) -> ActionSequence:
        """Rises above every obstacle, crosses over with a random detour, and descends onto `target()`.

        `grip` is the gripper command meanwhile, and `load` the item that is being carried.
        """
        world, rng = self.world, self._rng
        self._speed, self._action[6] = rng.uniform(0.8, 1.0), grip
        hang = world.hand[2] - world[load.name][2] if load else 0.01
        safe = max(world.top_height(load.name if load else "") + hang + 0.02, target()[2] + 0.03)
        height = safe + rng.uniform(0.005, 0.03)
        start = world.hand
        span = target()[:2] - start[:2]
        distance = float(np.linalg.norm(span))
        if distance > 0.015:
            if start[2] < safe - 0.01:
                yield from self._go(np.array([*start[:2], height + 0.02]), within=height + 0.03 - safe)
            self._yaw = yaw + rng.choice((-1, 1)) * rng.uniform(0.1, 0.2)
            self._tilt = np.array([rng.gauss(0, 0.05), rng.gauss(0, 0.05)])
            if distance > 0.12:
                detour = start[:2] + span / 2 + rng.uniform(-0.15, 0.15) * np.array([-span[1], span[0]])
                yield from self._go(
                    np.array([*detour, max(height + 0.015, (start[2] + height) / 2)]), within=0.05
                )
        self._yaw, self._tilt = yaw, np.zeros(2)
        for _ in range(80):  # The better the hand is aligned with the target, the lower it may go.
            point = target()
            yaw_error = abs(rotations.wrap(yaw - self._heading(), math.tau))
            off = math.dist(world.hand[:2], point[:2]) + 0.06 * yaw_error
            if off < 0.005 and abs(world.hand[2] - point[2]) < 0.004:
                return
            yield self._toward(point + _UP * max(height - point[2], 0) * min(max(off - 0.007, 0) / 0.018, 1))

    def _close(self) -> ActionSequence:
        self._action[6] = _SHUT
        yield from self.rest(10)

    def _release(self) -> ActionSequence:
        self._action[6] = _OPEN
        yield from self.rest(8)
        yield from self._go(self.world.hand + 0.06 * _UP, within=0.02)

    def _go(self, point: Array, within: float) -> ActionSequence:
        """Moves straight toward `point` until the hand is `within` metres of it, for at most 60 steps."""
        for _ in range(60):
            if np.linalg.norm(point - self.world.hand) < within:
                return
            yield self._toward(point)

    def _toward(self, point: Array, limit: float = 1.0) -> Array:
        """Returns one action of proportional control toward `point`, capped and smoothed."""
        world = self.world
        goal = rotations.product(rotations.from_degrees(np.degrees([*self._tilt, self._yaw]).tolist()), _DOWN)
        wanted = np.concatenate([
            _capped(1.5 * (point - world.hand) / POSITION_SCALE, limit * self._speed),
            _capped(1.2 * rotations.between(world.hand_quaternion, goal) / ROTATION_SCALE, 0.55),
        ])  # fmt: skip
        self._action[:6] += np.clip(wanted - self._action[:6], -0.3, 0.3) * 0.8
        return self._action.copy()

    def _heading(self) -> float:
        return rotations.yaw_of(rotations.product(self.world.hand_quaternion, -_DOWN))

    def _best_yaw(self, item: Item, destination: Place | None) -> float:
        """Returns the yaw that grips a narrow side with the most clearance, here and at `destination`."""
        world = self.world
        point, heading = item.grip.locate(world)
        grip_points = [(point, 0.0)]
        if destination:
            there = {item.name: destination.pose(world)}
            end, end_heading = item.grip.locate(there)
            grip_points.append((end, rotations.wrap(end_heading - heading, math.pi)))

        def score(yaw: float) -> float:
            clearance = min(
                world.clearance(at + rotations.rotate_z(_OUTLINE.T, yaw + turn).T, item.name)
                for at, turn in grip_points
            )
            return min(clearance, 0.008) - 0.001 * abs(yaw)

        sides = [
            turn
            for turn, half in ((0.0, item.half[1]), (math.pi / 2, item.half[0]))
            if half < MAX_GRIP_HALF_WIDTH or half == min(item.half[:2])
        ]
        best = max((rotations.wrap(heading + turn, math.pi) for turn in sides), key=score)
        return best + self._rng.gauss(0, 0.03)


def _capped(vector: Array, limit: float) -> Array:
    return vector * (limit / max(float(np.linalg.norm(vector)), limit))
