"""The loose objects. Each is felt as a box or two, and seen as a few simple shapes."""

from dataclasses import dataclass
from functools import cache

from memobench.errors import BenchmarkError
from memobench.sim.handles import Anchor, Item
from memobench.sim.scene import Body, Colour, Shape, Vec3
from memobench.sim.shapes import (
    BLACK,
    COLOURS,
    STEEL,
    WHITE,
    WOOD,
    ball,
    box,
    cylinder,
    glowing,
    lathe,
    prism,
    ring,
    rod,
    solid,
    walls,
)  # fmt: skip

_RED, _GREEN, _BLUE, _YELLOW, _PURPLE = (
    COLOURS[name] for name in ("red", "green", "blue", "yellow", "purple")
)
_ORANGE, _LEAF, _CRUST, _CREAM = (1.0, 0.5, 0.05), (0.1, 0.45, 0.12), (0.62, 0.36, 0.13), (0.98, 0.92, 0.75)
_PINK, _COCOA = (1.0, 0.45, 0.68), (0.28, 0.14, 0.07)


@dataclass(frozen=True)
class _Kind:
    half: Vec3
    looks: list[Shape]
    solids: list[Shape] | None = None
    """By default, one box of `half`."""
    grip_x: float = 0.0
    covers: bool = False


def _gable(colour: Colour, half: float, base: float, height: float) -> Shape:
    return prism([(-half, 0), (half, 0), (0, height)], half, (0, 0, base), colour, (90, 0, 0))


def _carton(colour: Colour, badge: Colour) -> _Kind:
    return _Kind((0.021, 0.021, 0.036), [
        box((0.021, 0.021, 0.029), (0, 0, 0.029), WHITE),
        box((0.0213, 0.0213, 0.01), (0, 0, 0.01), colour),
        ball((0.001, 0.012, 0.012), (0.021, 0, 0.039), badge),
        _gable(colour, 0.021, 0.058, 0.014),
        box((0.0015, 0.021, 0.004), (0, 0, 0.074), WHITE),
    ])  # fmt: skip


def _calyx(z: float, reach: float) -> list[Shape]:
    return [ball((reach, 0.004, 0.003), (0, 0, z), _LEAF, (0, 0, turn)) for turn in (10, 70, 130)]


_GRAPES = [
    (-0.02, -0.013),
    (-0.02, 0.013),
    (-0.002, -0.012),
    (-0.002, 0.012),
    (0.015, -0.006),
    (0.015, 0.009),
    (0.03, 0),
]
_BANANA = [(-0.044, 0.022), (-0.024, 0.002), (0, -0.003), (0.024, 0.002), (0.044, 0.022)]

_SMALL = {
    "tomato": _Kind((0.023, 0.023, 0.021), [ball((0.026, 0.026, 0.022), (0, 0, 0.022), _RED), *_calyx(0.043, 0.016)]),
    "apple": _Kind((0.023, 0.023, 0.023), [
        lathe([(0, 0.002), (0.014, 0), (0.024, 0.014), (0.027, 0.03), (0.02, 0.045), (0.009, 0.047), (0, 0.042)], (0.45, 0.78, 0.15)),
        rod((0, 0, 0.042), (0, 0.003, 0.056), 0.002, _COCOA), ball((0.005, 0.01, 0.002), (0, 0.012, 0.053), _LEAF),
    ]),
    "orange": _Kind((0.023, 0.023, 0.025), [ball(0.026, (0, 0, 0.026), _ORANGE), ball((0.004, 0.004, 0.002), (0, 0, 0.052), _LEAF)]),
    "lemon": _Kind((0.026, 0.02, 0.02), [lathe(
        [(0, -0.036), (0.006, -0.029), (0.017, -0.018), (0.021, 0), (0.017, 0.018), (0.006, 0.029), (0, 0.036)],
        (1.0, 0.92, 0.1), (0, 0, 0.021), (0, 90, 25),
    )]),
    "pear": _Kind((0.02, 0.02, 0.024), [
        lathe([(0, 0), (0.016, 0.002), (0.024, 0.015), (0.02, 0.028), (0.011, 0.04), (0.008, 0.051), (0, 0.054)], (0.72, 0.76, 0.2)),
        rod((0, 0, 0.052), (0, 0.004, 0.06), 0.002, _COCOA),
    ]),
    "banana": _Kind((0.036, 0.014, 0.012), [
        *(rod((*_BANANA[i], 0.012), (*_BANANA[i + 1], 0.012), 0.012 if i in (1, 2) else 0.009, _YELLOW) for i in range(4)),
        *(ball(0.005, (x, 0.028, 0.013), _COCOA) for x in (-0.049, 0.049)),
    ]),
    "carrot": _Kind((0.036, 0.013, 0.013), [
        lathe([(0, -0.024), (0.014, -0.021), (0.012, 0.008), (0.003, 0.048), (0, 0.049)], _ORANGE, (0, 0, 0.014), (0, 92, 0)),
        *(rod((-0.022, 0, 0.014), (-0.044, y, 0.024), 0.004, _GREEN) for y in (-0.012, 0, 0.012)),
    ]),
    "eggplant": _Kind((0.034, 0.018, 0.018), [
        ball((0.028, 0.02, 0.019), (0.014, 0, 0.019), (0.3, 0.08, 0.42)),
        ball((0.026, 0.014, 0.014), (-0.01, 0.002, 0.019), (0.3, 0.08, 0.42)),
        ball(0.012, (-0.03, 0.003, 0.021), _GREEN), rod((-0.035, 0.003, 0.022), (-0.046, 0.008, 0.028), 0.003, _GREEN),
    ]),
    "corn": _Kind((0.036, 0.015, 0.015), [
        ball((0.042, 0.015, 0.015), (0.002, 0, 0.016), (1.0, 0.78, 0.1)),
        *(ball((0.03, 0.007, 0.014), (-0.014, 0.013 * side, 0.016), _GREEN, (0, 0, 16 * side)) for side in (-1, 1)),
    ]),
    "grapes": _Kind((0.03, 0.021, 0.016), [
        *(ball(0.0115, (x, y, 0.012), _PURPLE) for x, y in _GRAPES),
        *(ball(0.0115, (x, 0, 0.027), _PURPLE) for x in (-0.015, 0.006)),
        rod((-0.025, 0, 0.025), (-0.042, 0.004, 0.03), 0.003, _GREEN),
    ]),
    "broccoli": _Kind((0.021, 0.021, 0.025), [
        lathe([(0.011, 0), (0.008, 0.012), (0.016, 0.032)], (0.6, 0.8, 0.4)),
        *(ball(0.014, at, _LEAF) for at in [(0.012, 0.008, 0.037), (0.002, -0.015, 0.036), (-0.013, 0.009, 0.037), (0, 0, 0.043)]),
    ]),
    "mushroom": _Kind((0.022, 0.022, 0.023), [
        lathe([(0.013, 0), (0.01, 0.03)], WHITE),
        lathe([(0, 0.029), (0.026, 0.029), (0.022, 0.04), (0.012, 0.047), (0, 0.049)], (0.5, 0.3, 0.18)),
    ]),
    "strawberry": _Kind((0.019, 0.019, 0.022), [
        lathe([(0, 0), (0.007, 0.003), (0.019, 0.024), (0.022, 0.035), (0.015, 0.044), (0, 0.045)], (0.95, 0.1, 0.25)),
        *(ball(0.002, at, _CREAM) for at in [(0.021, 0, 0.031), (0.017, 0.012, 0.034), (0.017, -0.012, 0.034), (0.016, 0.006, 0.021), (0.016, -0.006, 0.021)]),
        *_calyx(0.046, 0.019),
    ]),
    "watermelon": _Kind((0.012, 0.03, 0.022), [
        prism([(-0.033, 0.002), (0, 0), (0.033, 0.002), (0.028, 0.011), (-0.028, 0.011)], 0.012, (0, 0, 0), _LEAF, (90, 0, 90)),
        prism([(-0.028, 0.011), (0.028, 0.011), (0, 0.056)], 0.0115, (0, 0, 0), (0.98, 0.25, 0.3), (90, 0, 90)),
        *(ball((0.001, 0.002, 0.003), (0.0118, y, z), BLACK) for y, z in [(-0.011, 0.02), (0.011, 0.02), (0, 0.033)]),
    ]),
    "bread": _Kind((0.034, 0.021, 0.02), [
        box((0.034, 0.02, 0.014), (0, 0, 0.014), _CRUST), cylinder(0.021, 0.034, (0, 0, 0.023), _CRUST, (0, 90, 0)),
        box((0.0005, 0.017, 0.011), (0.0342, 0, 0.014), _CREAM), cylinder(0.018, 0.0005, (0.0342, 0, 0.023), _CREAM, (0, 90, 0)),
    ]),
    "cheese": _Kind((0.026, 0.02, 0.014), [
        prism([(-0.03, -0.024), (0.026, -0.024), (0.026, 0.028)], 0.014, (0, 0, 0.014), (1.0, 0.8, 0.15)),
        *(ball(0.0055, at, (0.75, 0.48, 0.05)) for at in [(0.023, -0.012, 0.012), (0.023, 0.008, 0.017), (0.012, -0.006, 0.0245), (-0.008, -0.016, 0.0245)]),
    ]),
    "butter": _Kind((0.03, 0.017, 0.014), [
        box((0.03, 0.016, 0.013), (0, 0, 0.014), (1.0, 0.95, 0.55)),
        box((0.019, 0.017, 0.014), (-0.012, 0, 0.014), WHITE), box((0.008, 0.0173, 0.0143), (-0.012, 0, 0.014), _BLUE),
    ]),
    "egg": _Kind((0.018, 0.018, 0.025), [lathe(
        [(0, 0), (0.012, 0.003), (0.019, 0.013), (0.02, 0.024), (0.016, 0.039), (0.008, 0.049), (0, 0.052)], (1.0, 0.98, 0.94),
    )]),
    "donut": _Kind((0.025, 0.025, 0.012), [
        lathe([(0.01, 0.012), (0.014, 0), (0.024, 0), (0.029, 0.012)], _CRUST),
        lathe([(0.029, 0.012), (0.026, 0.021), (0.019, 0.024), (0.013, 0.021), (0.01, 0.012)], _PINK),
    ]),
    "cupcake": _Kind((0.021, 0.021, 0.022), [
        lathe([(0.016, 0), (0.023, 0.024)], (0.2, 0.7, 0.8)),
        lathe([(0.025, 0.024), (0.022, 0.033), (0.016, 0.034), (0.012, 0.043), (0, 0.047)], WHITE), ball(0.006, (0, 0, 0.051), _RED),
    ]),
    "burger": _Kind((0.024, 0.024, 0.021), [
        cylinder(0.025, 0.005, (0, 0, 0.005), _CRUST), cylinder(0.027, 0.005, (0, 0, 0.015), _COCOA),
        cylinder(0.028, 0.002, (0, 0, 0.022), _GREEN), box((0.023, 0.023, 0.001), (0, 0, 0.025), _YELLOW, (0, 0, 45)),
        lathe([(0.026, 0.026), (0.022, 0.036), (0.012, 0.042), (0, 0.043)], (0.8, 0.48, 0.16)),
    ]),
    "chocolate": _Kind((0.035, 0.02, 0.01), [
        box((0.035, 0.019, 0.007), (0, 0, 0.008), _COCOA), box((0.017, 0.02, 0.01), (0.019, 0, 0.01), _RED),
        box((0.003, 0.0203, 0.0103), (0.002, 0, 0.01), STEEL),
        *(box((0.006, 0.007, 0.002), (x, y, 0.017), (0.4, 0.22, 0.11)) for x in (-0.026, -0.01) for y in (-0.009, 0.009)),
    ]),
    "can": _Kind((0.02, 0.02, 0.027), [
        cylinder(0.021, 0.027, (0, 0, 0.027), STEEL), cylinder(0.0215, 0.022, (0, 0, 0.026), _BLUE),
        cylinder(0.022, 0.005, (0, 0, 0.026), WHITE), ball((0.007, 0.004, 0.001), (0.006, 0, 0.054), BLACK),
    ]),
    "jam": _Kind((0.021, 0.021, 0.025), [
        lathe([(0.021, 0), (0.023, 0.004), (0.023, 0.034), (0.019, 0.04)], (0.5, 0.04, 0.15)),
        cylinder(0.0238, 0.008, (0, 0, 0.019), WHITE), cylinder(0.021, 0.005, (0, 0, 0.045), (0.85, 0.7, 0.25)),
    ]),
    "mug": _Kind((0.022, 0.022, 0.023), [
        lathe([(0.022, 0), (0.023, 0.047), (0.02, 0.047), (0.02, 0.039)], (0.1, 0.62, 0.62)), cylinder(0.02, 0.001, (0, 0, 0.039), _COCOA),
        *(rod(a, b, 0.0035, (0.1, 0.62, 0.62)) for a, b in [
            ((0.012, 0.018, 0.038), (0.02, 0.033, 0.035)), ((0.02, 0.033, 0.035), (0.02, 0.033, 0.016)), ((0.02, 0.033, 0.016), (0.012, 0.018, 0.01)),
        ]),
    ]),
    "sponge": _Kind((0.031, 0.021, 0.014), [
        box((0.031, 0.021, 0.01), (0, 0, 0.01), _YELLOW), box((0.031, 0.021, 0.004), (0, 0, 0.024), _LEAF),
    ]),
}  # fmt: skip

_TALL = {
    "carton": _carton(_BLUE, _BLUE),
    "juice": _carton(_ORANGE, _ORANGE),
    "bottle": _Kind((0.016, 0.016, 0.032), [
        lathe([(0.017, 0), (0.017, 0.045), (0.007, 0.06), (0.006, 0.078)], (0.08, 0.4, 0.2)),
        cylinder(0.0177, 0.01, (0, 0, 0.024), _CREAM), cylinder(0.007, 0.003, (0, 0, 0.079), _RED),
    ]),
    "pan": _Kind((0.036, 0.008, 0.011), [
        lathe([(0.036, 0), (0.046, 0.02), (0.043, 0.02), (0.035, 0.005), (0, 0.005)], (0.24, 0.24, 0.27), sides=16),
        ring(0.042, 0.046, (0, 0, 0.0205), STEEL), box((0.034, 0.008, 0.006), (-0.077, 0, 0.019), WOOD),
    ], [solid((0.034, 0.034, 0.01), (0, 0, 0.01)), solid((0.034, 0.008, 0.006), (-0.077, 0, 0.019))], grip_x=-0.075),
}  # fmt: skip

SMALL_ITEMS = tuple(_SMALL)
"""Kinds that fit in a drawer or a bowl, and that a viewer can tell apart."""


def _painted(noun: str, colour: Colour) -> _Kind | None:
    """The kinds that come in every colour."""
    cup = [(0.032, 0), (0.027, 0.056), (0, 0.056)]
    bowl = [(0.015, 0), (0.026, 0.01), (0.032, 0.032), (0.029, 0.032), (0.023, 0.012), (0, 0.007)]
    return {
        "cube": _Kind((0.013, 0.013, 0.013), [box((0.013, 0.013, 0.013), (0, 0, 0.013), colour)]),
        "block": _Kind((0.022, 0.022, 0.017), [box((0.022, 0.022, 0.017), (0, 0, 0.017), colour)]),
        "roof": _Kind((0.022, 0.022, 0.012), [
            box((0.022, 0.022, 0.004), (0, 0, 0.004), colour),
            prism([(-0.022, 0), (0.022, 0), (0, 0.026)], 0.022, (0, 0, 0.008), colour, (90, 0, 90)),
        ]),
        "bowl": _Kind((0.027, 0.027, 0.011), [lathe(bowl, colour)]),
        "pot": _Kind((0.027, 0.027, 0.02), [
            cylinder(0.029, 0.018, (0, 0, 0.018), colour), ball((0.028, 0.028, 0.007), (0, 0, 0.036), STEEL),
            ball(0.006, (0, 0, 0.046), BLACK), box((0.04, 0.008, 0.002), (0, 0, 0.03), BLACK, (0, 0, 45)),
        ]),
        "cup": _Kind(
            (0.028, 0.028, 0.028), [lathe(cup, colour), lathe([(0.033, 0), (0.0325, 0.006), (0.031, 0.006)], WHITE)],
            [*walls(0.028, 0, 0.056), solid((0.028, 0.028, 0.002), (0, 0, 0.054))], covers=True,
        ),
    }.get(noun)  # fmt: skip


PAINTED_ITEMS = ("cube", "block", "roof", "bowl", "pot", "cup")
"""Kinds that are named after a colour: `red cup`. A cup stands upside down, and hides a cube."""
KINDS = (*_SMALL, *_TALL, *PAINTED_ITEMS)


@cache
def item(kind: str, name: str) -> Item:
    colour, _, noun = kind.rpartition(" ")
    made = _painted(noun, COLOURS[colour]) if colour in COLOURS else (_SMALL | _TALL).get(kind)
    if made is None:
        raise BenchmarkError(
            f"Unknown object {kind!r}. Choose from {', '.join([*_SMALL, *_TALL])}; or one of "
            f"{', '.join(COLOURS)} and then one of {', '.join(PAINTED_ITEMS)}."
        )
    height = 2 * made.half[2]
    reach = max(made.half[:2]) + 0.012
    halo = glowing(
        lathe([(reach + 0.016, 0.002), (reach, 0.014), (reach, 0.002)], (0.2, 1.0, 0.3)), f"{name} mark"
    )
    solids = made.solids or [solid(made.half, (0, 0, made.half[2]))]
    body = Body(name, kind, (*made.looks, *solids, halo), mass=0.08)
    # The palm is 0.032 above the grip site, and the fingertips 0.01 below it.
    grip = Anchor((made.grip_x, 0, max(0.014, height - 0.02, 0.02 if made.grip_x else 0)), name)
    return Item(body, made.half, grip, made.covers)
