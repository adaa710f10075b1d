"""Gives a scene's bodies the room's finishes, and the helper a skin, a sleeve and a whole arm.

Only the visual model uses these bodies, so physics and the pose vector are the same in every room.
"""

from itertools import pairwise

from msgspec.structs import replace

from memobench.core.room import Room
from memobench.core.scene import Body, Colour, Shape
from memobench.sim.shapes import STEEL, WHITE, WOOD, rod
from memobench.sim.watch_props import HANDS

_SLATE = (0.56, 0.6, 0.65)
_ROUND_SIDES = 32
_ROUND_KINDS = ("plate", "bowl", "turntable")
"""Fixtures so wide that the corners of their plain outline show."""
_ARM = ((0.25, 0.175, 0.029), (0.42, 0.235, 0.034), (0.7, 0.33, 0.04), (1.9, 0.8, 0.04))
"""The (y, z, radius) of points along the sleeve, in the hand's frame. It passes under the resting gripper."""


def finished(body: Body, room: Room) -> Body:
    """Returns the body as it looks in the room. Items, and a user's own bodies, are never changed."""
    if body.mass or body.custom:
        return body
    if body in HANDS:
        return _helper(body, room)
    colours, rounded = _new_colours(body.kind, room), body.kind.endswith(_ROUND_KINDS)

    def finish(shape: Shape) -> Shape:
        if rounded and shape.form == "lathe":
            shape = replace(shape, size=(_ROUND_SIDES, *shape.size[1:]))
        return (
            replace(shape, colour=colours[shape.colour])
            if shape.colour in colours and not shape.light
            else shape
        )

    parts = tuple(
        replace(part, shapes=tuple(map(finish, part.shapes))) if part.kind == "drawer" else part
        for part in body.parts
    )
    return replace(body, shapes=tuple(map(finish, body.shapes)), parts=parts)


def _new_colours(kind: str, room: Room) -> dict[Colour, Colour]:
    """Maps plain colours of a fixture to the room's. A kind that names a colour, like `red pad`, has none."""
    new = room.finishes
    return {
        "cabinet": {WOOD: new.cabinet, (0.87, 0.84, 0.76): new.drawer},
        "stove": {STEEL: new.appliance},
        "microwave": {WHITE: new.appliance},
        "shelf": {_SLATE: new.rack},
        "turntable": {_SLATE: new.rack},
        "panel": {(0.25, 0.26, 0.3): new.panel},
        "pad": {(0.3, 0.36, 0.42): new.pad},
        "bowl": {(0.45, 0.68, 0.78): new.bowl},
        "tray": _with_floor((0.8, 0.82, 0.85), new.tray),
        "bin": _with_floor((0.5, 0.56, 0.53), new.rack),
        "screen": {(0.55, 0.16, 0.2): new.screen},
    }.get(kind, {})


def _with_floor(old: Colour, new: Colour) -> dict[Colour, Colour]:
    """Maps the colour of a tray's or a bin's walls, and that of its darker floor."""
    return {
        old: new,
        (0.75 * old[0], 0.75 * old[1], 0.75 * old[2]): (0.9 * new[0], 0.9 * new[1], 0.9 * new[2]),
    }


def _helper(hand: Body, room: Room) -> Body:
    *bare, cuff = hand.shapes
    x, side = cuff.at[0], 1 if cuff.at[1] > 0 else -1
    sleeve = [
        rod((x, side * y0, z0), (x, side * y1, z1), radius, room.sleeve)
        for (y0, z0, radius), (y1, z1, _) in pairwise(_ARM)
    ]
    skin = (replace(shape, colour=room.skin) for shape in bare)
    return replace(hand, shapes=(*skin, replace(cuff, colour=room.sleeve), *sleeve))
