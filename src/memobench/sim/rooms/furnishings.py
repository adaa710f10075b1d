"""The shapes of the things in a kitchen's background. None is of a kind that a task uses.

Sizes are in metres. Each faces +x. Its origin is on the worktop, `FROM_WALL` in front of the wall.
"""

import math
from collections.abc import Callable

from memobench.core.room import FurnishingKind
from memobench.core.scene import Colour, Shape
from memobench.sim.shapes import BLACK, GREY, STEEL, WHITE, ball, box, cylinder, lathe, rod

FROM_WALL, COUNTER_DEPTH = 0.13, 0.42
_WALL, _FRONT = -FROM_WALL, COUNTER_DEPTH - FROM_WALL
_BEECH, _WALNUT, _LEAF = (0.8, 0.62, 0.4), (0.42, 0.28, 0.18), (0.25, 0.48, 0.24)
_FACING = (0.0, 90.0, 0.0)
"""The turn that points a cylinder's end at the camera."""


def shaded(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(1.0, factor * value) for value in colour)
    return red, green, blue


def _toaster(colour: Colour) -> list[Shape]:
    return [
        box((0.055, 0.095, 0.006), (0, 0, 0.006), BLACK),
        box((0.058, 0.075, 0.052), (0, 0, 0.064), colour),
        *(cylinder(0.058, 0.052, (0, y, 0.064), colour) for y in (-0.055, 0.055)),
        box((0.042, 0.08, 0.002), (0, 0, 0.117), STEEL),
        *(box((0.009, 0.068, 0.002), (x, 0, 0.119), BLACK) for x in (-0.02, 0.02)),
        box((0.002, 0.004, 0.03), (0.058, 0.03, 0.07), BLACK),
        box((0.01, 0.016, 0.005), (0.066, 0.03, 0.088), BLACK),
        cylinder(0.012, 0.004, (0.06, -0.03, 0.045), STEEL, _FACING),
    ]


def _plant(colour: Colour) -> list[Shape]:
    shapes = [
        lathe([(0.035, 0), (0.05, 0.08), (0.044, 0.08)], colour),
        cylinder(0.045, 0.002, (0, 0, 0.074), _WALNUT),
    ]
    for leaf in range(13):
        heading, lean = 137.5 * leaf, 12 + 4.6 * leaf
        out, up = 0.07 * math.sin(math.radians(lean)), 0.07 * math.cos(math.radians(lean))
        at = out * math.cos(math.radians(heading)), out * math.sin(math.radians(heading)), 0.08 + up
        shapes.append(
            ball((0.005, 0.018, 0.062), at, shaded(_LEAF, 0.8 + 0.15 * (leaf % 4)), (0, lean, heading))
        )
    return shapes


def _utensil_crock(colour: Colour) -> list[Shape]:
    shapes = [cylinder(0.042, 0.05, (0, 0, 0.05), colour), cylinder(0.036, 0.001, (0, 0, 0.1), BLACK)]
    for y, z, material in ((-0.045, 0.17, _BEECH), (-0.005, 0.19, BLACK), (0.04, 0.175, _WALNUT)):
        shapes += [
            rod((0, y / 4, 0.09), (0, y, z), 0.005, material),
            ball((0.004, 0.017, 0.026), (0, y, z), material),
        ]
    return shapes


def _knife_block(_: Colour) -> list[Shape]:
    handles = [
        rod((x, -0.03 + 0.02 * n, z), (x, -0.06 + 0.02 * n, z + 0.055), 0.007, BLACK)
        for n, (x, z) in enumerate(((0.02, 0.12), (-0.01, 0.132), (0.02, 0.142)))
    ]
    block = box((0.04, 0.036, 0.068), (0, 0.018, 0.068), _BEECH, (26, 0, 0))
    return [block, box((0.039, 0.045, 0.022), (0, 0.015, 0.022), _BEECH), *handles]


def _chopping_boards(_: Colour) -> list[Shape]:
    return [
        box((0.007, 0.065, 0.085), (_WALL + 0.035, -0.025, 0.085), _WALNUT, (0, -10, 0)),
        box((0.007, 0.016, 0.025), (_WALL + 0.016, -0.025, 0.19), _WALNUT, (0, -10, 0)),
        box((0.007, 0.07, 0.055), (_WALL + 0.07, 0.025, 0.055), _BEECH, (0, -14, 0)),
    ]


def _sink(_: Colour) -> list[Shape]:
    spout = [(-0.07, 0, 0), (-0.07, 0, 0.14), (-0.05, 0.02, 0.175), (-0.01, 0.06, 0.175), (0.01, 0.08, 0.135)]
    return [
        box((0.15, 0.17, 0.002), (0.1, 0, 0.002), STEEL),
        box((0.125, 0.15, 0.002), (0.11, 0, 0.003), shaded(STEEL, 0.7)),
        box((0.055, 0.15, 0.002), (0.04, 0, 0.004), shaded(STEEL, 0.5)),
        *(rod(spout[n], spout[n + 1], 0.009, STEEL) for n in range(4)),
        *(cylinder(0.014, 0.02, (-0.07, y, 0.02), STEEL) for y in (-0.06, 0.06)),
    ]


def _paper_towels(colour: Colour) -> list[Shape]:
    return [
        cylinder(0.055, 0.005, (0, 0, 0.005), colour),
        cylinder(0.042, 0.08, (0, 0, 0.09), WHITE),
        box((0.001, 0.03, 0.078), (0.042, 0.025, 0.09), WHITE),
        rod((0, 0, 0.16), (0, 0, 0.195), 0.008, colour),
    ]


def _window(colour: Colour) -> list[Shape]:
    x = _WALL + 0.006
    bushes = [(-0.15, 0.075, 1.5), (-0.05, 0.05, 1.2), (0.06, 0.04, 1.7), (0.16, 0.065, 1.3)]
    return [
        box((0.002, 0.24, 0.35), (x, 0, 0.42), (0.8, 0.94, 1.0)),
        *(ball((0.003, 0.075, z), (x + 0.002, y, 0.08), shaded(_LEAF, tone)) for y, z, tone in bushes),
        *(box((0.01, 0.01, 0.35), (x + 0.006, y, 0.42), WHITE) for y in (-0.24, 0, 0.24)),
        *(box((0.009, 0.24, 0.006), (x + 0.006, 0, z), WHITE) for z in (0.21, 0.49, 0.77)),
        box((0.008, 0.25, 0.035), (x + 0.002, 0, 0.035), WHITE),
        box((0.022, 0.27, 0.007), (x + 0.014, 0, 0.07), WHITE),
        *(
            cylinder(0.014, 0.35, (x + 0.022, side * y, 0.44), shaded(colour, tone))
            for side in (-1, 1)
            for y, tone in ((0.225, 1.0), (0.25, 0.85), (0.275, 1.0))
        ),
    ]


def _utensil_rail(_: Colour) -> list[Shape]:
    x = _WALL + 0.02
    shapes = [rod((x, -0.15, 0.21), (x, 0.15, 0.21), 0.005, BLACK)]
    for y, z, material in (
        (-0.11, 0.1, BLACK),
        (-0.04, 0.115, _BEECH),
        (0.03, 0.095, GREY),
        (0.1, 0.11, _WALNUT),
    ):
        shapes += [
            rod((x, y, 0.21), (x, y, z), 0.004, material),
            box((0.002, 0.017, 0.024), (x, y, z), material),
        ]
    return shapes


def _fridge(colour: Colour) -> list[Shape]:
    x, enamel = _FRONT + 0.03, WHITE if colour[0] < 0.5 else shaded(colour, 1.05)
    notes = [(-0.14, 0.2, WHITE), (0.15, 0.23, (0.95, 0.88, 0.6)), (0.04, 0.17, (0.7, 0.82, 0.9))]
    return [
        box((0.22, 0.27, 0.8), (x - 0.23, 0, 0.04), shaded(enamel, 0.9)),
        box((0.012, 0.268, 0.38), (x, 0, 0.45), enamel),
        box((0.012, 0.268, 0.38), (x, 0, -0.325), enamel),
        box((0.002, 0.26, 0.01), (x - 0.008, 0, 0.062), BLACK),
        *(
            rod((x + 0.03, y, z), (x + 0.03, y, z + 0.14), 0.008, GREY)
            for y in (-0.23, 0.23)
            for z in (-0.12, 0.1)
        ),
        *(box((0.001, 0.028, 0.034), (x + 0.013, y, z), paper, (40 * y, 0, 0)) for y, z, paper in notes),
    ]


def _coffee_maker(colour: Colour) -> list[Shape]:
    return [
        box((0.07, 0.07, 0.012), (0.01, 0, 0.012), BLACK),
        box((0.03, 0.07, 0.09), (-0.03, 0, 0.09), colour),
        box((0.065, 0.072, 0.028), (0.005, 0, 0.165), colour),
        box((0.055, 0.06, 0.002), (0.005, 0, 0.194), STEEL),
        cylinder(0.026, 0.014, (0.04, 0, 0.124), STEEL),
        rod((0.05, 0, 0.12), (0.1, 0.06, 0.115), 0.008, BLACK),
        *(cylinder(0.011, 0.002, (0.071, y, 0.165), WHITE, _FACING) for y in (-0.035, 0.035)),
    ]


def _radio(colour: Colour) -> list[Shape]:
    return [
        box((0.035, 0.095, 0.055), (0, 0, 0.058), colour),
        cylinder(0.04, 0.002, (0.036, -0.04, 0.058), shaded(_BEECH, 0.6), _FACING),
        box((0.002, 0.034, 0.014), (0.036, 0.048, 0.08), WHITE),
        *(cylinder(0.011, 0.005, (0.038, y, 0.035), STEEL, _FACING) for y in (0.03, 0.066)),
        rod((0, 0.07, 0.11), (0, -0.02, 0.21), 0.003, STEEL),
    ]


def _cookbooks(colour: Colour) -> list[Shape]:
    covers = colour, WHITE, (0.25, 0.33, 0.42), shaded(colour, 0.6), (0.6, 0.3, 0.27)
    shapes = []
    for n, (cover, half) in enumerate(zip(covers, (0.085, 0.075, 0.09, 0.07, 0.08), strict=True)):
        y = 0.031 * (n - 2)
        shapes += [
            box((0.055, 0.0145, half), (-0.04, y, half), cover),
            box((0.052, 0.011, 0.001), (-0.04, y, 2 * half), WHITE),
            box((0.001, 0.009, 0.02), (0.015, y, 1.3 * half), _BEECH),
        ]
    return shapes


def _scales(colour: Colour) -> list[Shape]:
    return [
        box((0.045, 0.055, 0.055), (0, 0, 0.055), colour),
        cylinder(0.044, 0.002, (0.046, 0, 0.058), WHITE, _FACING),
        rod((0.05, 0, 0.058), (0.05, 0.02, 0.085), 0.003, BLACK),
        cylinder(0.01, 0.012, (0, 0, 0.12), STEEL),
        box((0.06, 0.075, 0.003), (0, 0, 0.135), STEEL),
    ]


def _stand_mixer(colour: Colour) -> list[Shape]:
    return [
        box((0.05, 0.09, 0.01), (0, 0, 0.01), colour),
        rod((0, 0.065, 0.03), (0, 0.06, 0.15), 0.026, colour),
        rod((0, 0.055, 0.165), (0, -0.05, 0.165), 0.034, colour),
        cylinder(0.007, 0.03, (0, -0.035, 0.115), STEEL),
        lathe([(0.025, 0.02), (0.05, 0.045), (0.055, 0.1), (0.05, 0.1), (0, 0.05)], STEEL, (0, -0.035, 0)),
    ]


def _dish_rack(colour: Colour) -> list[Shape]:
    return [
        box((0.08, 0.125, 0.005), (0.03, 0, 0.005), colour),
        *(rod((x, -0.12, 0.075), (x, 0.12, 0.075), 0.004, _BEECH) for x in (-0.045, 0.105)),
        *(
            rod((x, 0.04 * n, 0.01), (x, 0.04 * n, 0.075), 0.004, _BEECH)
            for x in (-0.045, 0.105)
            for n in range(-3, 4)
        ),
        *(box((0.06, 0.003, 0.055), (0.03, y, 0.065), WHITE, (12, 0, 0)) for y in (-0.06, -0.02, 0.02)),
    ]


def _vase(colour: Colour) -> list[Shape]:
    shapes = [lathe([(0.025, 0), (0.04, 0.035), (0.032, 0.075), (0.016, 0.1), (0.02, 0.115)], colour)]
    for n, (y, z) in enumerate(((-0.06, 0.17), (-0.03, 0.2), (0.005, 0.18), (0.035, 0.205), (0.062, 0.165))):
        petals = (0.92, 0.8, 0.85) if n % 2 else WHITE
        shapes += [rod((0, 0, 0.1), (0, y, z), 0.003, _LEAF), ball((0.016, 0.019, 0.014), (0, y, z), petals)]
    return shapes


def _clock(colour: Colour) -> list[Shape]:
    x, z = _WALL + 0.012, 0.17
    return [
        cylinder(0.068, 0.01, (x, 0, z), colour, _FACING),
        cylinder(0.056, 0.002, (x + 0.01, 0, z), WHITE, _FACING),
        *(
            rod((x + 0.014, 0, z), (x + 0.014, y, z + up), 0.003, BLACK)
            for y, up in ((-0.025, 0.018), (0.038, 0.025))
        ),
    ]


def _pinboard(colour: Colour) -> list[Shape]:
    x = _WALL + 0.008
    notes = [(-0.09, 0.15, WHITE), (-0.01, 0.19, colour), (0.08, 0.14, WHITE), (0.07, 0.25, colour)]
    return [
        box((0.006, 0.15, 0.12), (x, 0, 0.2), _WALNUT),
        box((0.007, 0.138, 0.108), (x, 0, 0.2), shaded(_BEECH, 0.9)),
        *(box((0.001, 0.028, 0.035), (x + 0.008, y, z), paper, (90 * y, 0, 0)) for y, z, paper in notes),
    ]


def _picture(colour: Colour) -> list[Shape]:
    x = _WALL + 0.008
    return [
        box((0.006, 0.12, 0.09), (x, 0, 0.19), BLACK),
        box((0.007, 0.11, 0.08), (x, 0, 0.19), WHITE),
        box((0.008, 0.09, 0.06), (x, 0, 0.19), (0.72, 0.8, 0.86)),
        box((0.009, 0.09, 0.02), (x, 0, 0.15), colour),
        ball((0.01, 0.055, 0.03), (x, -0.03, 0.165), shaded(colour, 0.7)),
    ]


def _boiler(colour: Colour) -> list[Shape]:
    copper = (0.72, 0.45, 0.3)
    return [
        box((0.09, 0.17, 0.3), (_WALL + 0.09, 0, 0.43), WHITE),
        box((0.002, 0.15, 0.022), (_WALL + 0.181, 0, 0.165), colour),
        *(
            rod((_WALL + 0.04, y, 0), (_WALL + 0.04, y, 0.14), 0.008, copper)
            for y in (-0.11, -0.04, 0.04, 0.11)
        ),
    ]


_FURNISHINGS: dict[FurnishingKind, tuple[float, Callable[[Colour], list[Shape]]]] = {
    "toaster": (0.23, _toaster),
    "plant": (0.18, _plant),
    "utensil crock": (0.12, _utensil_crock),
    "knife block": (0.14, _knife_block),
    "chopping boards": (0.19, _chopping_boards),
    "sink": (0.34, _sink),
    "paper towels": (0.11, _paper_towels),
    "window": (0.58, _window),
    "utensil rail": (0.3, _utensil_rail),
    "fridge": (0.54, _fridge),
    "coffee maker": (0.15, _coffee_maker),
    "radio": (0.19, _radio),
    "cookbooks": (0.16, _cookbooks),
    "scales": (0.15, _scales),
    "stand mixer": (0.19, _stand_mixer),
    "dish rack": (0.25, _dish_rack),
    "vase": (0.15, _vase),
    "clock": (0.14, _clock),
    "pinboard": (0.3, _pinboard),
    "picture": (0.24, _picture),
    "boiler": (0.34, _boiler),
}
WIDTHS = {kind: width for kind, (width, _) in _FURNISHINGS.items()}
"""How much of the counter's length each kind takes."""


def furnishing_shapes(kind: FurnishingKind, colour: Colour) -> list[Shape]:
    return _FURNISHINGS[kind][1](colour)
