"""The drawings of the held-out objects that are not food, in millimetres. The camera is toward +x."""

from memobench.core.scene import Colour, Shape
from memobench.sim.drawing_parts import CREAM, RED, around, in_metres, placed, shaded, tube
from memobench.sim.shapes import BLACK, STEEL, WHITE, WOOD, ZERO, ball, box, cylinder, lathe, prism, rod

_GLASS, _GLAZE = (0.72, 0.85, 0.92), (0.2, 0.45, 0.8)

JUG = in_metres(
    lathe([(14, 0), (21, 12), (21, 28), (13, 52), (16, 70), (13, 69), (11, 60)], _GLAZE),
    cylinder(12, 1, (0, 0, 62), shaded(_GLAZE, 0.35)),
    lathe([(21.4, 20), (21.4, 28)], WHITE),
    prism([(0, -18), (0, 0), (-13, 3)], 4, (0, -12, 69), _GLAZE, (90, 0, 90)),
    *tube([(0, 13, 62), (0, 28, 61), (0, 32, 44), (0, 20, 24)], 3, _GLAZE),
)
MILKSHAKE = in_metres(
    lathe([(14, 0), (5, 4), (5, 9), (11, 13)], _GLASS),
    lathe([(11, 13), (14, 32), (19, 54)], (1.0, 0.55, 0.68)),
    lathe([(19, 54), (18, 59), (12, 62), (9, 68), (0, 72)], (1.0, 1.0, 0.97)),
    ball(4.5, (1, 0, 74), RED),
    rod((-3, 7, 56), (-6, 19, 82), 2, RED),
)
WINE_GLASS = in_metres(
    lathe([(15, 0), (14, 2), (2.4, 5), (2.2, 34)], _GLASS),
    lathe([(2.2, 34), (13, 41), (17, 52), (16.6, 60)], (0.45, 0.02, 0.12)),
    lathe([(16.6, 60), (13, 77), (12, 77), (13, 68)], _GLASS),
    cylinder(13, 0.5, (0, 0, 69), (0.45, 0.02, 0.12)),
)
COCKTAIL = in_metres(
    lathe([(14, 0), (13, 2), (2.2, 4), (2.2, 28)], _GLASS),
    lathe([(2.2, 28), (19, 50)], (0.1, 0.7, 0.9)),
    lathe([(19, 50), (22, 54), (20, 54)], WHITE),
    cylinder(20, 0.5, (0, 0, 52), (0.2, 0.8, 0.95)),
    cylinder(8, 1.5, (0, 19, 55), (1.0, 0.85, 0.1), (0, 70, 0)),
    rod((0, 0, 50), (-4, -15, 63), 1.6, RED),
)
CANDLE = in_metres(
    lathe([(22, 0), (24, 5), (21, 5), (0, 3)], (0.8, 0.62, 0.2)),
    cylinder(14, 19, (0, 0, 22), (0.8, 0.12, 0.15)),
    cylinder(11, 0.5, (0, 0, 41), (0.5, 0.1, 0.08)),
    lathe([(0, 42), (5.5, 49), (4.5, 55), (0, 65)], (1.0, 0.8, 0.1), sides=8),
    ball((2.5, 2.5, 4), (3.5, 0, 50), (1.0, 1.0, 0.85)),
)
BRUSH = in_metres(
    *placed(
        [
            *(
                box((12, 2, 7), (24, y, 8), BLACK if n % 2 else (0.3, 0.22, 0.15))
                for n, y in enumerate(range(-18, 19, 4))
            ),
            box((6, 20, 8), (7, 0, 8), STEEL),
            prism([(1, -20), (1, 20), (-10, 17), (-15, 0), (-10, -17)], 7, (0, 0, 8), RED),
            ball((19, 7, 7), (-24, 0, 9), RED),
        ],
        ZERO,
        (0, 0, 20),
    )
)
LADLE = in_metres(
    lathe([(0, 0), (18, 2), (30, 11), (35, 25), (33, 25), (28, 12), (17, 5), (0, 3)], STEEL, sides=16),
    box((24, 4, 2), (-56, 0, 22), STEEL),
    rod((-70, 0, 20), (-106, 0, 20), 6, BLACK),
)


def star(colour: Colour) -> list[Shape]:
    point = [(0, 0), (8.6, -6.3), (21, 0), (8.6, 6.3)]
    points = [prism(point, 5, ZERO, colour, (0, 0, turn)) for _, _, turn in around(5, 1, 180)]
    return in_metres(*placed(points, (0, 0, 15), (0, 40, 0)))


def drum(colour: Colour) -> list[Shape]:
    laces = [
        box((0.8, 1.2, 14), (x, y, 17), CREAM, (25 * (-1) ** n, 0, a))
        for n, (x, y, a) in enumerate(around(12, 23, 15))
    ]
    return in_metres(
        cylinder(23, 16.5, (0, 0, 16.5), colour),
        *(lathe([(24.5, z - 2.5), (24.5, z + 2.5), (18, z + 2.5)], colour, sides=16) for z in (2.5, 31.5)),
        cylinder(19, 0.4, (0, 0, 33.8), CREAM),
        *laces,
        *(rod((10, -14 * side, 35), (-14, 16 * side, 38), 1.6, WOOD) for side in (-1, 1)),
    )


def cone(colour: Colour) -> list[Shape]:
    return in_metres(
        box((21, 21, 2), (0, 0, 2), colour),
        lathe([(16, 4), (2.5, 52), (0, 52)], colour),
        lathe([(11, 23), (8.2, 33)], WHITE),
    )


def basket(colour: Colour) -> list[Shape]:
    dark = shaded(colour, 0.55)
    return in_metres(
        lathe([(21, 0), (29, 26), (26, 26), (20, 5), (0, 5)], dark),
        *(
            box((1.5, 4.6, 2.6), (x, y, z), colour, (0, 17, a))
            for row, z in enumerate((4, 10.5, 17, 23))
            for x, y, a in around(10, 21.3 + 0.3 * z, 18 * row)
        ),
        lathe([(31, 25), (31, 29), (26, 29), (26, 25)], colour),
        *tube([(0, y, 27 + z) for y, z, _ in around(12, 28)[:7]], 2.4, colour),
    )


def teapot(colour: Colour) -> list[Shape]:
    return in_metres(
        lathe([(14, 0), (23, 8), (25, 19), (21, 30), (12, 37)], colour),
        lathe([(13.5, 36), (9, 41), (0, 43)], shaded(colour, 0.7)),
        ball(4, (0, 0, 46), colour),
        *tube([(0, -21, 13), (0, -31, 20), (0, -38, 35)], 4, colour),
        *tube([(0, 19, 31), (0, 33, 33), (0, 38, 22), (0, 23, 10)], 2.8, colour),
    )


def hat(colour: Colour) -> list[Shape]:
    return in_metres(
        lathe([(39, 0), (40, 3), (23, 4), (23, 30), (26, 56), (0, 56)], colour, sides=16),
        lathe([(23.6, 4), (23.6, 17)], BLACK, sides=16),
    )
