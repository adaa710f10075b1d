"""A user's fixture: shapes that stand on the table and collide, with places, buttons and lamps on top."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from memobench.core.scene import Array, Body, Colour, Vec3
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Button, Place
from memobench.sim.fixtures import Fixture, lit_colour, sprung_button
from memobench.sim.rotations import rotate_z
from memobench.sim.shapes import ball, cylinder, glowing, ring
from memobench.tasks.custom.arguments import (
    ColourLike,
    checked_colour,
    checked_name,
    checked_numbers,
    checked_positive,
)
from memobench.tasks.custom.geometry import LEVEL, bounds
from memobench.tasks.custom.shapes import CustomShape, listed_shapes, moved

MAX_SIZE = (0.5, 0.7, 0.15)
"""In metres along x, y and z. The hand starts 0.27 m above the table, and carries items over the top."""
_FLAT = 0.015
"""In metres. The surface must be level this far to each side of a place's or a button's centre."""

ColouredPoints = Mapping[str, tuple[float, float, ColourLike]]


class CustomFixture(Fixture):
    """A fixture of your own, to give to `Script.add`. It is stood on its lowest point, and never moves.

    Places, buttons and lamps are given by x and y, in metres in the frame of the shapes. Each lies on the
    highest surface there.

    Args:
        name: What state observations call it. It must be unique in the scene.
        shapes: A `Box`, `Cylinder`, `Sphere` or `MeshFile`, or a list of them.
        places: The (x, y) of each place for items, by its name.
        buttons: The (x, y, colour) of each button, by its name. A button is 0.05 m across.
        lamps: The (x, y, colour) of each lamp, by its name. A lamp is 0.04 m across.
        radius: An item is on a place if its centre is within this many metres of the place's.
        preposition: `on` or `in`, for sentences about the places.

    Attributes:
        places: The places, in the order given.
        buttons: The buttons, in the order given. A ring around each is its `lamp`.
        lamps: The names of the lamps, for `Helper.flash`.

    Example:
        board = CustomFixture("board", Box((0.12, 0.2, 0.02), "black"), places={"board": (0, 0)})
        (place,) = s.add(board, x=0.0).places
    """

    def __init__(
        self, name: str, shapes: CustomShape | Iterable[CustomShape], *,
        places: Mapping[str, Sequence[float]] | None = None, buttons: ColouredPoints | None = None,
        lamps: ColouredPoints | None = None, radius: float = 0.05, preposition: str = "on",
    ) -> None:  # fmt: skip
        self._name = checked_name(name, "dish rack")
        listed = listed_shapes(name, shapes)
        low, high = bounds(np.concatenate([shape._corners for shape in listed]))
        if ((high - low).round(6) > MAX_SIZE).any():
            found, limit = (" × ".join(f"{100 * v:.3g}" for v in size) for size in (high - low, MAX_SIZE))
            raise BenchmarkError(
                f"The {name} measures {found} cm, and a fixture may measure {limit} cm. "
                "Make it smaller. Sizes are in metres."
            )
        down = np.array([0, 0, -low[2]])
        self._solids = [moved(solid, down) for shape in listed for solid in shape._solids()]
        visuals = [moved(visual, down) for shape in listed for visual in shape._visuals]

        self.places: list[Place] = []
        for label, point in _named("places", places):
            x, y = checked_numbers(f"The place {label!r}", point, 2, "its x and y in metres")
            anchor = Anchor(self._on_surface(label, x, y, _FLAT), name)
            self.places.append(Place(label, anchor, checked_positive("radius", radius), preposition))
        _check_apart(
            [(one.name, one.anchor.offset) for one in self.places], 2 * radius, ", or lower `radius`"
        )

        self.buttons: list[Button] = []
        for label, at, colour in self._coloured("buttons", buttons, _FLAT):
            cap = cylinder(0.025, 0.009, (0, 0, 0.009), colour)
            self.buttons.append(button := sprung_button(label, label, name, at, (cap,), 0.018))
            halo = ring(0.025, 0.04, (at[0], at[1], at[2] + 0.002), lit_colour(colour))
            visuals.append(glowing(halo, button.lamp))
        _check_apart([(one.name, one.part.at) for one in self.buttons], 0.06, "")

        self.lamps: list[str] = []
        for label, at, colour in self._coloured("lamps", lamps, 0.0):
            visuals += [ball(0.02, at, (0.4, 0.4, 0.38)), glowing(ball(0.026, at, lit_colour(colour)), label)]
            self.lamps.append(label)
        parts = tuple(button.part for button in self.buttons)
        channels = [name, *self.lamps, *(each for b in self.buttons for each in (b.name, b.lamp))]
        if twice := [channel for channel in channels if channels.count(channel) > 1]:
            raise BenchmarkError(f"Two things of the {name} are named {twice[0]!r}. Rename one.")
        self.body = Body(name, name, (*visuals, *self._solids), parts=parts, custom=True)

    def _coloured(
        self, argument: str, points: ColouredPoints | None, flat: float
    ) -> Iterable[tuple[str, Vec3, Colour]]:
        """Yields the name, the point on the surface and the colour of each button or lamp."""
        for label, point in _named(argument, points):
            if not isinstance(point, Sequence) or len(point) != 3:
                raise BenchmarkError(f"The {label} is {point!r}. Give its x, its y and its colour.")
            x, y = checked_numbers(f"The position of the {label}", point[:2], 2, "its x and y in metres")
            yield label, self._on_surface(label, x, y, flat), checked_colour(point[2])

    def _on_surface(self, label: str, x: float, y: float, flat: float) -> Vec3:
        """Returns the point of the top surface at (x, y), which must be level for `flat` metres around."""
        around = np.array([(x + a, y + b, 0.0) for a, b in product((0.0, -flat, flat), repeat=2)])
        heights = self._heights(around)
        where = f"The {label}, at x = {x:g} and y = {y:g},"
        if not heights[0]:
            raise BenchmarkError(
                f"{where} is not on the {self._name}. Measure x and y as for its shapes, not on the table."
            )
        if np.ptp(heights) > LEVEL:
            raise BenchmarkError(
                f"{where} is on a slope or an edge of the {self._name}. "
                f"Move it to where the top is level for {100 * flat:g} cm to each side."
            )
        return x, y, round(float(heights.max()), 6)

    def _heights(self, points: Array) -> Array:
        """Returns the height of the highest collision box over each of `points`, (n, 3), or 0."""
        heights = np.zeros(len(points))
        for solid in self._solids:
            local = rotate_z((points - solid.at).T, -math.radians(solid.turn[2])).T
            over = (np.abs(local[:, :2]) <= np.add(solid.size[:2], 2e-6)).all(axis=1)
            heights = np.maximum(heights, over * (solid.at[2] + solid.size[2]))
        return heights


def _named(argument: str, points: Mapping[str, object] | None) -> list[tuple[str, object]]:
    if points is not None and not isinstance(points, Mapping):
        raise BenchmarkError(f"`{argument}` is {points!r}. Give a dict from each one's name to its position.")
    return [(checked_name(name, "left side"), point) for name, point in (points or {}).items()]


def _check_apart(points: list[tuple[str, Vec3]], least: float, other_remedy: str) -> None:
    """Refuses two places or buttons that are so close that the judge could take one for the other."""
    for (first, a), (second, b) in combinations(points, 2):
        if (distance := math.dist(a[:2], b[:2])) < least - 1e-9:
            raise BenchmarkError(
                f"The {first} and the {second} are {100 * distance:.3g} cm apart, too close for the judge. "
                f"Move them {100 * least:.3g} cm apart{other_remedy}."
            )
