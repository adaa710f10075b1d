"""Lays a room out: the table, the floor, the walls, and a counter behind the robot with things on it.

Positions are in metres in the world frame. All that stands higher than the table is behind the robot or far
outside the picture, so it can hide nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from memobench.core.room import Room
from memobench.core.scene import TABLE_HEIGHT, Image, Shape, Vec3
from memobench.sim.rooms.furnishings import COUNTER_DEPTH, FROM_WALL, furnishing_shapes, shaded
from memobench.sim.rooms.textures import surface_texture
from memobench.sim.shapes import BLACK, STEEL, WHITE, ball, box, cylinder, rod

WALL_X = -1.42
COUNTER_FRONT = WALL_X + COUNTER_DEPTH
HALF_LENGTH = 1.4
"""Half the length of the counter."""
BACKGROUND_EMISSION = 0.14
"""Upright surfaces catch little of the light from above. This stands for what a real room reflects."""
_DOOR = 0.35
_HALF_ROOM = 2.0


@dataclass(frozen=True)
class TexturedBox:
    """A box with an image on its +z face, which is repeated this many times along each side."""

    shape: Shape
    image: Image
    repeats: int = 1
    emission: float = BACKGROUND_EMISSION


def textured_boxes(room: Room) -> dict[str, TexturedBox]:
    """Returns the table top, the worktop, the wall behind it and the floor."""
    top, depth = room.counter_height, COUNTER_DEPTH / 2 + 0.01

    def slab(half: Vec3, at: Vec3, turn: Vec3 = (0, 0, 90)) -> Shape:
        return box(half, at, (1, 1, 1), turn)

    return {
        "table": TexturedBox(
            slab((0.6, 0.5, 0.025), (0, 0, TABLE_HEIGHT - 0.025)),
            surface_texture(room.table, 1.2, 1.0, 0.0025),
            emission=0.0,
        ),
        "worktop": TexturedBox(
            slab((HALF_LENGTH, depth, 0.012), (WALL_X + depth, 0, top - 0.012)),
            surface_texture(room.worktop, 2 * HALF_LENGTH, 2 * depth, 0.007),
            emission=0.0,
        ),
        "wall": TexturedBox(
            slab((HALF_LENGTH, 0.25, 0.002), (WALL_X, 0, top + 0.25), (90, 0, 90)),
            surface_texture(room.wall, 2 * HALF_LENGTH, 0.5, 0.004),
        ),
        "floor": TexturedBox(
            slab((_HALF_ROOM, _HALF_ROOM, 0.01), (WALL_X + _HALF_ROOM, 0, 0)),
            surface_texture(room.floor, 1.0, 1.0, 0.008),
            repeats=3,
        ),
    }


def plain_shapes(room: Room) -> Iterator[Shape]:
    """Yields the rest of the room, whose shapes each have one colour."""
    middle = WALL_X + _HALF_ROOM
    for side in (-1, 1):
        yield box((0.01, _HALF_ROOM, 1.2), (middle + side * (_HALF_ROOM + 0.012), 0, 1.2), room.paint)
        yield box((_HALF_ROOM, 0.01, 1.2), (middle, side * _HALF_ROOM, 1.2), room.paint)
        for x in (-0.44, 0.44):
            yield box((0.03, 0.03, 0.425), (x, side * 0.54, 0.425), shaded(room.table.accent, 0.8))
    yield box((0.13, 0.13, 0.456), (-0.69, 0, 0.456), (0.3, 0.31, 0.33))  # The robot's stand.
    yield from _cupboards(room)
    for thing in room.furnishings:
        for shape in furnishing_shapes(thing.kind, thing.colour):
            x, y, z = shape.at
            yield replace(shape, at=(x + WALL_X + FROM_WALL, y + thing.y, z + room.counter_height))


def _cupboards(room: Room) -> Iterator[Shape]:
    """Yields the cupboards under the worktop. They have doors only, since tasks speak of drawers."""
    colour, x, top = room.cupboard_colour, COUNTER_FRONT, room.counter_height - 0.034
    half, dark = top / 2 - 0.04, shaded(room.cupboard_colour, 0.4)
    z, metal = top - half, STEEL if sum(colour) < 1.5 else BLACK
    yield box(
        (COUNTER_DEPTH / 2 - 0.01, HALF_LENGTH, top / 2), (x - COUNTER_DEPTH / 2, 0, top / 2 + 0.009), dark
    )
    if room.cupboards == "curtained":
        yield rod((x + 0.012, -HALF_LENGTH, top - 0.008), (x + 0.012, HALF_LENGTH, top - 0.008), 0.006, WHITE)
        for fold in range(-23, 24):
            yield box(
                (0.015, 0.03, half), (x - 0.012, 0.06 * fold, z), colour, (0, 0, 18 if fold % 2 else -18)
            )
        return
    for door in range(-4, 4):
        y, width = _DOOR * (door + 0.5), _DOOR / 2 - 0.004
        edge = y + (width - 0.025) * (-1 if door % 2 else 1)
        yield box((0.008, width, half), (x - 0.004, y, z), colour)
        if room.cupboards == "framed":
            yield box((0.001, width - 0.045, half - 0.045), (x + 0.004, y, z), shaded(colour, 0.72))
            yield box((0.002, width - 0.053, half - 0.055), (x + 0.004, y, z), shaded(colour, 0.94))
            yield ball(0.012, (x + 0.016, edge, top - 0.06), metal)
        elif room.cupboards == "flat":
            yield box((0.008, 0.07, 0.005), (x + 0.012, y, top - 0.045), metal)
        else:
            for slat in range(5):
                at = x + 0.004, y, top - 0.04 - 0.035 * slat
                yield box((0.001, width - 0.045, 0.005), at, shaded(colour, 0.6))
            yield cylinder(0.01, 0.008, (x + 0.012, edge, top - 0.07), WHITE, (0, 90, 0))
