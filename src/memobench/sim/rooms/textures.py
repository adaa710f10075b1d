"""Computes the texture of a table top, a wall or a floor. No image file is read.

A pattern gives each texel a share of the accent colour, mostly from 0 to 1. Its lengths are in metres, and
its grain runs along u, which is the texture's horizontal axis.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image as Pillow

from memobench.core.room import Pattern, RoomSurface
from memobench.core.scene import Image

Field = Any
"""A float32 array that broadcasts to the texture's shape. NumPy's own types do not survive arithmetic."""

SHARES = (-0.6, 1.4)
"""The least and the greatest share of the accent. Below 0, a texel is lighter than the main colour."""


class _Canvas:
    """The coordinates of a texture's texels, and random fields over them."""

    def __init__(self, seed: int, width: float, height: float, texel: float) -> None:
        self.rng, self.texel = np.random.default_rng(seed), texel
        self.u = texel * np.arange(round(width / texel), dtype=np.float32)[None]
        self.v = texel * np.arange(round(height / texel), dtype=np.float32)[:, None]
        self._values = self.rng.uniform(-1, 1, 4096).astype(np.float32)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def noise(self, along: float, across: float | None = None) -> Field:
        """Returns smooth noise from about -1 to 1, whose blobs have these lengths along u and v."""
        size = self.u.size, self.v.size
        cells = [
            int(n * self.texel / blob) + 2 for n, blob in zip(size, (along, across or along), strict=True)
        ]
        coarse = Pillow.fromarray(2 * self.rng.random(cells[::-1], np.float32) - 1)
        return np.asarray(coarse.resize(size, Pillow.Resampling.BILINEAR))

    def per_cell(self, column: Field, row: Field) -> Field:
        """Returns a value from -1 to 1 that is the same wherever the whole parts of both arguments are."""
        return self._values[(np.floor(column).astype(np.int32) + 67 * np.floor(row).astype(np.int32)) & 4095]

    def lines(self, coordinate: Field, period: float, width: float) -> Field:
        """Returns 1 on lines that lie `period` apart and 0 between them, with soft edges."""
        turns = coordinate / period
        distance = np.abs(turns - np.rint(turns)) * period
        return np.asarray(np.clip((width / 2 - distance) / self.texel + 0.5, 0, 1))

    def blocks(
        self, length: float, height: float, stagger: Field | float, joint: float
    ) -> tuple[Field, Field]:
        """Returns each block's random value and the joints, for rows that are shifted by `stagger` blocks."""
        u = self.u + np.float32(length) * stagger
        joints = np.maximum(self.lines(u, length, joint), self.lines(self.v, height, joint))
        return self.per_cell(u / length, self.v / height), joints

    def every_other(self, coordinate: Field, period: float) -> Field:
        """Returns 0 and 1 in turn, in bands that are `period` wide."""
        return np.floor(coordinate / period) % 2


def _boards(c: _Canvas, length: float, width: float, tone: float, joint: float) -> Field:
    value, joints = c.blocks(length, width, c.per_cell(0 * c.v, c.v / width), joint)
    return 0.4 + tone * value + 0.35 * c.noise(0.25, 0.005) + 0.25 * c.noise(0.4, 0.03) + 0.9 * joints


def _marble(c: _Canvas) -> Field:
    swirl = (
        0.6 * c.noise(0.3) + 0.15 * c.noise(0.08) + 0.05 * c.noise(0.02) + 5 * (c.u + c.between(-1, 1) * c.v)
    )
    veins = np.clip(1 - 9 * np.abs(swirl - np.rint(swirl)), 0, 1)
    return np.asarray(0.4 + 0.35 * c.noise(0.12) + 0.15 * c.noise(0.02) - (0.5 + 0.4 * c.noise(0.15)) * veins)


def _tiles(c: _Canvas, length: float, height: float, stagger: float) -> Field:
    value, joints = c.blocks(length, height, stagger * c.every_other(c.v, height), 0.006)
    return 0.1 + 0.14 * value + joints


def _bricks(c: _Canvas) -> Field:
    value, joints = c.blocks(0.16, 0.052, 0.5 * c.every_other(c.v, 0.052), 0.009)
    return (0.55 + 0.45 * value + 0.2 * c.noise(0.015)) * (1 - joints) - 0.6 * joints


def _diamond_tiles(c: _Canvas) -> Field:
    a, b, side = c.u + c.v, c.u - c.v, c.between(0.1, 0.15)
    joints = np.maximum(c.lines(a, side, 0.009), c.lines(b, side, 0.009))
    return 0.45 + 0.25 * c.per_cell(a / side, b / side) - joints


def _mosaic(c: _Canvas) -> Field:
    side = c.between(0.028, 0.04)
    value, joints = c.blocks(side, side, 0.0, 0.004)
    return 0.4 + 0.7 * value - 0.5 * joints


def _herringbone(c: _Canvas) -> Field:
    length, width = c.between(0.1, 0.15), 0.06
    turns = c.u / (2 * length)
    slanted = c.v + 2 * length * np.abs(turns - np.rint(turns))
    joints = np.maximum(c.lines(slanted, width, 0.003), c.lines(c.u, length, 0.002))
    return 0.35 + 0.45 * c.per_cell(c.u / length, slanted / width) + 0.2 * c.noise(0.008) + 0.7 * joints


def _terrazzo(c: _Canvas) -> Field:
    chips = c.noise(c.between(0.008, 0.012))
    return 0.35 + np.clip(10 * (chips - 0.45), 0, 1) - 0.9 * np.clip(-10 * (chips + 0.45), 0, 1)


def _checks(c: _Canvas, side: float) -> Field:
    return c.every_other(c.u, side) + c.every_other(c.v, side)


_PATTERNS: dict[Pattern, Callable[[_Canvas], Field]] = {
    "planks": lambda c: _boards(c, 2.4, c.between(0.09, 0.17), 0.3, 0.003),
    "butcher block": lambda c: _boards(c, c.between(0.25, 0.45), c.between(0.03, 0.045), 0.45, 0.0),
    "marble": _marble,
    "granite": lambda c: 0.45 + 0.9 * c.noise(0.005) + 0.3 * c.noise(0.02) + 0.15 * c.noise(0.2),
    "linen": lambda c: 0.45 + 0.45 * c.noise(0.07, 0.003) + 0.45 * c.noise(0.003, 0.07) + 0.2 * c.noise(0.3),
    "concrete": lambda c: 0.45 + 0.4 * c.noise(0.2) + 0.25 * c.noise(0.04) + 0.25 * c.noise(0.006),
    "subway tiles": lambda c: _tiles(c, 0.13, c.between(0.05, 0.065), 0.5),
    "square tiles": lambda c: _tiles(c, side := c.between(0.075, 0.12), side, 0.0),
    "panelling": lambda c: 0.1 + c.lines(c.u, c.between(0.06, 0.1), 0.007) + 0.1 * c.noise(0.02, 0.4),
    "plaster": lambda c: 0.15 + 0.15 * c.noise(0.15) + 0.08 * c.noise(0.02),
    "terrazzo": _terrazzo,
    "gingham": lambda c: 0.65 * _checks(c, c.between(0.02, 0.04)) - 0.25 + 0.15 * c.noise(0.004),
    "herringbone": _herringbone,
    "cork": lambda c: 1.3 * np.abs(c.noise(0.012, 0.006)) + 0.2 * c.noise(0.06),
    "stripes": lambda c: c.every_other(c.u, c.between(0.025, 0.06)) - 0.1 + 0.12 * c.noise(0.004, 0.05),
    "bricks": _bricks,
    "diamond tiles": _diamond_tiles,
    "mosaic": _mosaic,
    "chequer": lambda c: 1.8 * (_checks(c, 0.25) % 2) - 0.5,
}


@lru_cache(maxsize=8)
def surface_texture(surface: RoomSurface, width: float, height: float, texel: float) -> Image:
    """Returns an RGB image of a surface of this width and height, with texels of this side, all in metres."""
    shares = _PATTERNS[surface.pattern](_Canvas(surface.seed, width, height, texel))
    low, high = SHARES
    levels = np.clip((shares - low) * (255 / (high - low)), 0, 255).astype(np.uint8)
    ramp = surface.colour + np.linspace(low, high, 256)[:, None] * np.subtract(surface.accent, surface.colour)
    return np.asarray(np.clip(255 * ramp + 0.5, 0, 255).astype(np.uint8).take(levels, axis=0))
