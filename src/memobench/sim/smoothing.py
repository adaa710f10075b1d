"""Two ways to smooth an image's edges. They visit every pixel of every frame, so they are compiled.

Inverse depth is larger for nearer surfaces, and 0 where nothing was drawn.
"""

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Image
from memobench.sim.compiled import compiled

Depth = NDArray[np.float32]

_EDGE_CONTRAST = 80
"""An edge is smoothed if the brightness changes by this much across it, where white is 1,020."""


@compiled
def merge_and_halve(
    front: Image, front_depth: Depth, back: Image, back_depth: Depth, image: Image, depth: Depth
) -> None:
    """Composites two layers by depth, and averages each two by two pixels into one of `image`.

    `depth` gets the farthest of the four. Where `front` shows nothing, `image` and `depth` stay as they are.
    """
    pairs = front_depth.view(np.uint64)
    for row in range(len(image)):
        upper, lower = pairs[2 * row], pairs[2 * row + 1]
        for column in range(len(image)):
            if not upper[column] | lower[column]:
                continue
            red = green = blue = 2
            farthest = np.float32(np.inf)
            for y in range(2 * row, 2 * row + 2):
                for x in range(2 * column, 2 * column + 2):
                    if front_depth[y, x] < back_depth[y, x]:
                        red, green, blue = red + back[y, x, 0], green + back[y, x, 1], blue + back[y, x, 2]
                    else:
                        red, green, blue = red + front[y, x, 0], green + front[y, x, 1], blue + front[y, x, 2]
                    farthest = min(farthest, max(front_depth[y, x], back_depth[y, x]))
            image[row, column, 0], image[row, column, 1] = red >> 2, green >> 2
            image[row, column, 2], depth[row, column] = blue >> 2, farthest


@compiled
def smooth_edges(image: Image) -> Image:
    """Returns the image with each sharp edge blurred along its own direction, which removes its steps."""
    size, result, values = len(image), image.copy(), image.ravel()
    flat = np.empty(size * size, np.int16)
    for i in range(size * size):
        flat[i] = np.int16(values[3 * i]) + 2 * np.int16(values[3 * i + 1]) + values[3 * i + 2]
    light = flat.reshape(size, size)
    along_x, along_y = np.empty(size, np.int16), np.empty(size, np.int16)
    for y in range(2, size - 2):
        below, here, above = light[y - 1], light[y], light[y + 1]
        for i in range(size - 4):  # Sobel's gradient at column i + 2, turned by a right angle.
            a, b, c, d = below[i + 1], below[i + 3], above[i + 1], above[i + 3]
            along_x[i] = a + b - c - d + 2 * (below[i + 2] - above[i + 2])
            along_y[i] = b + d - a - c + 2 * (here[i + 3] - here[i + 1])
        for i in range(size - 4):
            longer = max(abs(along_x[i]), abs(along_y[i]))
            if longer >= 4 * _EDGE_CONTRAST:
                _average_along(image, result, y, i + 2, along_y[i] / longer, along_x[i] / longer)
    return result


@compiled
def _average_along(image: Image, result: Image, y: int, x: int, step_y: float, step_x: float) -> None:
    """Sets one pixel of `result` to the mean of four points of `image`, on a line through that pixel."""
    red = green = blue = 0.5
    for point in range(4):
        v, u = y + (point - 1.5) * step_y, x + (point - 1.5) * step_x
        low, left = int(v), int(u)
        for i in range(2):
            for j in range(2):
                weight = 0.25 * (1 - abs(v - low - i)) * (1 - abs(u - left - j))
                row, column = np.uintp(low + i), np.uintp(left + j)
                red += weight * image[row, column, 0]
                green += weight * image[row, column, 1]
                blue += weight * image[row, column, 2]
    result[y, x, 0], result[y, x, 1], result[y, x, 2] = red, green, blue
