"""Finds bodies whose collision boxes overlap in a script's state, without the simulator."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, Body
from memobench.sim.entities import Anchor, State

TOLERANCE = 0.002
"""Boxes that overlap by fewer metres than this only touch."""


def overlaps(bodies: Iterable[Body], state: State) -> dict[tuple[str, str], float]:
    """Returns the depth in metres for each pair of overlapping bodies, named in the order of `bodies`.

    Every collision box is upright, so the depth is the least overlap along z and the two boxes' own axes.
    """
    found = [box for body in bodies if state[body.name][1] < OFF_SCENE_Y for box in _boxes(body, state)]
    if not found:
        return {}
    names = [name for name, _ in found]
    boxes = np.array([box for _, box in found])
    centre, half, yaw = boxes[:, :3], boxes[:, 3:6], boxes[:, 6]
    x, y, z = np.moveaxis(centre[None] - centre[:, None], 2, 0)
    cos, sin = np.abs(np.cos(yaw - yaw[:, None])), np.abs(np.sin(yaw - yaw[:, None]))
    along, across = np.cos(yaw)[:, None], np.sin(yaw)[:, None]
    depth = np.minimum.reduce([
        half[:, :1] + half[:, 0] * cos + half[:, 1] * sin - np.abs(x * along + y * across),
        half[:, 1:2] + half[:, 0] * sin + half[:, 1] * cos - np.abs(y * along - x * across),
        half[:, 2:] + half[:, 2] - np.abs(z),
    ])  # fmt: skip
    depth = np.triu(np.minimum(depth, depth.T))
    deepest: dict[tuple[str, str], float] = {}
    for i, j in np.argwhere(depth > TOLERANCE).tolist():
        if names[i] != names[j]:
            deepest[names[i], names[j]] = max(deepest.get((names[i], names[j]), 0.0), float(depth[i, j]))
    return deepest


def _boxes(body: Body, state: State) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Yields the body's name with the centre, half-sizes and yaw of each of its collision boxes."""
    for part in (None, *body.parts):
        for shape in (part or body).shapes:
            if shape.solid:
                centre, yaw = Anchor(shape.at, body.name, part, math.radians(shape.turn[2])).locate(state)
                yield body.name, (*centre.tolist(), *shape.size, yaw)
