"""What the detailed drawings of objects are put together from. They are written in millimetres."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import msgspec
import mujoco
import numpy as np

from memobench.core.scene import Array, Colour, Shape, Vec3
from memobench.sim import rotations
from memobench.sim.shapes import ZERO, rod

LEAF, STALK, COCOA = (0.13, 0.5, 0.13), (0.4, 0.27, 0.1), (0.28, 0.14, 0.07)
CREAM, CRUST, RED = (0.99, 0.94, 0.78), (0.76, 0.45, 0.15), (0.86, 0.1, 0.08)


def in_metres(*shapes: Shape) -> list[Shape]:
    """Scales shapes that were given in millimetres."""

    def scaled(shape: Shape) -> Shape:
        kept = int(shape.form == "lathe")  # Its first number counts its sides.
        size = (*shape.size[:kept], *(value / 1000 for value in shape.size[kept:]))
        x, y, z = shape.at
        return msgspec.structs.replace(shape, size=size, at=(x / 1000, y / 1000, z / 1000))

    return [scaled(shape) for shape in shapes]


def around(count: int, radius: float, start: float = 0.0) -> list[tuple[float, float, float]]:
    """Returns the x, the y and the angle in degrees of points that are spread evenly over a circle."""
    angles = [start + 360 * n / count for n in range(count)]
    return [(radius * math.cos(math.radians(a)), radius * math.sin(math.radians(a)), a) for a in angles]


def tube(points: Sequence[Vec3], radius: float, colour: Colour) -> list[Shape]:
    """Returns capsules that join the points."""
    return [rod(start, end, radius, colour) for start, end in pairwise(points)]


def shaded(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(1.0, factor * value) for value in colour)
    return red, green, blue


def paled(colour: Colour, share: float) -> Colour:
    """Mixes a colour with this share of white."""
    red, green, blue = (share + (1 - share) * value for value in colour)
    return red, green, blue


def placed(shapes: Iterable[Shape], at: Vec3, turn: Vec3 = ZERO) -> list[Shape]:
    """Turns shapes together about the origin, by degrees about x, then y, then z, and moves them by `at`."""
    whole, moved = _matrix(turn), []
    for shape in shapes:
        axes = whole @ _matrix(shape.turn)
        roll, yaw = math.atan2(axes[2, 1], axes[2, 2]), math.atan2(axes[1, 0], axes[0, 0])
        pitch = math.atan2(-axes[2, 0], math.hypot(axes[0, 0], axes[1, 0]))
        x, y, z = (whole @ shape.at + at).tolist()
        angles = math.degrees(roll), math.degrees(pitch), math.degrees(yaw)
        moved.append(msgspec.structs.replace(shape, at=(x, y, z), turn=angles))
    return moved


def _matrix(turn: Vec3) -> Array:
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, rotations.from_degrees(turn))
    return axes.reshape(3, 3)
