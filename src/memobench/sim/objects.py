"""Builds the loose objects. Each has a few boxes for collisions, and a few simple shapes for rendering."""

from functools import cache

from memobench.core.scene import Body, Colour, Shape
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Item
from memobench.sim.groceries import GROCERIES, ObjectModel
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
    solid,
    walls,
)


def _gable(colour: Colour, half: float, base: float, height: float) -> Shape:
    return prism([(-half, 0), (half, 0), (0, height)], half, (0, 0, base), colour, (90, 0, 0))


def _carton(colour: Colour) -> ObjectModel:
    return ObjectModel(
        (0.021, 0.021, 0.036),
        [
            box((0.021, 0.021, 0.029), (0, 0, 0.029), WHITE),
            box((0.0213, 0.0213, 0.01), (0, 0, 0.01), colour),
            ball((0.001, 0.012, 0.012), (0.021, 0, 0.039), colour),
            _gable(colour, 0.021, 0.058, 0.014),
            box((0.0015, 0.021, 0.004), (0, 0, 0.074), WHITE),
        ],
    )


_TALL = {
    "carton": _carton(COLOURS["blue"]),
    "juice": _carton(COLOURS["purple"]),
    "bottle": ObjectModel(
        (0.016, 0.016, 0.032),
        [
            lathe([(0.017, 0), (0.017, 0.045), (0.007, 0.06), (0.006, 0.078)], (0.08, 0.4, 0.2)),
            cylinder(0.0177, 0.01, (0, 0, 0.024), WHITE),
            cylinder(0.007, 0.003, (0, 0, 0.079), COLOURS["red"]),
        ],
    ),
    "pan": ObjectModel(
        (0.036, 0.008, 0.011),
        [
            lathe(
                [(0.036, 0), (0.046, 0.02), (0.043, 0.02), (0.035, 0.005), (0, 0.005)],
                (0.24, 0.24, 0.27),
                sides=16,
            ),
            ring(0.042, 0.046, (0, 0, 0.0205), STEEL),
            box((0.034, 0.008, 0.006), (-0.077, 0, 0.019), WOOD),
        ],
        [solid((0.034, 0.034, 0.01), (0, 0, 0.01)), solid((0.034, 0.008, 0.006), (-0.077, 0, 0.019))],
        grip_x=-0.075,
    ),
}


def _coloured(noun: str, colour: Colour) -> ObjectModel | None:
    """Returns the model of one of the `COLOURED_KINDS` in this colour, or None for any other noun."""
    cup = [(0.032, 0), (0.027, 0.056), (0, 0.056)]
    bowl = [(0.015, 0), (0.026, 0.01), (0.032, 0.032), (0.029, 0.032), (0.023, 0.012), (0, 0.007)]
    return {
        "cube": ObjectModel((0.013, 0.013, 0.013), [box((0.013, 0.013, 0.013), (0, 0, 0.013), colour)]),
        "block": ObjectModel((0.022, 0.022, 0.017), [box((0.022, 0.022, 0.017), (0, 0, 0.017), colour)]),
        "roof": ObjectModel(
            (0.022, 0.022, 0.012),
            [
                box((0.022, 0.022, 0.004), (0, 0, 0.004), colour),
                prism([(-0.022, 0), (0.022, 0), (0, 0.026)], 0.022, (0, 0, 0.008), colour, (90, 0, 90)),
            ],
        ),
        "bowl": ObjectModel((0.027, 0.027, 0.011), [lathe(bowl, colour)]),
        "pot": ObjectModel(
            (0.027, 0.027, 0.02),
            [
                cylinder(0.029, 0.018, (0, 0, 0.018), colour),
                cylinder(0.03, 0.001, (0, 0, 0.036), STEEL),
                ball((0.028, 0.028, 0.007), (0, 0, 0.036), colour),
                ball(0.006, (0, 0, 0.046), BLACK),
                box((0.04, 0.008, 0.002), (0, 0, 0.03), BLACK, (0, 0, 45)),
            ],
        ),
        "cup": ObjectModel(
            (0.028, 0.028, 0.028),
            [lathe(cup, colour), lathe([(0.033, 0), (0.0325, 0.006), (0.031, 0.006)], WHITE)],
            [*walls(0.028, 0, 0.056), solid((0.028, 0.028, 0.002), (0, 0, 0.054))],
            covers=True,
        ),
    }.get(noun)


COLOURED_KINDS = ("cube", "block", "roof", "bowl", "pot", "cup")
"""The kinds whose names start with a colour, as in `red cup`. A cup stands upside down, and can hide a cube.
"""
KINDS = (*GROCERIES, *_TALL, *COLOURED_KINDS)


@cache
def item(kind: str, name: str) -> Item:
    """Returns an item of the given kind, such as `tomato` or `red cup`, with the given unique name."""
    colour, _, noun = kind.rpartition(" ")
    model = _coloured(noun, COLOURS[colour]) if colour in COLOURS else (GROCERIES | _TALL).get(kind)
    if model is None:
        raise BenchmarkError(
            f"Unknown object {kind!r}. Choose from {', '.join([*GROCERIES, *_TALL])}; or one of "
            f"{', '.join(COLOURS)} and then one of {', '.join(COLOURED_KINDS)}."
        )
    height = 2 * model.half[2]
    solids = model.solids or [solid(model.half, (0, 0, model.half[2]))]
    body = Body(name, kind, (*model.visuals, *solids, mark_ring(max(model.half[:2]), name)), mass=0.08)
    grip = Anchor((model.grip_x, 0, max(grip_height(height), 0.02 if model.grip_x else 0)), name)
    return Item(body, model.half, grip, model.covers)


def grip_height(height: float) -> float:
    """Returns how far above its base an item of this height is gripped, in metres."""
    # The palm is 0.032 m above the grip site, and the fingertips are 0.01 m below it.
    return max(0.014, height - 0.02)


def mark_ring(radius: float, name: str) -> Shape:
    """Returns the ring of light around the item called `name`, which reaches `radius` metres to each side."""
    reach = radius + 0.012
    ring = lathe([(reach + 0.016, 0.002), (reach, 0.014), (reach, 0.002)], (0.2, 1.0, 0.3))
    return glowing(ring, f"{name} mark")
