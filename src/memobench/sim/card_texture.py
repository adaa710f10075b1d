"""Draws the text on the card that the helper holds up, and says when it cannot be read."""

import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from memobench.core.scene import Image
from memobench.sim.mujoco_models import CARD_PIXELS

_SIZES = range(96, 8, -4)
_MIN_READABLE_SIZE = 20
"""At a resolution of 224, capitals of this size are about four pixels tall. Smaller ones run together."""
_TEXT_HEIGHT, _TEXT_WIDTH = (side - 24 for side in CARD_PIXELS)
_PLAIN_LETTERS = frozenset(map(chr, range(32, 127))) | frozenset("\n©«°±´·»‘’“”…‹›⁄™")  # noqa: RUF001
"""What Pillow's own font can draw. A card with any other letter is set in DejaVu Sans."""

_Font = ImageFont.FreeTypeFont


@lru_cache(maxsize=64)
def render_card(text: str) -> Image:
    """Returns an RGB image, (*CARD_PIXELS, 3), of `text` in black capitals on white, as large as fits.

    A newline in `text` starts a new line. Lines are wrapped only if no size fits without that.
    """
    height, width = CARD_PIXELS
    card = Pillow.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(card)
    pen.rectangle((0, 0, width - 1, height - 1), outline="black", width=4)
    lines, font = _layout(text)
    left, top, right, bottom = _bounds(lines, font)
    corner = ((width - right - left) / 2, (height - bottom - top) / 2)
    pen.multiline_text(corner, lines, "black", font, align="center", stroke_width=1)
    return np.asarray(card)


@lru_cache(maxsize=1024)
def card_fault(text: str) -> str | None:
    """Returns why a card with this text cannot be read at 224 pixels, with the remedy, or else None."""
    lines, font = _layout(text)
    if not _PLAIN_LETTERS.issuperset(lines):
        from matplotlib.ft2font import FT2Font

        glyphs = FT2Font(_dejavu_path()).get_charmap()
        for letter in lines.replace("\n", ""):
            if ord(letter) not in glyphs:
                return f"its font, DejaVu Sans, has no {letter!r}. Use other letters."
            if unicodedata.bidirectional(letter) in ("R", "AL"):
                return f"{letter!r} is written from right to left, which cards cannot do. Use other letters."
    if font.size >= _MIN_READABLE_SIZE:
        return None
    wrapped, font = _largest(lines, wrap=True)
    remedy = f"Break it into lines, as in {wrapped!r}" if font.size >= _MIN_READABLE_SIZE else "Shorten it"
    return f"its letters are too small at a resolution of 224. {remedy}."


def _layout(text: str) -> tuple[str, _Font]:
    """Returns the lines that a card shows, and their font."""
    capitals = text.upper()
    if _PLAIN_LETTERS.issuperset(capitals) and _fits(*(unwrapped := _largest(capitals, wrap=False))):
        return unwrapped
    return _largest(unicodedata.normalize("NFC", capitals), wrap=True)


def _largest(text: str, wrap: bool) -> tuple[str, _Font]:
    """Returns the lines and the font at the largest size that fits, or else at the smallest."""
    for size in _SIZES:
        if _PLAIN_LETTERS.issuperset(text):
            font = cast(_Font, ImageFont.load_default(size))
        else:
            font = ImageFont.truetype(_dejavu_path(), size, layout_engine=ImageFont.Layout.BASIC)
        lines = _wrapped(text, font) if wrap else text
        if _fits(lines, font):
            break
    return lines, font


def _wrapped(text: str, font: _Font) -> str:
    lines = []
    for paragraph in text.split("\n"):
        line = ""
        for word in paragraph.split():
            if line and font.getlength(f"{line} {word}") + 2 > _TEXT_WIDTH:
                lines.append(line)
                line = ""
            line = f"{line} {word}".lstrip()
        lines.append(line)
    return "\n".join(lines)


def _fits(lines: str, font: _Font) -> bool:
    left, top, right, bottom = _bounds(lines, font)
    return right - left <= _TEXT_WIDTH and bottom - top <= _TEXT_HEIGHT


def _bounds(lines: str, font: _Font) -> tuple[float, float, float, float]:
    pen = ImageDraw.Draw(Pillow.new("RGB", (1, 1)))
    return pen.multiline_textbbox((0, 0), lines, font, align="center", stroke_width=1)


def _dejavu_path() -> str:
    import matplotlib  # It is slow to import, and few cards need it.

    return str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
