"""The bodies that appear only in watch segments: the helper's hands and their props. None collides."""

import numpy as np

from memobench.core.scene import Body, Shape, Vec3
from memobench.sim.shapes import ball, box, rod

AWAY = np.array([-0.1, 1.0, 1.1, 1.0, 0.0, 0.0, 0.0])
"""The pose, outside the scene, at which they wait."""

_SKIN, _SLEEVE = (0.72, 0.45, 0.33), (0.16, 0.42, 0.5)


def _hand(name: str, side: int) -> Body:
    """Builds a hand whose origin is between the tips of the thumb and the index finger.

    The arm extends toward +y if `side` is 1, and toward -y if it is -1.
    """

    def at(x: float, y: float, z: float) -> Vec3:
        return x, side * y, z

    shapes: list[Shape] = [
        ball((0.032, 0.04, 0.017), at(-0.008, 0.046, 0.072), _SKIN, (side * 25, 0, 0)),
        rod(at(0.012, 0.018, 0.062), at(0.008, -0.004, 0.038), 0.008, _SKIN),
        rod(at(0.008, -0.004, 0.038), at(0.004, -0.006, 0.007), 0.007, _SKIN),
        rod(at(0.018, 0.058, 0.064), at(0.02, 0.034, 0.034), 0.009, _SKIN),
        rod(at(0.02, 0.034, 0.034), at(0.01, 0.018, 0.014), 0.0075, _SKIN),
        *(
            rod(at(x, 0.02, 0.066), at(x, -0.008 - x / 4, 0.046), 0.0075, _SKIN)
            for x in (-0.004, -0.019, -0.033)
        ),
        rod(at(-0.008, 0.07, 0.084), at(-0.008, 0.11, 0.104), 0.02, _SKIN),
        rod(at(-0.008, 0.125, 0.111), at(-0.008, 0.25, 0.175), 0.027, _SLEEVE),
    ]
    return Body(name, "hand", tuple(shapes))


HANDS = (_hand("helper", 1), _hand("helper's other hand", -1))
CARD = Body("card", "card", (box((0.1, 0.05, 0.001), (0, 0, 0), (1.0, 1.0, 1.0)),))
SCREEN = Body("screen", "screen", (box((0.16, 0.33, 0.065), (0, 0, 0.065), (0.55, 0.16, 0.2)),))
"""A box that is lowered over the items. Having a top, it hides them from the wrist camera too."""
CLOTH = Body(
    "cloth",
    "cloth",
    (
        box((0.03, 0.042, 0.004), (0, 0.01, 0.004), (0.55, 0.75, 0.85)),
        *(box((0.0303, 0.004, 0.0042), (0, y, 0.004), (0.95, 0.95, 0.95)) for y in (-0.015, 0.035)),
    ),
)
"""Only the scenes of continuing tasks hold it."""
PROPS = (*HANDS, CARD, SCREEN, CLOTH)
