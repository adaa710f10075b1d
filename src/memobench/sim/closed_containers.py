"""Fixtures that take items in through a hatch, and never show what they hold.

An open drawer shows all of its contents, which would answer later questions too. A hatch shows only the one
item that passes through it, so these fixtures can hold any number of items. A script keeps the items that are
inside them outside the scene.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from memobench.core.scene import Body, Shape
from memobench.errors import unknown
from memobench.sim.entities import Anchor, Place
from memobench.sim.fixtures import Cabinet, Fixture, row_positions
from memobench.sim.shapes import BLACK, COLOURS, STEEL, box, solid

_TOP = 0.084
"""The height of a hatch above the table."""


@dataclass(frozen=True, kw_only=True)
class Hatch(Place):
    """A dark opening in the top of a `Pantry` or of one of the `Canisters`. An item falls through it.

    Use it with `Helper.drop`, `Helper.take_out` and `Put`.

    Attributes:
        below: The hidden place on which an item lands.
    """

    below: Place

    @property
    def landing(self) -> Place:
        """The place `below`."""
        return self.below


class Pantry(Cabinet):
    """A `Cabinet` with a hatch above each drawer.

    Before the robot is asked to fetch an item, put that item in its drawer with `Helper.move_unseen`.

    Args:
        drawers: The number of drawers, from 1 to 5.

    Attributes:
        drawers: The drawers from left to right, with names such as `left drawer`.
        hatches: The hatch of each drawer, with names such as `left hatch`.
    """

    def __init__(self, drawers: int = 3) -> None:
        super().__init__(drawers)
        roof, *shapes = self.body.shapes
        shapes += [solid((0.012, roof.size[1], 0.004), (x, 0, 0.08)) for x in (-0.073, 0.073)]
        self.hatches: list[Hatch] = []
        for drawer, (side, y) in zip(self.drawers, row_positions(drawers, 0.13), strict=True):
            anchor = Anchor((0, y, _TOP), self.body.name)
            self.hatches.append(Hatch(f"{side} hatch", anchor, 0.06, "in", below=drawer.inside))
            shapes += _opening(y)
        self.body = replace(self.body, shapes=(replace(roof, solid=False), *shapes))


class Canisters(Fixture):
    """Closed boxes in a row, each with a hatch. Each is 0.13 m deep and takes 0.135 m of width.

    Args:
        colours: The colours of 1 to 5 boxes, from the left, all different: red, green, blue, yellow, purple
            or white.

    Attributes:
        hatches: Their hatches from left to right, with names such as `red canister`.
    """

    def __init__(self, colours: Sequence[str]) -> None:
        self.hatches: list[Hatch] = []
        shapes, half = list[Shape](), _TOP / 2
        for colour, (_, y) in zip(colours, row_positions(len(colours), 0.135), strict=True):
            if colour not in COLOURS:
                raise unknown("colour", colour, COLOURS)
            name = f"{colour} canister"
            below = Place(name, Anchor((0, y, 0), "canisters"), 0.07, "in", sealed=True)
            self.hatches.append(Hatch(name, Anchor((0, y, _TOP), "canisters"), 0.06, "in", below=below))
            shapes += [
                box((0.065, 0.062, half), (0, y, half), COLOURS[colour]),
                *_opening(y),
                *(solid((0.004, 0.062, half), (x, y, half)) for x in (-0.061, 0.061)),
                *(solid((0.065, 0.004, half), (0, y + side, half)) for side in (-0.058, 0.058)),
            ]
        self.body = Body("canisters", "canisters", tuple(shapes))


def _opening(y: float) -> list[Shape]:
    """Returns a black square with a steel rim. It hides what is below, and nothing collides with it."""
    return [
        box((0.052, 0.052, 0.0005), (0, y, _TOP), BLACK),
        *(box((0.003, 0.058, 0.002), (x, y, _TOP + 0.002), STEEL) for x in (-0.055, 0.055)),
        *(box((0.052, 0.003, 0.002), (0, y + side, _TOP + 0.002), STEEL) for side in (-0.055, 0.055)),
    ]
