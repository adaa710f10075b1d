"""What a room is drawn from. The seen and the held-out set share no pattern, colour or furnishing."""

from dataclasses import dataclass

from memobench.core.room import CupboardStyle, FurnishingKind, Pattern
from memobench.core.scene import Colour

Palette = tuple[Colour, ...]


def _palette(codes: str) -> Palette:
    """Reads colours that are written as hexadecimal RGB, with spaces between them."""
    return tuple((r / 255, g / 255, b / 255) for r, g, b in map(bytes.fromhex, codes.split()))


@dataclass(frozen=True, kw_only=True)
class RoomSet:
    """The choices for each part of a room."""

    tables: dict[Pattern, Palette]
    """Their colours are muted middle tones, far from white, black and every colour that a task names."""
    walls: tuple[Pattern, ...]
    worktops: tuple[Pattern, ...]
    floors: tuple[Pattern, ...]
    cupboards: tuple[CupboardStyle, ...]
    on_counter: tuple[FurnishingKind, ...]
    on_wall: tuple[FurnishingKind, ...]
    tall: FurnishingKind
    """It takes the place of one end of the counter."""
    wall_colours: Palette
    worktop_colours: Palette
    floor_colours: Palette
    cupboard_colours: Palette
    """They are muted middle tones like the tables, since an item that is lifted is seen against them."""
    furnishing_colours: Palette
    woods: Palette
    """For the body of a cabinet."""
    pale: Palette
    """For drawer fronts and appliances."""
    medium: Palette
    """For shelves, turntables, bowls, trays and bins."""
    dark: Palette
    """For pads, panels and trays."""
    cloths: Palette
    """For the helper's sleeve and for the screen."""
    tints: Palette
    """The colours of the light."""


SKINS = _palette("f2cdb4 e8b592 d49a6e b87354 9a6240 7a4a30 5a3624")
"""Both sets have the same people."""

_WOODS = _palette("d8b484 cca474 dcc094 bc9c78 c8ac8c b8a48c")
_STONES = _palette("b0aca4 a0a09c c0b8a8 a4b0b4 98a0a8 bcac90")
_DYES = _palette("a8b89c 9cb4c4 c8bc9c 98ac98 acc0b8 90a8c0")

SEEN = RoomSet(
    tables={
        "planks": _WOODS, "butcher block": _WOODS, "marble": _STONES + _DYES[:2], "granite": _STONES,
        "linen": _DYES, "concrete": _STONES + _DYES,
    },
    walls=("subway tiles", "square tiles", "panelling", "plaster"),
    worktops=("planks", "butcher block", "marble", "granite"),
    floors=("planks", "square tiles", "concrete"),
    cupboards=("framed", "flat"),
    on_counter=(
        "toaster", "plant", "utensil crock", "knife block", "chopping boards", "sink", "paper towels",
    ),
    on_wall=("window", "utensil rail"),
    tall="fridge",
    wall_colours=_palette("f4f2ec ece0c4 c4dcc8 bcd4e4 f0dc9c c8c8c8 7ca890 6c94b4"),
    worktop_colours=_palette("e8e6e0 c49a64 45464a 8a6440 b4b2ac"),
    floor_colours=_palette("9c7850 b8b4ac 6c6a68"),
    cupboard_colours=_palette("c4c4c0 ccc0a0 8ca488 70849c 808484 a88860 9cbcd0 648874"),
    furnishing_colours=_palette("e8e4d8 b84438 88b8a8 3c4044 c0c4c8 4870a0"),
    woods=_palette("734729 503422 9c6a38 3c4450 48604c"),
    pale=_palette("ded6c2 f4f4f0 c4c8cc c8dcd0 ccdcec"),
    medium=_palette("8f99a6 73adc7 5c7c6c c8ccd0 54687c 4880a8"),
    dark=_palette("4d5c6b 585a60 48605c 4c5470"),
    cloths=_palette("296b80 8c2933 34406c 50683c 55585c d8dce4"),
    tints=((1.0, 1.0, 1.0), (1.03, 1.0, 0.94), (0.97, 1.0, 1.03)),
)  # fmt: skip

_CLAYS = _palette("d8a090 d0a8b0 b4a8c8 80bcb8 b8c084 b894a8")

HELD_OUT = RoomSet(
    tables={
        "terrazzo": _CLAYS, "gingham": _CLAYS, "stripes": _CLAYS,
        "herringbone": _palette("c8907c b8908c"), "cork": _palette("c8907c d8a090"),
    },
    walls=("bricks", "diamond tiles", "mosaic", "stripes"),
    worktops=("terrazzo", "mosaic", "cork"),
    floors=("chequer", "herringbone"),
    cupboards=("slatted", "curtained"),
    on_counter=("coffee maker", "radio", "cookbooks", "scales", "stand mixer", "dish rack", "vase"),
    on_wall=("clock", "pinboard", "picture"),
    tall="boiler",
    wall_colours=_palette("b86c50 ecbcb8 c8b8dc 48a8a8 e8a870 b8c078"),
    worktop_colours=_palette("dcb0a4 487878 784c58 c8d0a0"),
    floor_colours=_palette("a85840 507c88 c8b8d0"),
    cupboard_colours=_palette("b47878 c0b068 9480a8 d8a49c 509ca0 8c9454"),
    furnishing_colours=_palette("e0a030 d890a0 786098 287870 d07038"),
    woods=_palette("6c2c30 4c3858 5c5c24 1c5058"),
    pale=_palette("f0d4d0 dcd0e8 e8e8b8 f4d0a8"),
    medium=_palette("a47c98 88884c 388888 e0b8b0"),
    dark=_palette("685464 585c44 6c5854"),
    cloths=_palette("c87828 684080 d888a0 705038 b0b858"),
    tints=((1.06, 0.98, 0.88), (0.93, 0.98, 1.08), (0.97, 1.04, 0.95)),
)  # fmt: skip
