"""The varied look's drawings, in millimetres, of the kinds whose plain ones an image model does not name."""

from collections.abc import Callable
from itertools import product

from memobench.core.scene import Colour, Shape, Vec3
from memobench.sim.drawing_parts import (
    CREAM,
    LEAF,
    RED,
    in_metres,
    paled,
    placed,
    shaded,
    tube,
)
from memobench.sim.shapes import BLACK, GREY, STEEL, WHITE, WOOD, ZERO, ball, box, cylinder, lathe, rod

_CRUST = (0.66, 0.36, 0.11)


def _loaf(half_length: float, inset: float, colour: Colour) -> list[Shape]:
    humps = [cylinder(13 - inset, half_length, (0, y, 29), colour, (0, 90, 0)) for y in (-9.5, 9.5)]
    return [box((half_length, 19 - inset, 14 - inset), (0, 0, 14), colour), *humps]


_BREAD = in_metres(
    *placed(_loaf(21, 0, _CRUST), (-13, 0, 0)),
    *placed([*_loaf(3, 0, _CRUST), *_loaf(3.5, 2.7, CREAM)], (35, 0, 2), (0, -35, 0)),
)
_BUTTER = in_metres(
    *placed(
        [
            box((35, 22, 1.5), (0, 0, 1.5), WHITE),
            box((21, 14, 11), (-8, 0, 14), (1.0, 0.9, 0.45)),
            box((2.5, 14, 11), (22, 0, 11), (1.0, 0.94, 0.58), (0, -45, 0)),
        ],
        ZERO,
        (0, 0, -15),
    )
)
_ORANGE = (1.0, 0.58, 0.04)
_JUICE = in_metres(
    box((19, 20, 32), (0, 0, 32), (1.0, 0.7, 0.1)),
    box((19.3, 20.3, 3), (0, 0, 63), (0.35, 0.7, 0.2)),
    *(
        cylinder(radius, half, (22, 4, 22), colour, (0, 65, 0))
        for radius, half, colour in (
            (16, 1.5, (1.0, 0.45, 0.0)),
            (13, 1.9, (1.0, 0.9, 0.55)),
            (11, 2.3, _ORANGE),
        )
    ),
    *tube([(0, 0, 64), (0, 4, 82), (0, 20, 87)], 2.6, RED),
)


def _block(colour: Colour) -> list[Shape]:
    whole, staggered = [(-11.3, 10.7), (11.3, 10.7)], [(-17.3, 4.7), (0, 10.7), (17.3, 4.7)]
    bricks = [
        box((22, half, 4.9), (0, y, z), colour)
        for z, row in ((4.9, whole), (17, staggered), (29.1, whole))
        for y, half in row
    ]
    mortar = GREY if colour == WHITE else paled(colour, 0.6)
    return in_metres(box((21.6, 21.6, 16.7), (0, 0, 17), mortar), *bricks)


_JAM = in_metres(
    lathe([(19, 0), (23, 4), (23, 33), (19, 39)], (0.6, 0.03, 0.13)),
    lathe([(19, 39), (20, 48), (17, 48)], (0.85, 0.9, 0.93)),
    ball((17, 17, 5), (0, 0, 46), (0.75, 0.05, 0.15)),
    box((2, 11, 9), (22, 0, 18), CREAM),
    rod((0, 4, 48), (-5, 18, 61), 2.2, STEEL),
)


def _roof(colour: Colour) -> list[Shape]:
    def slopes(half: Vec3, x: float, z: float, paint: Colour) -> list[Shape]:
        return [box(half, (x, 14.5 * side, z), paint, (-42 * side, 0, 0)) for side in (-1, 1)]

    return in_metres(
        *slopes((15, 20, 1.4), -5, 17, colour),
        *slopes((1.6, 20, 1.6), 11, 16.5, WHITE),
        *slopes((1.6, 19, 1.6), 20, 15, WOOD),
        *(box((20, 1.5, 1.5), (0, y, z), WOOD) for y, z in ((-22, 1.5), (0, 27), (22, 1.5))),
        box((1.5, 24, 1.5), (20, 0, 3), WOOD),
        box((1.5, 1.5, 12), (20, 0, 15), WOOD),
        box((3, 3, 8), (-5, 15, 26), colour),
    )


def _cube(colour: Colour) -> list[Shape]:
    edges = [
        box(half, (x, y, 13 + z), shaded(colour, 0.3))
        for half in [(13.2, 0.8, 0.8), (0.8, 13.2, 0.8), (0.8, 0.8, 13.2)]
        for x, y, z in product(*((0,) if side > 1 else (-12.5, 12.5) for side in half))
    ]
    faces = [box((13, 13, 13), (0, 0, 13), colour), box((12.5, 12.5, 0.2), (0, 0, 26), paled(colour, 0.3))]
    return in_metres(*faces, *edges)


def _cup(colour: Colour) -> list[Shape]:
    return in_metres(
        lathe([(32, 0), (22, 59)], colour, sides=16),
        lathe([(22, 59), (20, 59), (20, 48), (0, 48)], shaded(colour, 0.7), sides=16),
        lathe([(34.5, 0), (34.5, 5), (31, 5)], WHITE, sides=16),
    )


_FOAM = (1.0, 0.85, 0.15)
_PORES = [(-22, -10, 3.5), (-17, 9, 2.5), (-6, -2, 4), (2, 12, 3), (8, -12, 2.5), (17, 4, 4), (24, -9, 3)]


_SPONGE = in_metres(
    box((31, 21, 4), (0, 0, 4), LEAF),
    *(cylinder(21, 10, (x, 0, 18), _FOAM) for x in (-11, 11)),
    box((11, 18, 10), (0, 0, 18), _FOAM),
    *(cylinder(radius, 0.3, (x, y, 28), shaded(_FOAM, 0.7)) for x, y, radius in _PORES),
)


_CAN = in_metres(
    lathe([(17, 0), (20, 4), (20, 51), (16, 57)], RED),
    cylinder(16.5, 1, (0, 0, 57), STEEL),
    box((5, 2.5, 0.5), (4, 0, 58.5), GREY),
    ball((2, 5, 20), (19, 0, 28), WHITE, (25, 0, 0)),
)


def _pot(colour: Colour) -> list[Shape]:
    handle = tube([(9, 28, 27), (6, 39, 29), (-6, 39, 29), (-9, 28, 27)], 2.4, BLACK)
    return in_metres(
        lathe([(27, 0), (29, 3), (29, 32)], colour, sides=16),
        lathe([(31, 31), (31, 34), (28, 34)], STEEL, sides=16),
        lathe([(28, 34), (18, 40), (0, 42)], colour, sides=16),
        ball(5.5, (0, 0, 46), BLACK),
        *handle,
        *placed(handle, ZERO, (0, 0, 180)),
    )


REDRAWN: dict[str, list[Shape] | Callable[[Colour], list[Shape]]] = {
    "bread": _BREAD,
    "butter": _BUTTER,
    "juice": _JUICE,
    "jam": _JAM,
    "can": _CAN,
    "sponge": _SPONGE,
    "cube": _cube,
    "block": _block,
    "roof": _roof,
    "pot": _pot,
    "cup": _cup,
}
"""By noun. For a kind whose name starts with a colour, the drawing is a function of that colour."""
