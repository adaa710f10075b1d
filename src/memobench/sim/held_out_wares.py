"""The drawings of the held-out objects that are not food, in millimetres. The camera is toward +x."""

from memobench.core.scene import Colour, Shape
from memobench.sim.drawing_parts import RED, around, in_metres, paled, placed, shaded, tube
from memobench.sim.shapes import BLACK, STEEL, WHITE, WOOD, ZERO, ball, box, cylinder, lathe, prism, rod

_GLASS, _CLAY = (0.72, 0.85, 0.92), (0.7, 0.32, 0.15)

JUG = in_metres(
    lathe([(13, 0), (21, 14), (20, 32), (10, 54), (13, 72), (10, 71), (9, 62)], _CLAY),
    cylinder(9, 1, (0, 0, 64), shaded(_CLAY, 0.3)),
    prism([(0, -12), (0, 0), (-10, 3)], 4, (0, -10, 71), _CLAY, (90, 0, 90)),
    *tube([(0, 11, 64), (0, 25, 63), (0, 29, 46), (0, 19, 28)], 3, _CLAY),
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
                box((11, 1.9, 6), (29, y, 8), shaded((0.9, 0.74, 0.45), 1 - 0.3 * (n % 2)), (0, 0, y / 2))
                for n, y in enumerate(range(-14, 15, 4))
            ),
            box((6, 15, 7), (12, 0, 8), STEEL),
            prism([(6, -15), (6, 15), (0, 14), (-9, 0), (0, -14)], 6, (0, 0, 8), WOOD),
            ball((22, 6, 6), (-22, 0, 9), WOOD),
        ],
        ZERO,
        (0, 0, 15),
    )
)
SPATULA = in_metres(
    *(box((26, 3.4, 3), (2, y, 3), BLACK) for y in (-24, -12, 0, 12, 24)),
    *(box((5, 27.4, 3), (x, 0, 3), BLACK) for x in (-26, 29)),
    box((15, 5, 2), (-40, 0, 12), STEEL, (0, 30, 0)),
    rod((-54, 0, 19), (-104, 0, 19), 7, RED),
)


def star(colour: Colour) -> list[Shape]:
    point = [(0, 0), (8.6, -6.3), (21, 0), (8.6, 6.3)]
    points = [prism(point, 5, ZERO, colour, (0, 0, turn)) for _, _, turn in around(5, 1, 180)]
    return in_metres(*placed(points, (0, 0, 15), (0, 40, 0)))


def drum(colour: Colour) -> list[Shape]:
    lace = BLACK if sum(colour) > 1.8 else WHITE
    return in_metres(
        cylinder(23, 16.5, (0, 0, 16.5), colour),
        *(lathe([(24.5, z - 2), (24.5, z + 2), (21, z + 2)], lace, sides=16) for z in (2, 32)),
        cylinder(21, 0.4, (0, 0, 33.6), paled(colour, 0.6)),
        *(box((0.8, 1.3, 14), (x, y, 17), lace, (0, 0, angle)) for x, y, angle in around(8, 23.3, 22)),
        *(rod((0, 7 * side, 36), (-22, 26 * side, 44), 1.8, WOOD) for side in (-1, 1)),
    )


def umbrella(colour: Colour) -> list[Shape]:
    canopy = [
        lathe([(26, 0), (21, 9), (11, 15), (0, 17)], colour, sides=8),
        lathe([(0, 6), (26, 0)], shaded(colour, 0.6), sides=8),
        rod((0, 0, 16), (0, 0, 20), 1.3, BLACK),
        *tube([(0, 0, 6), (0, 0, -26), (0, -5, -31), (0, -10, -25)], 1.7, BLACK),
    ]
    return in_metres(*placed(canopy, (-6, 0, 27), (0, -35, 0)))


def crown(colour: Colour) -> list[Shape]:
    point = [(-12, 0), (12, 0), (0, 19)]
    return in_metres(
        lathe([(24, 0), (26, 14), (23, 14), (22, 0)], colour, sides=16),
        *(prism(point, 1.2, (x, y, 13), colour, (100, 0, angle + 90)) for x, y, angle in around(6, 25)),
        *(box((2.2, 2.2, 2.2), (x, y, 32), (1.0, 0.85, 0.3), (45, 0, a)) for x, y, a in around(6, 28.5)),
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
