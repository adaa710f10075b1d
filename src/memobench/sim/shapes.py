"""Constructors for shapes, and the meshes of the two forms that MuJoCo lacks: the lathe and the prism.

Sizes are in metres, and `half` holds half-sizes. `at` is the shape's position in its body's frame, and `turn`
its rotation in degrees about x, then y, then z.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import msgspec
import numpy as np

from memobench.core.scene import Array, Colour, Shape, Vec3

ZERO: Vec3 = (0.0, 0.0, 0.0)

WHITE = (0.95, 0.95, 0.93)
BLACK = (0.1, 0.1, 0.11)
GREY = (0.45, 0.46, 0.48)
STEEL = (0.74, 0.76, 0.79)
WOOD = (0.45, 0.28, 0.16)
COLOURS: dict[str, Colour] = {
    "red": (0.86, 0.12, 0.1),
    "green": (0.12, 0.62, 0.2),
    "blue": (0.13, 0.33, 0.9),
    "yellow": (0.98, 0.84, 0.1),
    "purple": (0.56, 0.2, 0.72),
    "white": WHITE,
}
"""The colours that instructions can name."""


def box(half: Vec3, at: Vec3, colour: Colour, turn: Vec3 = ZERO, *, solid: bool = False) -> Shape:
    return Shape("box", half, at, turn, colour, solid)


def solid(half: Vec3, at: Vec3, turn: Vec3 = ZERO) -> Shape:
    """Returns an invisible collision box."""
    return Shape("box", half, at, turn, None, True)


def cylinder(radius: float, half_height: float, at: Vec3, colour: Colour, turn: Vec3 = ZERO) -> Shape:
    return Shape("cylinder", (radius, half_height), at, turn, colour)


def ball(radii: float | Vec3, at: Vec3, colour: Colour, turn: Vec3 = ZERO) -> Shape:
    return Shape("ellipsoid", radii if isinstance(radii, tuple) else (radii,) * 3, at, turn, colour)


def rod(start: Vec3, end: Vec3, radius: float, colour: Colour) -> Shape:
    """Returns a capsule between two points."""
    x, y, z = (b - a for a, b in zip(start, end, strict=True))
    turn = (0.0, math.degrees(math.atan2(math.hypot(x, y), z)), math.degrees(math.atan2(y, x)))
    middle = (start[0] + x / 2, start[1] + y / 2, start[2] + z / 2)
    return Shape("capsule", (radius, math.hypot(x, y, z) / 2), middle, turn, colour)


def lathe(
    profile: Sequence[tuple[float, float]],
    colour: Colour,
    at: Vec3 = ZERO,
    turn: Vec3 = ZERO,
    sides: int = 12,
) -> Shape:
    """Returns a surface of revolution. The (radius, z) profile runs up the outside, and down any inside."""
    return Shape("lathe", (sides, *(value for point in profile for value in point)), at, turn, colour)


def ring(inner: float, outer: float, at: Vec3, colour: Colour) -> Shape:
    """Returns a flat ring that faces up."""
    return lathe([(outer, -0.0005), (outer, 0), (inner, 0)], colour, at, sides=16)


def glowing(shape: Shape, light: str) -> Shape:
    """Returns the shape as a light, which is visible only while the channel `light` is on."""
    return msgspec.structs.replace(shape, light=light)


def prism(
    outline: Sequence[tuple[float, float]], half_height: float, at: Vec3, colour: Colour, turn: Vec3 = ZERO
) -> Shape:
    """Returns a convex, anticlockwise (x, y) outline, extruded along z."""
    return Shape("prism", (half_height, *(value for point in outline for value in point)), at, turn, colour)


def walls(radius: float, bottom: float, top: float, thickness: float = 0.004, sides: int = 4) -> list[Shape]:
    """Returns collision boxes for the wall of a round container whose outer radius is `radius`."""
    half = (thickness / 2, radius * math.tan(math.pi / sides), (top - bottom) / 2)
    angles = [2 * math.pi * side / sides for side in range(sides)]
    reach, height = radius - thickness / 2, (top + bottom) / 2
    return [
        solid(half, (reach * math.cos(a), reach * math.sin(a), height), (0, 0, math.degrees(a)))
        for a in angles
    ]


def triangles(shape: Shape) -> tuple[Array, Array]:
    """Returns the triangles' corners and their normals, each (n, 3, 3), of a lathe or a prism."""
    corners, normals = _lathe(shape.size) if shape.form == "lathe" else _prism(shape.size)
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    return corners[area > 1e-12], normals[area > 1e-12]


def _lathe(size: tuple[float, ...]) -> tuple[Array, Array]:
    profile = np.reshape(size[1:], (-1, 2))
    along = np.diff(profile, axis=0)
    outward = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
    ends = np.stack([outward, outward], axis=1)
    for i, (before, after) in enumerate(pairwise(outward)):
        if before @ after > 0.6:  # A gentle bend is shaded as a curve, and a sharp one as an edge.
            ends[i, 1] = ends[i + 1, 0] = (before + after) / np.linalg.norm(before + after)
    angles = np.linspace(0, 2 * math.pi, int(size[0]) + 1)

    def sweep(points: Array) -> Array:
        radius, z = points[..., :1], points[..., 1:]
        ring = np.stack(np.broadcast_arrays(radius * np.cos(angles), radius * np.sin(angles), z), axis=-1)
        a, b, c, d = ring[:, 0, :-1], ring[:, 0, 1:], ring[:, 1, 1:], ring[:, 1, :-1]
        return np.concatenate([np.stack([a, b, c], axis=2), np.stack([a, c, d], axis=2)]).reshape(-1, 3, 3)

    return sweep(np.stack([profile[:-1], profile[1:]], axis=1)), sweep(ends)


def _prism(size: tuple[float, ...]) -> tuple[Array, Array]:
    outline = np.reshape(size[1:], (-1, 2))
    top, bottom = ([(x, y, z) for x, y in outline] for z in (size[0], -size[0]))
    faces = [(top[0], a, b) for a, b in pairwise(top[1:])] + [
        (bottom[0], b, a) for a, b in pairwise(bottom[1:])
    ]
    for i in range(len(outline)):
        faces += [(bottom[i - 1], bottom[i], top[i]), (bottom[i - 1], top[i], top[i - 1])]
    corners = np.array(faces)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return corners, np.repeat(normals[:, None], 3, axis=1)
