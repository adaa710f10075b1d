"""Measures triangles, (n, 3, 3), and fits collision boxes to them, since only boxes collide."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Shape
from memobench.sim.shapes import solid

LEVEL = 0.003
"""In metres. Heights that differ by less than this count as one surface."""
_CELLS, _SMALLEST_CELL = 32, 0.004


def bounds(corners: Array) -> Array:
    """Returns the lowest and the highest x, y and z, with shape (2, 3)."""
    points = corners.reshape(-1, 3)
    return np.array([points.min(axis=0), points.max(axis=0)])


def underside(corners: Array) -> Array:
    """Returns the middle of the bottom of the bounds, (3,)."""
    low, high = bounds(corners)
    return np.append((low + high)[:2] / 2, low[2])


def area_vectors(corners: Array) -> Array:
    """Returns each triangle's normal, (n, 3), with its area as its length."""
    return np.asarray(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2)


def sample_surface(corners: Array, count: int) -> tuple[Array, NDArray[np.intp]]:
    """Returns points that are spread evenly over the triangles, always the same, and each one's triangle."""
    areas, steps = np.linalg.norm(area_vectors(corners), axis=1).cumsum(), np.arange(count) + 0.5
    owners = np.searchsorted(areas, steps / count * areas[-1])
    along = steps[:, None] * (0.7548776662, 0.5698402910) % 1  # A low-discrepancy sequence.
    along = np.where(along.sum(axis=1, keepdims=True) > 1, 1 - along, along)
    origin = corners[owners, :1]
    return (origin + along[:, None] @ (corners[owners, 1:] - origin))[:, 0], owners


def layer(corners: Array, bottom: float, top: float) -> Array:
    """Returns points, (m, 3), whose convex hull is that of the part between two heights."""
    starts, ends = corners.reshape(-1, 3), np.roll(corners, 1, axis=1).reshape(-1, 3)
    points = [starts[(starts[:, 2] >= bottom) & (starts[:, 2] <= top)]]
    for height in (bottom, top):
        crossing = (starts[:, 2] - height) * (ends[:, 2] - height) < 0
        start, edge = starts[crossing], (ends - starts)[crossing]
        points.append(start + edge * (height - start[:, 2:]) / edge[:, 2:])
    return np.concatenate(points)


def box_between(low: Array, high: Array) -> Shape:
    """Returns the collision box with these two corners, but at least a millimetre thick."""
    (x, y, z), (a, b, c) = (np.round(each / 2, 6).tolist() for each in (high - low, high + low))
    return solid((max(x, 0.0005), max(y, 0.0005), max(z, 0.0005)), (a, b, c))


def columns(corners: Array) -> list[Shape]:
    """Returns upright boxes that reach from the lowest point of the triangles to their surface from above."""
    return list(_columns(corners.astype(np.float64).tobytes()))


@lru_cache(maxsize=64)  # A task function may build its fixture anew for every episode.
def _columns(data: bytes) -> list[Shape]:
    corners = np.frombuffer(data).reshape(-1, 3, 3)
    low, high = bounds(corners)
    size = np.maximum((high - low)[:2], _SMALLEST_CELL)
    counts = np.minimum(_CELLS, size // _SMALLEST_CELL).astype(int)
    points = np.concatenate([sample_surface(corners, 100_000)[0], corners.reshape(-1, 3)])
    cells = np.minimum((points - low)[:, :2] / size * counts, counts - 1).astype(int)
    heights = np.full(counts, -math.inf)
    np.maximum.at(heights, (cells[:, 0], cells[:, 1]), points[:, 2])
    boxes, left = [], heights.copy()
    while (
        top := left.max()
    ) > -math.inf:  # From the highest cell that is left, grow a box as far as it fits.
        fits, start = heights > top - LEVEL, np.array(np.unravel_index(left.argmax(), left.shape))
        span = np.array([start, start + 1])
        for end, axis, step in ((1, 0, 1), (0, 0, -1), (1, 1, 1), (0, 1, -1)):
            while 0 <= span[end, axis] + step <= counts[axis]:
                span[end, axis] += step
                if not fits[span[0, 0] : span[1, 0], span[0, 1] : span[1, 1]].all():
                    span[end, axis] -= step
                    break
        left[span[0, 0] : span[1, 0], span[0, 1] : span[1, 1]] = -math.inf
        near, far = low[:2] + span / counts * size
        boxes.append(box_between(np.append(near, min(low[2], top - 0.001)), np.append(far, top)))
    return boxes
