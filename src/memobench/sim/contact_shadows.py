"""Soft shadows on a level surface, computed from an image's depth. The functions are compiled.

Each pixel is followed along the light to a cell of a grid on the surface, which notes the highest one. The
grid is blurred, and a pixel is darkened if its cell holds something higher than itself. Only the pixels of
the image cast shadows, so a hidden object cannot give itself away by one.
"""

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Image
from memobench.sim.compiled import compiled

_Floats = NDArray[np.float32]

_DARKEST = 0.45
"""The share of the light that a full shadow takes away."""
_FULL_GAP = 0.022
"""A shadow is full where what casts it is this much higher than what receives it, in metres."""
_LOWEST, _FADE_START, _HIGHEST = 0.002, 0.07, 0.24
"""The heights above the surface, in metres, at which shadows begin, start to fade, and have faded away."""
_ON_STEEP_FACES, _ON_RAISED_FACES = 0.2, 0.45
"""The shares of a shadow that an object's sides and its top get. They are small, to keep its colour."""
_BLUR = np.array([1, 3, 6, 9, 10, 9, 6, 3, 1], np.float32) / np.float32(48)
_MARGIN = len(_BLUR)


def cast_shadows(
    image: Image, depth: _Floats, to_grid: Array, cells: tuple[int, int], cell: float, pixel: float,
    stride: int,
) -> None:  # fmt: skip
    """Darkens, in place, what lies on or near the surface, under something else that the image shows.

    Args:
        image: Shape (size, size, 3).
        depth: Its inverse depth, (size, size).
        to_grid: Shape (4, 4). It maps (column, row, inverse depth, 1) to homogeneous coordinates of the
            grid's row, its column, and the height above the surface in metres. The fourth coordinate is one
            over the distance from the camera.
        cells: The grid's numbers of rows and of columns.
        cell: The side of a cell, in metres.
        pixel: The width of a pixel at a distance of one metre, in metres.
        stride: Only every n-th pixel of every n-th row casts a shadow, which is then n times as wide.
    """
    with_margin = to_grid + np.outer((_MARGIN, _MARGIN, 0, 0), to_grid[3])
    points = _points(depth, with_margin.astype(np.float32))
    cover, tops = np.zeros((2, cells[0] + 2 * _MARGIN, cells[1] + 2 * _MARGIN), np.float32)
    first, stop = _note_highest(points, cover, tops, stride * pixel / 2 / cell, stride)
    if first < stop:
        first, stop = first - _MARGIN // 2, stop + _MARGIN // 2
        _blur(cover, first, stop)
        _blur(tops, first, stop)
        _darken(image, points, cover, tops, first, stop, pixel)


@compiled
def _points(depth: _Floats, m: _Floats) -> _Floats:
    """Returns each pixel's row and column in the grid, its height and its distance: (4, size, size)."""
    size = len(depth)
    points = np.empty((4, size, size), np.float32)
    for y in range(size):
        row, distances, a, b = depth[y], points[3, y], m[3, 2], m[3, 3]
        for x in range(size):
            distances[x] = np.float32(1) / (a * row[x] + b)
        for axis in range(3):
            target, a, b, c = points[axis, y], m[axis, 0], m[axis, 2], m[axis, 1] * np.float32(y) + m[axis, 3]
            for x in range(size):
                target[x] = (a * np.float32(np.int32(x)) + b * row[x] + c) * distances[x]
    return points


@compiled
def _note_highest(
    points: _Floats, cover: _Floats, tops: _Floats, reach: float, stride: int
) -> tuple[int, int]:
    """Notes in each cell the strength of its shadow, and its height times that. Returns the rows in use."""
    size, rows, columns = points.shape[1], cover.shape[0] - _MARGIN, cover.shape[1] - _MARGIN
    first, stop = rows, 0
    for y in range(0, size, stride):
        heights = points[2, y]
        for step in range(size // stride):
            x = np.uintp(step * stride)
            if not _LOWEST < heights[x] < _HIGHEST:
                continue
            u, v, half = points[0, y, x] + 0.5, points[1, y, x] + 0.5, reach * points[3, y, x]
            strength = np.float32(min(1.0, (_HIGHEST - heights[x]) / (_HIGHEST - _FADE_START)))
            for i in range(max(_MARGIN, int(u - half)), min(rows, int(u + half) + 1)):
                for j in range(max(_MARGIN, int(v - half)), min(columns, int(v + half) + 1)):
                    at = np.uintp(i), np.uintp(j)
                    cover[at], tops[at] = max(cover[at], strength), max(tops[at], strength * heights[x])
                    first, stop = min(first, i), max(stop, i + 1)
    return first, stop


@compiled
def _blur(grid: _Floats, first: int, stop: int) -> None:
    """Blurs, in place, some rows of a grid. It must be 0 in the other rows."""
    half, width = len(_BLUR) // 2, grid.shape[1]
    down = np.zeros((stop - first, width + 2 * half), np.float32)
    for row in range(first, stop):
        target = down[row - first, half:]
        for tap in range(len(_BLUR)):
            source, weight = grid[row + tap - half], _BLUR[tap]
            for column in range(width):
                target[column] += weight * source[column]
    for row in range(first, stop):
        target = grid[row]
        for column in range(width):
            target[column] = 0
        for tap in range(len(_BLUR)):
            source, weight = down[row - first, tap:], _BLUR[tap]
            for column in range(width):
                target[column] += weight * source[column]


@compiled
def _darken(
    image: Image, points: _Floats, cover: _Floats, tops: _Floats, first: int, stop: int, pixel: float
) -> None:
    last, columns = len(image) - 1, cover.shape[1] - 1
    for y in range(last + 1):
        us, vs, heights = points[0, y], points[1, y], points[2, y]
        below, above = points[2, max(y - 1, 0)], points[2, min(y + 1, last)]
        for x in range(last + 1):
            u, v, height = us[x], vs[x], heights[x]
            if not (first <= u < stop and 0 <= v < columns and height > -0.01):
                continue
            if tops[np.uintp(int(u)), np.uintp(int(v))] == 0:
                continue
            covered = _between_cells(cover, u, v)
            gap = _between_cells(tops, u, v) - covered * max(height, 0.0)
            if gap <= 0:
                continue
            # Of two opposite neighbours the nearer in height counts, since the other may be another object.
            rise = max(
                min(abs(height - below[x]), abs(height - above[x])),
                min(abs(height - heights[max(x - 1, 0)]), abs(height - heights[min(x + 1, last)])),
            )
            level = max(_ON_STEEP_FACES, 1 - rise / (pixel * points[3, y, x]))
            low = min(1.0, max(_ON_RAISED_FACES, 1.6 - height / _FULL_GAP))
            kept = int(256 * (1 - _DARKEST * low * level * min(covered, gap / _FULL_GAP)) + 0.5)
            for channel in range(3):
                image[y, x, channel] = (image[y, x, channel] * kept + 128) >> 8


@compiled
def _between_cells(grid: _Floats, u: float, v: float) -> float:
    """Interpolates a grid at a row and a column that are not whole."""
    i, j, one = np.uintp(int(u)), np.uintp(int(v)), np.uintp(1)
    down, across = u - np.float32(int(u)), v - np.float32(int(v))
    upper = grid[i, j] + across * (grid[i, j + one] - grid[i, j])
    lower = grid[i + one, j] + across * (grid[i + one, j + one] - grid[i + one, j])
    return float(upper + down * (lower - upper))
