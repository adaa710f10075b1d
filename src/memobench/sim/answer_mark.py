"""The mark that shows the answer in an open-book episode.

It is drawn over the finished `agentview` image, so that nothing can hide it. Its place is the position of a
body that has no shapes, and its text is the card's, which is out of the scene whenever the mark shows. So a
stored pose is enough to draw it again.
"""

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from memobench.core.scene import Array, Body, Image, Scene

MARK = Body("open-book mark", "answer", ())
MAGENTA = (255, 0, 255)
_RADIUS, _LINE, _BANNER = 0.05, 0.014, 0.1
"""The circle's radius and line width, and the banner's height, as shares of the image's side."""


def shown_mark(scene: Scene, pose: Array) -> tuple[Array, str] | None:
    """Returns the mark's world position, (3,), and its text, or None if the pose shows no mark."""
    channel = scene.layout.channels.get(MARK.name)
    if channel is None or not pose[channel].any():
        return None
    # Traces store float32 poses. Rounding live poses too makes replayed frames equal to live ones.
    return pose[channel][:3].astype(np.float32).astype(np.float64), scene.cards[int(pose[-1])]


def with_mark(scene: Scene, pose: Array, position: Array, text: str) -> Array:
    """Returns a copy of `pose` that shows the mark. `text` must be one of the scene's cards."""
    pose = pose.copy()
    pose[scene.layout.channels[MARK.name]] = *position, 1, 0, 0, 0
    pose[-1] = scene.cards.index(text)
    return pose


def draw_mark(image: Image, centre: tuple[int, int], text: str) -> Image:
    """Returns the image with a circle around the row and column `centre`, and a banner along its bottom."""
    size, canvas, (row, column) = len(image), Pillow.fromarray(image), centre
    pen, radius, height = ImageDraw.Draw(canvas), round(_RADIUS * size), round(_BANNER * size)
    words = f"ANSWER: {text.upper()}" if text else "ANSWER IS CIRCLED"
    font = ImageFont.load_default(min(0.8 * height, 1.5 * size / len(words)))
    pen.rectangle((0, size - height, size, size), "white")
    pen.text((size / 2, size - height / 2), words, "black", font, "mm", stroke_width=size / 600)
    box = column - radius, row - radius, column + radius, row + radius
    pen.ellipse(box, outline=MAGENTA, width=max(1, round(_LINE * size)))
    return np.array(canvas)
