"""The wider layout of the `varied` look.

The whole layout turns and shifts on the table, which keeps every distance that a task relies on. Before that,
each row or single place moves a little by itself, if it has the room. Fixtures never move against each
other, since a task may line them up, as it does buttons with burners.
"""

import math
import random
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from memobench.core.scene import Array, Body, Shape
from memobench.sim.entities import Anchor
from memobench.sim.rotations import rotate_z, yaw_of, yaw_quaternion

MAX_TURN = math.radians(7)
MAX_SHIFT = np.array([0.04, 0.08])
MAX_OWN_SHIFT = np.array([0.02, 0.04])
"""In metres along x and y: for the whole layout, and for a row or a place by itself."""

_AREA = np.array([[-0.39, -0.36], [0.13, 0.36]])
"""The least and greatest x and y that the robot reaches and the camera sees. Nothing is moved out of it, or
further out than the task put it."""
_CLEARANCE = 0.06
"""Nothing is moved closer to its neighbour than this many metres, or than the task put it."""
_SPOT = 0.04
"""Half the width of the least patch of table that a body takes up, in metres."""
_TRIES = 6


def widened(
    bodies: Mapping[str, Body], poses: Mapping[str, Array], rows: Sequence[Sequence[str]], rng: random.Random
) -> dict[str, Array]:
    """Returns new poses for the bodies that are fixed to the table.

    Args:
        bodies: The scene's bodies, by name.
        poses: The pose of each body that is fixed to the table, as the task gave it.
        rows: The names of each group of places that may move by itself.
        rng: The generator, which twins share.
    """
    if not poses:
        return {}
    names, moved = list(poses), np.array(list(poses.values()))
    outlines = np.array(
        [[pose[:2] + rotate_z((*corner, 0), yaw_of(pose[3:]))[:2] for corner in _footprint(bodies[name])]
         for name, pose in poses.items()]
    )  # fmt: skip
    area = np.array([np.minimum(_AREA[0], outlines.min((0, 1))), np.maximum(_AREA[1], outlines.max((0, 1)))])
    for row in rows:
        members = np.isin(names, row)
        shift = _own_shift(outlines[members], outlines[~members], area, rng)
        outlines[members] += shift
        moved[members, :2] += shift

    centre = (outlines.min((0, 1)) + outlines.max((0, 1))) / 2
    first_turn = rng.uniform(-MAX_TURN, MAX_TURN)
    for turn in (first_turn, first_turn / 2, first_turn / 4, 0.0):
        rotation = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
        least, most = _shift_range((outlines - centre) @ rotation + centre, area, MAX_SHIFT)
        if (least <= most).all():
            break
    moved[:, :2] = (moved[:, :2] - centre) @ rotation + centre + [*map(rng.uniform, least, most)]
    moved[:, 3:] = [yaw_quaternion(yaw_of(pose[3:]) + turn) for pose in moved]
    return dict(zip(names, moved, strict=True))


def _own_shift(row: Array, others: Array, area: Array, rng: random.Random) -> Array:
    """Returns a shift, (2,), of one row. Both it and the other bodies are outlines, (n, 4, 2)."""
    needed = np.minimum(_gaps(row, others), _CLEARANCE)
    if (needed > 0).all():  # A place that overlaps something else was put there on purpose.
        for _ in range(_TRIES):
            shift = np.array([*map(rng.uniform, *_shift_range(row, area, MAX_OWN_SHIFT))])
            if (_gaps(row + shift, others) >= needed).all():
                return shift
    return np.zeros(2)


def _shift_range(outlines: Array, area: Array, limit: Array) -> tuple[Array, Array]:
    """Returns the least and the greatest shift, each (2,), that keeps the outlines in the area."""
    return np.maximum(area[0] - outlines.min((0, 1)), -limit), np.minimum(
        area[1] - outlines.max((0, 1)), limit
    )


def _gaps(first: Array, second: Array) -> Array:
    """Returns the gap between each pair of outlines, along the axis on which it is widest."""
    apart = np.maximum(first.min(1)[:, None] - second.max(1), second.min(1) - first.max(1)[:, None])
    return np.asarray(apart.max(-1))


@lru_cache(maxsize=256)
def _footprint(body: Body) -> tuple[tuple[float, float], ...]:
    """Returns the corners of a rectangle around the body, in its own frame, with its parts open and shut."""
    points = [np.full(2, -_SPOT), np.full(2, _SPOT)]
    for part in (None, *body.parts):
        for shape, joint in product((part or body).shapes, part.joint.limits if part else (0.0,)):
            centre, yaw = Anchor(shape.at, "", part, math.radians(shape.turn[2])).locate({}, joint)
            points += [(centre + rotate_z((x, y, 0), yaw))[:2] for x, y in _extremes(shape)]
    (x0, y0), (x1, y1) = np.min(points, 0).tolist(), np.max(points, 0).tolist()
    return (x0, y0), (x0, y1), (x1, y0), (x1, y1)


def _extremes(shape: Shape) -> list[tuple[float, float]]:
    """Returns the outermost (x, y) of an upright box, cylinder or lathe. Other shapes are only trim."""
    if any(shape.turn[:2]) or shape.form not in ("box", "cylinder", "lathe"):
        return [(0.0, 0.0)]
    if shape.form == "box":
        return [(x * shape.size[0], y * shape.size[1]) for x, y in product((-1, 1), repeat=2)]
    radius = shape.size[0] if shape.form == "cylinder" else max(shape.size[1::2])
    return [(radius, 0.0), (-radius, 0.0), (0.0, radius), (0.0, -radius)]
