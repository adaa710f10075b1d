"""What is true of the world now. All are pure, and every threshold of the judge stands here."""

import math

from memobench.core.scene import Vec3
from memobench.sim.entities import Anchor, Button, Control, Item, Place, State
from memobench.sim.world import World

LIFT = 0.025
"""An item in the fingers, this far above where it lay, is lifted."""
UNCOVER_SHIFT, UNCOVER_TILT = 0.04, math.radians(15)
"""A cover that is pushed or tipped this far would show what is under it, so that counts as a lift."""
PRESS = 0.004
REACH = 0.035
"""Fingers that close this near a grip or a handle are closing at it."""
MISS_REACH, MISS_MARGIN = 0.09, 0.05
"""Fingers that close this near have missed it, if they are this much nearer to it than to other choices."""
PRESS_REACH = 0.025
BELOW, ABOVE = 0.012, 0.06
"""How far an item's base may be from a place's surface. It may lie on its side, or on another item."""
HOVER = 0.04
STILL = 0.05
"""Metres a second."""


def held(world: World, item: Item) -> bool:
    return world.fingers_on(item.name) == 2


def lifted(world: World, item: Item, before: State) -> bool:
    now, then = world[item.name].tolist(), before[item.name].tolist()
    if item.covers and (
        math.dist(now[:2], then[:2]) > UNCOVER_SHIFT or _up_axis(now)[2] < math.cos(UNCOVER_TILT)
    ):
        return True
    return bool(now[2] - then[2] > LIFT) and world.fingers_on(item.name) > 0


def released_on(world: World, item: Item, place: Place) -> bool:
    return (
        _over(world, item, place, ABOVE)
        and not world.fingers_on(item.name)
        and world.speed(item.name) < STILL
    )


def held_over(world: World, item: Item, place: Place) -> bool:
    """The item is held still, low over the place."""
    return _over(world, item, place, HOVER) and held(world, item) and world.speed(item.name) < STILL


def closing_at(world: World, anchor: Anchor, reach: float = REACH) -> bool:
    """A fist that was shut beforehand, and merely passes by, is not closing."""
    if not world.closing or world["fingers"][0] < 0.003:
        return False
    return _hand_near(world, anchor, reach)


def hovering_at(world: World, anchor: Anchor) -> bool:
    """Open fingers are at its height, and near enough to have been meant for it."""
    return not world.closing and _hand_near(world, anchor, MISS_REACH)


def is_open(world: State, control: Control) -> bool:
    return bool(world[control.part.name][0] > control.opened)


def is_shut(world: State, control: Control) -> bool:
    return bool(world[control.part.name][0] < control.closed)


def pressed(world: State, button: Button) -> bool:
    return bool(world[button.part.name][0] > PRESS)


def fingertips_at(world: World, button: Button) -> bool:
    aside, above = _hand_offset(world, button.top)
    return aside < PRESS_REACH and above < PRESS_REACH


def _hand_near(world: World, anchor: Anchor, reach: float) -> bool:
    aside, above = _hand_offset(world, anchor)
    return aside < reach and abs(above) < REACH


def _hand_offset(world: World, anchor: Anchor) -> tuple[float, float]:
    """How far the hand is to one side of a point, and how far above it."""
    x, y, z = (world.hand - anchor.point(world)).tolist()
    return math.hypot(x, y), z


def _over(world: World, item: Item, place: Place, height: float) -> bool:
    pose, surface = world[item.name].tolist(), place.anchor.point(world).tolist()
    if not -BELOW < pose[2] - surface[2] < height:
        return False
    x, y, _ = _up_axis(pose)
    return math.dist((pose[0] + item.half[2] * x, pose[1] + item.half[2] * y), surface[:2]) < place.radius


def _up_axis(pose: list[float]) -> Vec3:
    w, x, y, z = pose[3:]
    return 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)
