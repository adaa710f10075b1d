"""Perturbations that are applied to an image after rendering: pixel noise and a moving occluder."""

import numpy as np

from memobench.core.scene import RATE, Camera, CameraPerturbation, Image

_OCCLUDER_SIDE = 0.3
"""The side of the square occluder, as a fraction of the image's side."""
_OCCLUDER_STEPS = RATE // 2
"""The occluder moves every half second, so it can hide part of a cue but rarely all of it."""


def occluded_region(optics: CameraPerturbation, camera: Camera, size: int, time: int) -> tuple[slice, slice]:
    """Returns the rows and columns that the occluder covers at step `time`. Both are empty without one."""
    if not optics.occlusion:
        return slice(0), slice(0)
    rng = np.random.default_rng([optics.seed, 0, camera == "wrist", time // _OCCLUDER_STEPS])
    row, column = (rng.uniform(0, 1 - _OCCLUDER_SIDE, 2) * size).astype(int)
    side = round(_OCCLUDER_SIDE * size)
    return slice(row, row + side), slice(column, column + side)


def degrade(image: Image, optics: CameraPerturbation, camera: Camera, time: int) -> Image:
    """Returns `image`, (size, size, 3), which it may modify, with the occluder and noise of `time`."""
    image[occluded_region(optics, camera, len(image), time)] = 60
    if optics.noise:
        rng = np.random.default_rng([optics.seed, 1, camera == "wrist", time])
        noise = optics.noise * rng.standard_normal(image.shape, np.float32)
        image = np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)
    return image
