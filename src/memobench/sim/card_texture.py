"""Draws the text on the card that the helper holds up."""

from functools import lru_cache

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from memobench.core.scene import Image
from memobench.sim.mujoco_models import CARD_PIXELS


@lru_cache(maxsize=64)
def render_card(text: str) -> Image:
    """Returns an RGB image, (*CARD_PIXELS, 3), of `text` in black capitals on white, as large as fits.

    A newline in `text` starts a new line.
    """
    height, width = CARD_PIXELS
    card = Pillow.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(card)
    pen.rectangle((0, 0, width - 1, height - 1), outline="black", width=4)
    for size in range(96, 8, -4):
        font = ImageFont.load_default(size)
        left, top, right, bottom = pen.multiline_textbbox(
            (0, 0), text.upper(), font, align="center", stroke_width=1
        )
        if right - left <= width - 24 and bottom - top <= height - 24:
            break
    corner = ((width - right - left) / 2, (height - bottom - top) / 2)
    pen.multiline_text(corner, text.upper(), "black", font, align="center", stroke_width=1)
    return np.asarray(card)
