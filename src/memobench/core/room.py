"""The kitchen around a scene, as plain data. It changes the images and nothing else.

Stored traces name patterns and furnishings, so what a name draws must never change. Add a new name instead.
"""

from typing import Literal

import msgspec

_Triple = tuple[float, float, float]

Pattern = Literal[
    "planks", "butcher block", "marble", "granite", "linen", "concrete", "subway tiles", "square tiles",
    "panelling", "plaster",
    "terrazzo", "gingham", "herringbone", "cork", "stripes", "bricks", "diamond tiles", "mosaic", "chequer",
]  # fmt: skip
CupboardStyle = Literal["framed", "flat", "slatted", "curtained"]
FurnishingKind = Literal[
    "toaster", "plant", "utensil crock", "knife block", "chopping boards", "sink", "paper towels", "window",
    "utensil rail", "fridge",
    "coffee maker", "radio", "cookbooks", "scales", "stand mixer", "dish rack", "vase", "clock", "pinboard",
    "picture", "boiler",
]  # fmt: skip


class RoomSurface(msgspec.Struct, frozen=True):
    """A pattern in two colours, each RGB from 0 to 1. `seed` decides its irregular details."""

    pattern: Pattern
    colour: _Triple
    accent: _Triple
    seed: int


class Furnishing(msgspec.Struct, frozen=True):
    """A thing on, above or beside the counter behind the robot. `y` is its place along it, in metres."""

    kind: FurnishingKind
    y: float
    colour: _Triple


class Finishes(msgspec.Struct, frozen=True):
    """The colours of those parts of fixtures whose colour no instruction names."""

    cabinet: _Triple
    drawer: _Triple
    appliance: _Triple
    rack: _Triple
    panel: _Triple
    pad: _Triple
    bowl: _Triple
    tray: _Triple
    screen: _Triple


class Room(msgspec.Struct, frozen=True, kw_only=True, cache_hash=True):
    """Everything that a varied scene draws for its images. Colours are RGB from 0 to 1."""

    table: RoomSurface
    wall: RoomSurface
    worktop: RoomSurface
    floor: RoomSurface
    paint: _Triple
    """The colour of the other walls."""
    cupboards: CupboardStyle
    cupboard_colour: _Triple
    counter_height: float
    """The world z of the worktop, in metres."""
    furnishings: tuple[Furnishing, ...]
    finishes: Finishes
    skin: _Triple
    sleeve: _Triple
    light: _Triple
    """Scales the lamps' red, green and blue."""
    light_slope: tuple[float, float]
    """How far the main light travels along x and y for each metre that it falls."""
    shift: _Triple = (0.0, 0.0, 0.0)
    turn: _Triple = (0.0, 0.0, 0.0)
    """How far `agentview` is from its standard pose, in metres and degrees."""
