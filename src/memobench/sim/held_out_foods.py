"""The drawings of the held-out foods, in millimetres. The camera is toward +x, and above."""

from itertools import pairwise

from memobench.core.scene import Colour, Shape
from memobench.sim.drawing_parts import COCOA, CREAM, CRUST, LEAF, RED, STALK, around, in_metres, placed, tube
from memobench.sim.shapes import BLACK, WHITE, ZERO, ball, box, cylinder, lathe, prism, rod


def _half(radius: float, skin: Colour) -> Shape:
    """Returns the lower half of a ball, whose cut face is at z = 0."""
    profile = [(0, -1), (0.5, -0.87), (0.87, -0.5), (1, 0), (0, 0)]
    return lathe([(radius * r, radius * z) for r, z in profile], skin, sides=14)


def _spike(length: float, radius: float, colour: Colour) -> Shape:
    return lathe([(radius, 0), (radius, length / 3), (0, length)], colour, sides=4)


def _tuft(count: int, length: float, radius: float, lean: float, colour: Colour) -> list[Shape]:
    """Returns pointed leaves that spread from the origin, `lean` degrees from upright."""
    return [placed([_spike(length, radius, colour)], ZERO, (0, lean, a))[0] for _, _, a in around(count, 1)]


KIWI = in_metres(
    *placed(
        [
            _half(26, (0.42, 0.28, 0.12)),
            cylinder(23.5, 0.4, ZERO, (0.42, 0.75, 0.1)),
            cylinder(10, 0.7, ZERO, (0.7, 0.88, 0.35)),
            cylinder(6, 1, ZERO, (0.95, 0.98, 0.75)),
            *(box((2.6, 1.2, 1), (x, y, 0), BLACK, (0, 0, a)) for x, y, a in around(12, 12)),
        ],
        (4, 0, 26),
        (0, 35, 0),
    )
)
PEACH = in_metres(
    ball((24, 20, 24), (0, -6, 24), (1.0, 0.62, 0.36), (-12, 0, 0)),
    ball((24, 20, 24), (0, 6, 24), (1.0, 0.45, 0.36), (12, 0, 0)),
    rod((0, 0, 44), (0, 0, 52), 1.8, STALK),
    ball((6, 13, 2), (0, 13, 51), LEAF, (15, 30, 0)),
)
PINEAPPLE = in_metres(
    lathe([(11, 0), (18, 7), (20, 19), (17, 32), (8, 39), (0, 40)], (0.7, 0.42, 0.05)),
    *(
        box((1.5, 4, 4), (x, y, z), (1.0, 0.78, 0.12), (45, 0, a))
        for row, (radius, z) in enumerate([(17.5, 8), (19, 16), (18.5, 24), (16, 32)])
        for x, y, a in around(9, radius, 20 * row)
    ),
    *placed([*_tuft(6, 22, 4, 45, LEAF), *_tuft(3, 26, 4, 15, (0.2, 0.62, 0.2))], (0, 0, 36)),
)
_AVOCADO = [(27, 0), (24, 12), (15, 20), (3, 21), (-14, 14), (-25, 8), (-29, 0)]
_AVOCADO += [(x, -y) for x, y in _AVOCADO[-2:0:-1]]
AVOCADO = in_metres(
    *placed(
        [
            ball((27, 19, 14), (0, 0, -5), (0.1, 0.25, 0.07)),
            prism(_AVOCADO, 5, (0, 0, 4), (0.1, 0.27, 0.07)),
            prism([(0.9 * x, 0.87 * y) for x, y in _AVOCADO], 1, (0, 0, 8.5), (0.55, 0.78, 0.2)),
            prism([(0.74 * x, 0.68 * y) for x, y in _AVOCADO], 1, (1, 0, 9), (0.88, 0.92, 0.45)),
            ball((11, 10, 7), (7, 0, 10), (0.48, 0.24, 0.1)),
        ],
        (-2, 0, 22),
        (0, 45, 0),
    )
)
MANGO = in_metres(
    *placed(
        [
            ball((33, 18, 15), (0, 0, 15), (1.0, 0.7, 0.08)),
            ball((24, 17, 14.5), (-12, 2, 16), (0.92, 0.25, 0.1)),
            ball((14, 9, 8), (24, -7, 13), (0.75, 0.8, 0.1)),
            ball((5, 13, 1.5), (-36, 12, 22), LEAF, (0, 0, -30)),
        ],
        ZERO,
        (0, 0, 15),
    )
)
DRAGON_FRUIT = in_metres(
    *placed(
        [
            ball((29, 20, 17), ZERO, (0.95, 0.1, 0.45)),
            *(
                shape
                for x, start, lean in ((14, 0, 50), (0, 30, 42), (-14, 0, 25))
                for y, z, angle in around(6, 17 - abs(x) / 5, start)
                for shape in placed(
                    placed(
                        [
                            _spike(13, 5, (0.98, 0.2, 0.5)),
                            placed([_spike(10, 2.4, (0.6, 0.85, 0.2))], (0, 0, 8))[0],
                        ],
                        ZERO,
                        (0, lean - 90, 0),
                    ),
                    (x, y, z),
                    (angle - 90, 0, 0),
                )
            ),
        ],
        (0, 0, 19),
        (0, 10, -10),
    )
)
CHERRY = in_metres(
    ball((18, 19, 17), (2, 0, 17), (0.62, 0.02, 0.1)),
    ball((1.5, 3.5, 3), (14, -7, 27), (1.0, 0.7, 0.7), (0, -40, -25)),
    *tube([(2, 0, 32), (-2, 2, 46), (-9, 9, 58)], 1.7, (0.3, 0.42, 0.1)),
    ball((5, 10, 1.5), (-9, -1, 57), LEAF, (10, 35, 0)),
)
COCONUT = in_metres(
    *placed(
        [
            _half(27, (0.36, 0.2, 0.1)),
            lathe([(22.5, 0), (22.5, 1), (15, 1), (14, 0.3)], (1.0, 1.0, 1.0), sides=14),
            cylinder(15, 0.3, ZERO, (0.8, 0.78, 0.74)),
        ],
        (3, 0, 27),
        (0, 22, 0),
    )
)

BELL_PEPPER = in_metres(
    *(ball((14, 14, 25), (x, y, 25), RED, (0, 7, a)) for x, y, a in around(4, 12)),
    cylinder(8, 2, (0, 0, 47), LEAF),
    *tube([(0, 0, 46), (0, 1, 56), (0, 7, 60)], 3, LEAF),
)
_CHILI = [((-26, -9, 12), 10), ((-8, -10, 12), 10), ((10, -5, 10), 8), ((25, 4, 8), 5.5), ((35, 17, 7), 3)]
CHILI = in_metres(
    *(rod(a, b, (r + s) / 2, RED) for (a, r), (b, s) in pairwise(_CHILI)),
    ball((6, 10, 10), (-32, -8, 13), LEAF),
    *tube([(-34, -8, 14), (-44, -5, 18), (-47, 4, 22)], 2.4, LEAF),
)
RADISH = in_metres(
    *placed(
        [
            lathe([(0, -32), (2, -20), (10, -13)], WHITE),
            lathe([(10, -13), (17, -3), (17, 6), (10, 15), (0, 17)], (0.85, 0.08, 0.3)),
            *(
                shape
                for turn in (-28, 0, 28)
                for shape in placed(
                    [rod(ZERO, (0, 0, 14), 1.8, (0.5, 0.75, 0.3)), ball((2, 6.5, 12), (0, 0, 22), LEAF)],
                    (0, 0, 13),
                    (turn, 0, 0),
                )
            ),
        ],
        (8, 0, 18),
        (0, -72, 15),
    )
)
PEA_POD = in_metres(
    *placed(
        [
            ball((46, 15, 10), (0, 0, 10), (0.12, 0.45, 0.1)),
            *(ball(8.3, (x, 0, 20), (0.5, 0.85, 0.22)) for x in (-25, -8, 9, 26)),
            rod((-43, 0, 12), (-49, 6, 16), 2, LEAF),
        ],
        ZERO,
        (0, 0, 15),
    )
)
PUMPKIN = in_metres(
    *(
        ball((14, 9, 20), (x, y, 20), (1.0, 0.5, 0.05) if n % 2 else (0.9, 0.4, 0.02), (0, 0, a))
        for n, (x, y, a) in enumerate(around(10, 13))
    ),
    *tube([(0, 0, 34), (0, 0, 46), (0, 4, 51)], 3.3, (0.25, 0.35, 0.1)),
)
ONION = in_metres(
    *placed(
        [
            lathe(
                [(0, -20), (13, -17), (21, -7), (21, 3), (14, 14), (4, 22), (2.5, 29), (5, 36)],
                (0.55, 0.12, 0.38),
            ),
            *(
                ball((21.8, 1, 19.5), (0, 0, -1), (0.85, 0.55, 0.75), (0, 0, turn))
                for turn in range(0, 180, 45)
            ),
            *placed(_tuft(3, 7, 2, 140, CREAM), (0, 0, -18)),
        ],
        (2, 0, 22),
        (-12, -32, 0),
    )
)
COOKIE = in_metres(
    lathe([(25, 0), (29, 7), (27, 16), (17, 21), (0, 22)], (0.88, 0.64, 0.32), sides=14),
    *(box((3, 3, 2), (x, y, 20), COCOA, (0, 15, a)) for x, y, a in around(6, 18, 10)),
    *(box((3, 3, 2), (x, y, 22), COCOA, (0, 0, a)) for x, y, a in around(2, 6, 60)),
)
ICE_CREAM = in_metres(
    lathe([(3, 0), (14, 28)], (0.85, 0.6, 0.28), (8, 0, 0), (0, -18, 0)),
    ball((14, 14, 13), (-1, -9, 34), (1.0, 0.55, 0.7)),
    ball((14, 14, 13), (-1, 9, 34), (0.45, 0.25, 0.13)),
    ball((13, 14, 12), (-7, 0, 47), CREAM),
)
POPSICLE = in_metres(
    *placed(
        [
            cylinder(17, 8, (-24, 0, 9), (0.95, 0.15, 0.25)),
            box((9, 17, 8), (-15, 0, 9), (0.95, 0.15, 0.25)),
            box((6, 17, 8), (0, 0, 9), (1.0, 0.6, 0.1)),
            box((6, 17, 8), (12, 0, 9), (0.4, 0.8, 0.25)),
            rod((16, 0, 8), (42, 0, 8), 4, (0.9, 0.75, 0.5)),
        ],
        ZERO,
        (0, 0, 15),
    )
)
HONEY_JAR = in_metres(
    lathe([(17, 0), (22, 5), (22, 30), (16, 38), (17, 44)], (0.98, 0.6, 0.02)),
    lathe([(17, 44), (14, 44), (0, 42)], (1.0, 0.75, 0.1)),
    *(
        prism([(x, y) for x, y, _ in around(6, 6)], 1.5, (21.5, y, z), (1.0, 0.9, 0.5), (0, 90, 0))
        for y, z in ((-6, 14), (6, 14), (0, 25))
    ),
    rod((0, 0, 54), (-6, 26, 62), 2, (0.8, 0.58, 0.3)),
    *(
        cylinder(8 - abs(n), 1.3, (0, n * 4.2 - 4, 52 + n * 1.3), (0.75, 0.45, 0.1), (-72, 0, 0))
        for n in (-1, 0, 1)
    ),
)
CROISSANT = in_metres(
    *placed(
        [
            ball(
                (21 - abs(n) * 4.3, 11 - abs(n), 18 - abs(n) * 3.6),
                (x, y, 18 - abs(n) * 3.6),
                colour,
                (0, 0, 27 * n),
            )
            for n, colour in zip(range(-3, 4), [CRUST, (0.92, 0.64, 0.26)] * 4, strict=False)
            for x, y, _ in around(1, 27, 27 * n)
        ],
        (16, 0, 0),
        (0, 0, 200),
    )
)
SUSHI_ROLL = in_metres(
    cylinder(23, 14, (0, 0, 14), (0.06, 0.11, 0.07)),
    cylinder(20, 14.5, (0, 0, 14.5), (1.0, 1.0, 0.97)),
    cylinder(8, 15, (1, -2, 15), (1.0, 0.42, 0.2)),
    box((4, 3.5, 15.2), (-2, 7, 15), (0.35, 0.7, 0.15), (0, 0, 20)),
)
HOT_DOG = in_metres(
    *placed(
        [
            *(rod((-21, y, 11), (21, y, 11), 10, (0.92, 0.68, 0.35)) for y in (-9, 9)),
            rod((-31, 0, 20), (31, 0, 20), 7, (0.72, 0.18, 0.1)),
            *tube([(x, 3 * (-1) ** n, 27) for n, x in enumerate(range(-24, 25, 8))], 1.7, (1.0, 0.85, 0.05)),
        ],
        ZERO,
        (0, 0, 15),
    )
)
CHICKEN_LEG = in_metres(
    *placed(
        [
            lathe([(0, -18), (12, -14), (18, -3), (16, 8), (8, 20), (5, 26)], (0.72, 0.36, 0.1)),
            rod((0, 0, 24), (0, 0, 36), 3.3, CREAM),
            *(ball(4.8, (0, y, 39), CREAM) for y in (-3.5, 3.5)),
        ],
        (3, -5, 18),
        (-32, -20, 0),
    )
)
POPCORN_BOX = in_metres(
    lathe([(16, 0), (22, 34)], WHITE, sides=16),
    *(box((1, 3.2, 17), (x, y, 17), RED, (0, 10, a)) for x, y, a in around(9, 18.6)),
    *(ball(6.5, (x, y, 37), CREAM) for x, y, _ in around(8, 16)),
    *(ball(6.5, (x, y, 43), (1.0, 0.88, 0.5)) for x, y, _ in around(4, 8, 20)),
)
