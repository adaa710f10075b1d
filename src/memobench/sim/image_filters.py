"""What is done to the images of a room after OpenGL has drawn them: smooth edges and contact shadows.

The functions are compiled with numba, because each visits every pixel of every frame. Images have their
bottom row first, and inverse depth is larger for nearer surfaces and 0 where nothing was drawn.
"""

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Image
from memobench.sim.compiled import compiled

Depth = NDArray[np.float32]

_EDGE_CONTRAST = 80
"""An edge is smoothed if the brightness changes by this much across it, where white is 1,020."""
_DARKEST = 0.45
"""The share of the light that a full shadow takes away."""
_FULL_GAP = 0.022
"""A shadow is full where what casts it is this much higher than what receives it, in metres."""
_FADE_START, _FADE_END = 0.07, 0.24
"""Between these heights above the surface, in metres, a thing's shadow fades to nothing."""
_BLUR = np.array([1, 3, 6, 9, 10, 9, 6, 3, 1], np.float32) / np.float32(48)
_MARGIN = len(_BLUR)


@compiled
def merge_and_halve(front: Image, front_depth: Depth, back: Image, back_depth: Depth) -> tuple[Image, Depth]:
    """Composites two layers by depth, and averages each two by two pixels. The depth is their farthest."""
    size = len(front) // 2
    image, depth = np.empty((size, size, 3), np.uint8), np.empty((size, size), np.float32)
    for row in range(size):
        for column in range(size):
            red = green = blue = 2
            farthest = np.float32(np.inf)
            for i in range(2):
                for j in range(2):
                    y, x = np.uintp(2 * row + i), np.uintp(2 * column + j)
                    if front_depth[y, x] < back_depth[y, x]:
                        red, green, blue = red + back[y, x, 0], green + back[y, x, 1], blue + back[y, x, 2]
                        farthest = min(farthest, back_depth[y, x])
                    else:
                        red, green, blue = red + front[y, x, 0], green + front[y, x, 1], blue + front[y, x, 2]
                        farthest = min(farthest, front_depth[y, x])
            image[row, column, 0], image[row, column, 1] = red >> 2, green >> 2
            image[row, column, 2], depth[row, column] = blue >> 2, farthest
    return image, depth


@compiled
def smooth_edges(image: Image) -> Image:
    """Returns the image with each sharp edge blurred along its own direction, which removes its steps."""
    size, result = len(image), image.copy()
    light = np.empty((size, size), np.int32)
    for y in range(size):
        for x in range(size):
            light[y, x] = np.int32(image[y, x, 0]) + 2 * np.int32(image[y, x, 1]) + image[y, x, 2]
    for y in range(size - 4):
        for x in range(size - 4):
            a, b, c, d = light[y + 1, x + 1], light[y + 1, x + 3], light[y + 3, x + 1], light[y + 3, x + 3]
            along_x = a + b - c - d + 2 * (light[y + 1, x + 2] - light[y + 3, x + 2])
            along_y = b + d - a - c + 2 * (light[y + 2, x + 3] - light[y + 2, x + 1])
            longer = max(abs(along_x), abs(along_y))
            if longer < 4 * _EDGE_CONTRAST:
                continue
            red = green = blue = 0.5
            for distance in (-1.5, -0.5, 0.5, 1.5):
                u, v = x + 2 + distance * along_x / longer, y + 2 + distance * along_y / longer
                left, low = int(u), int(v)
                for i in range(2):
                    for j in range(2):
                        weight = 0.25 * (1 - abs(v - low - i)) * (1 - abs(u - left - j))
                        red += weight * image[low + i, left + j, 0]
                        green += weight * image[low + i, left + j, 1]
                        blue += weight * image[low + i, left + j, 2]
            result[y + 2, x + 2, 0], result[y + 2, x + 2, 1], result[y + 2, x + 2, 2] = red, green, blue
    return result


@compiled
def cast_shadows(
    image: Image, depth: Depth, to_grid: Array, rows: int, columns: int, cell: float, pixel_width: float
) -> None:
    """Darkens, in place, what lies on a level surface under something else that the image shows.

    Each pixel is followed along the light to a cell of a grid on the surface, which notes the highest one.
    The grid is blurred, and a pixel is darkened if its cell holds something higher than itself. Steep faces
    are darkened little, so that objects keep their colours. Since only the pixels of this image cast shadows,
    a hidden object cannot give itself away by one.

    Args:
        image: Shape (size, size, 3).
        depth: Its inverse depth, (size, size).
        to_grid: Shape (4, 4). It maps (column, row, inverse depth, 1) to homogeneous coordinates of the
            grid's row, its column, and the height above the surface in metres.
        rows: The grid's number of rows.
        columns: Its number of columns.
        cell: The side of a cell, in metres.
        pixel_width: The width of a pixel at a distance of one metre, in metres.
    """
    size, m = len(image), to_grid.astype(np.float32)
    points, start = np.empty((4, size, size), np.float32), np.empty(4, np.float32)
    for y in range(size):
        for axis in range(4):
            start[axis] = m[axis, 1] * np.float32(y) + m[axis, 3]
        for x in range(size):
            d, at = depth[y, x], np.float32(x)
            distance = np.float32(1) / (m[3, 2] * d + start[3])
            points[0, y, x] = (m[0, 0] * at + m[0, 2] * d + start[0]) * distance + np.float32(_MARGIN)
            points[1, y, x] = (m[1, 0] * at + m[1, 2] * d + start[1]) * distance + np.float32(_MARGIN)
            points[2, y, x] = (m[2, 0] * at + m[2, 2] * d + start[2]) * distance
            points[3, y, x] = distance

    grid = np.zeros((2, rows + 2 * _MARGIN, columns + 2 * _MARGIN), np.float32)
    cover, tops = grid[0], grid[1]
    first, last = rows + _MARGIN, 0
    for y in range(size):
        for x in range(size):
            height = points[2, y, x]
            if not 0.002 < height < _FADE_END:
                continue
            u, v, reach = points[0, y, x], points[1, y, x], pixel_width / 2 / cell * points[3, y, x]
            strength = min(1.0, (_FADE_END - height) / (_FADE_END - _FADE_START))
            for i in range(max(_MARGIN, int(u - reach + 0.5)), min(rows + _MARGIN, int(u + reach + 1.5))):
                first, last = min(first, i), max(last, i)
                for j in range(
                    max(_MARGIN, int(v - reach + 0.5)), min(columns + _MARGIN, int(v + reach + 1.5))
                ):
                    cover[i, j], tops[i, j] = max(cover[i, j], strength), max(tops[i, j], strength * height)
    if first > last:
        return
    first, last = first - _MARGIN // 2, last + _MARGIN // 2 + 1
    _blur(cover, first, last)
    _blur(tops, first, last)

    for y in range(size):
        for x in range(size):
            u, v, height = points[0, y, x], points[1, y, x], points[2, y, x]
            if not (first <= u < last and 0 <= v < cover.shape[1] - 1 and height > -0.01):
                continue
            if cover[np.uintp(u), np.uintp(v)] == 0:
                continue
            covered = _between_cells(cover, u, v)
            above = _between_cells(tops, u, v) - covered * max(height, 0.0)
            if above > 0:
                heights = points[2]
                up = min(
                    abs(height - heights[max(y - 1, 0), x]), abs(height - heights[min(y + 1, size - 1), x])
                )
                across = min(
                    abs(height - heights[y, max(x - 1, 0)]), abs(height - heights[y, min(x + 1, size - 1)])
                )
                level = max(0.2, 1 - max(up, across) / (pixel_width * points[3, y, x]))
                kept = 1 - _DARKEST * level * min(covered, above / _FULL_GAP)
                for channel in range(3):
                    image[y, x, channel] = np.uint8(image[y, x, channel] * kept + 0.5)


@compiled
def _blur(grid: Depth, first: int, last: int) -> None:
    """Blurs, in place, the rows from `first` up to `last` of a grid that is 0 near and beyond them."""
    half, width = len(_BLUR) // 2, grid.shape[1]
    down = np.zeros((last - first, width + 2 * half), np.float32)
    for row in range(first, last):
        target = down[row - first, half:]
        for tap in range(len(_BLUR)):
            source, weight = grid[row + tap - half], _BLUR[tap]
            for column in range(width):
                target[column] += weight * source[column]
    for row in range(first, last):
        target = grid[row]
        for column in range(width):
            target[column] = 0
        for tap in range(len(_BLUR)):
            source, weight = down[row - first, tap:], _BLUR[tap]
            for column in range(width):
                target[column] += weight * source[column]


@compiled
def _between_cells(grid: Depth, u: float, v: float) -> float:
    """Interpolates a grid at a row and a column that are not whole."""
    i, j = int(u), int(v)
    upper = grid[i, j] + (v - j) * (grid[i, j + 1] - grid[i, j])
    lower = grid[i + 1, j] + (v - j) * (grid[i + 1, j + 1] - grid[i + 1, j])
    return float(upper + (u - i) * (lower - upper))
