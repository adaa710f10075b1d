"""Plates, bowls, trays, bins and pads: places for items, fixed to the table and without moving parts."""

from collections.abc import Callable
from dataclasses import dataclass

from memobench.core.scene import Body, Colour, Shape
from memobench.errors import BenchmarkError
from memobench.sim.entities import Anchor, Place
from memobench.sim.shapes import COLOURS, WHITE, box, lathe, ring, solid, walls


@dataclass(frozen=True)
class _ContainerModel:
    shapes: Callable[[Colour], list[Shape]]
    colour: Colour
    floor: float
    """The height of the surface on which an item rests."""
    radius: float
    preposition: str = "on"


def _plate(colour: Colour) -> list[Shape]:
    profile = [(0.05, 0), (0.07, 0.011), (0.068, 0.012), (0.052, 0.005), (0, 0.005)]
    rim = ring(0.064, 0.07, (0, 0, 0.0125), COLOURS["blue"])
    return [lathe(profile, colour, sides=16), rim, solid((0.055, 0.055, 0.0025), (0, 0, 0.0025))]


def _bowl(colour: Colour) -> list[Shape]:
    outside = [(0.04, 0), (0.057, 0.014), (0.064, 0.036)]
    inside = [(0.06, 0.036), (0.053, 0.015), (0.038, 0.004), (0, 0.004)]
    floor = solid((0.04, 0.04, 0.002), (0, 0, 0.002))
    return [lathe(outside + inside, colour, sides=16), floor, *walls(0.063, 0, 0.034, sides=6)]


def _tub(x: float, y: float, height: float, colour: Colour) -> list[Shape]:
    red, green, blue = (0.75 * value for value in colour)
    return [
        box((x, y, 0.002), (0, 0, 0.002), (red, green, blue), solid=True),
        *(
            box((0.002, y + 0.002, height / 2), (side * x, 0, height / 2), colour, solid=True)
            for side in (-1, 1)
        ),
        *(box((x, 0.002, height / 2), (0, side * y, height / 2), colour, solid=True) for side in (-1, 1)),
    ]


def _bin(colour: Colour) -> list[Shape]:
    bars = [box((0.0005, 0.003, 0.012), (0.0825, y, 0.021), WHITE) for y in (-0.03, -0.015, 0, 0.015, 0.03)]
    return [*_tub(0.08, 0.07, 0.042, colour), *bars]


_CONTAINERS = {
    "spot": _ContainerModel(lambda _: [], WHITE, 0.0, 0.05),
    "pad": _ContainerModel(
        lambda c: [box((0.045, 0.045, 0.0006), (0, 0, 0.0006), c)], (0.3, 0.36, 0.42), 0.0, 0.05
    ),
    "plate": _ContainerModel(_plate, WHITE, 0.005, 0.068),
    "bowl": _ContainerModel(_bowl, (0.45, 0.68, 0.78), 0.004, 0.058, "in"),
    "tray": _ContainerModel(lambda c: _tub(0.09, 0.075, 0.012, c), (0.8, 0.82, 0.85), 0.004, 0.1),
    "bin": _ContainerModel(_bin, (0.5, 0.56, 0.53), 0.004, 0.09, "in"),
}


def container(kind: str, name: str) -> tuple[Body, Place]:
    """Builds a container.

    Args:
        kind: `plate`, `bowl`, `tray`, `bin` or `pad`, optionally after a colour, as in `red pad`. A `spot` is
            a patch of bare table.
        name: The name of the body and of the place.

    Returns:
        The body, and the place that it offers.
    """
    colour, _, noun = kind.rpartition(" ")
    if noun not in _CONTAINERS or (colour and colour not in COLOURS):
        raise BenchmarkError(
            f"Unknown place {kind!r}. Choose from {', '.join(_CONTAINERS)}, "
            f"perhaps after {', '.join(COLOURS)}."
        )
    model = _CONTAINERS[noun]
    body = Body(name, kind, tuple(model.shapes(COLOURS.get(colour, model.colour))))
    return body, Place(name, Anchor((0, 0, model.floor), name), model.radius, model.preposition)
