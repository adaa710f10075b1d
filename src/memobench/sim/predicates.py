"""Tests of the world's present state, and the thresholds by which the judge detects attempts and commits.

No predicate changes any state. Distances are in metres, and "the hand" is the robot's grip site.
"""

import math

from memobench.core.scene import Vec3
from memobench.sim.entities import Anchor, Button, Control, Item, Place, State
from memobench.sim.world import World

LIFT = 0.025
"""An item that the fingers touch counts as lifted once it is this far above where it lay."""
UNCOVER_SHIFT, UNCOVER_TILT = 0.04, math.radians(15)
"""A cover that is pushed or tilted this far would show what is under it, so it counts as lifted."""
PRESS = 0.004
"""A button counts as pressed once it is this far down."""
REACH = 0.035
"""Closing the fingers within this distance of an item's grip point or of a handle is an attempt at it."""
MISS_REACH, MISS_MARGIN = 0.09, 0.05
"""Closing the fingers within `MISS_REACH` of a target is a missed grasp at it, provided that the hand is
`MISS_MARGIN` nearer to it than to any other choice.
"""
PRESS_REACH = 0.025
"""Bringing the hand within this distance of a button's top is an attempt at it."""
BELOW, ABOVE = 0.012, 0.06
"""How far below and above a place's surface an item's base may be. It may lie on its side, or on an item."""
HOVER = 0.04
"""Holding an item still within this height above a place is an attempt at that place."""
STILL = 0.05
"""An item counts as still below this speed, in metres a second."""


def held(world: World, item: Item) -> bool:
    """Returns whether both fingers touch the item."""
    return world.fingers_on(item.name) == 2


def lifted(world: World, item: Item, before: State) -> bool:
    """Returns whether the item has been lifted since `before`, or, for a cover, pushed or tilted aside."""
    now, then = world[item.name].tolist(), before[item.name].tolist()
    if item.covers and (
        math.dist(now[:2], then[:2]) > UNCOVER_SHIFT or _up_axis(now)[2] < math.cos(UNCOVER_TILT)
    ):
        return True
    return bool(now[2] - then[2] > LIFT) and world.fingers_on(item.name) > 0


def released_on(world: World, item: Item, place: Place) -> bool:
    """Returns whether the item lies still on the place, with no finger touching it."""
    return (
        _over(world, item, place, ABOVE)
        and not world.fingers_on(item.name)
        and world.speed(item.name) < STILL
    )


def held_over(world: World, item: Item, place: Place) -> bool:
    """Returns whether the item is held still, just above the place."""
    return _over(world, item, place, HOVER) and held(world, item) and world.speed(item.name) < STILL


def closing_at(world: World, anchor: Anchor, reach: float = REACH) -> bool:
    """Returns whether the fingers are closing at the anchor's height, horizontally within `reach` of it.

    Fingers that are already fully closed, and merely pass by, do not count.
    """
    if not world.closing or world["fingers"][0] < 0.003:
        return False
    return _hand_near(world, anchor, reach)


def hovering_at(world: World, anchor: Anchor) -> bool:
    """Returns whether open fingers are at the anchor's height, horizontally within `MISS_REACH` of it."""
    return not world.closing and _hand_near(world, anchor, MISS_REACH)


def is_open(world: State, control: Control) -> bool:
    return bool(world[control.part.name][0] > control.opened)


def is_shut(world: State, control: Control) -> bool:
    return bool(world[control.part.name][0] < control.closed)


def pressed(world: State, button: Button) -> bool:
    return bool(world[button.part.name][0] > PRESS)


def fingertips_at(world: World, button: Button) -> bool:
    """Returns whether the hand is within `PRESS_REACH` of the button's top, horizontally and in height."""
    aside, above = _hand_offset(world, button.top)
    return aside < PRESS_REACH and above < PRESS_REACH


def _hand_near(world: World, anchor: Anchor, reach: float) -> bool:
    aside, above = _hand_offset(world, anchor)
    return aside < reach and abs(above) < REACH


def _hand_offset(world: World, anchor: Anchor) -> tuple[float, float]:
    """Returns the hand's horizontal distance from the anchor, and its height above it."""
    x, y, z = (world.hand - anchor.point(world)).tolist()
    return math.hypot(x, y), z


def _over(world: World, item: Item, place: Place, height: float) -> bool:
    """Returns whether the item's centre is over the place, with its base less than `height` above it."""
    pose, surface = world[item.name].tolist(), place.anchor.point(world).tolist()
    if not -BELOW < pose[2] - surface[2] < height:
        return False
    x, y, _ = _up_axis(pose)
    return math.dist((pose[0] + item.half[2] * x, pose[1] + item.half[2] * y), surface[:2]) < place.radius


def _up_axis(pose: list[float]) -> Vec3:
    """Returns the z axis of a body in the world frame, from its position and wxyz quaternion."""
    w, x, y, z = pose[3:]
    return 2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)
