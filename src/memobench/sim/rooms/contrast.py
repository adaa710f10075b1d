"""The rule that keeps a room from hiding anything: colours that meet must be far enough apart."""

import math
from functools import lru_cache

from memobench.core.scene import Colour

MIN_DIFFERENCE = 20.0
"""The least `difference` between a table top and a fixture's finish or the helper's sleeve."""
UNLIKE = 14.0
"""The least `difference` between other things that must not be confused, such as a tray and a pad. It also
serves for the helper's skin, since a hand is large and shaded, and more would rule out most tones on wood."""


def difference(first: Colour, second: Colour) -> float:
    """Returns the distance between two sRGB colours in CIELAB. About 2 is just noticeable."""
    return math.dist(_lab(first), _lab(second))


@lru_cache(maxsize=1024)
def _lab(colour: Colour) -> tuple[float, float, float]:
    r, g, b = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in colour)
    relative_to_white = (
        0.4339 * r + 0.3762 * g + 0.1899 * b,
        0.2126 * r + 0.7152 * g + 0.0722 * b,
        0.0177 * r + 0.1095 * g + 0.8728 * b,
    )
    x, y, z = (v ** (1 / 3) if v > 0.008856 else 7.787 * v + 16 / 116 for v in relative_to_white)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)
