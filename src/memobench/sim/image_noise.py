"""What spoils a picture after it is drawn: pixel noise, and something passing before the lens."""

import numpy as np

from memobench.core.scene import RATE, Camera, CameraPerturbation, Image

_OCCLUDER_SIDE = 0.3
"""The side of the patch, as a share of the picture's."""
_OCCLUDER_STEPS = RATE // 2
"""It moves on after half a second, so that it can hide a cue for a time but hardly for good."""


def occluded_region(optics: CameraPerturbation, camera: Camera, size: int, time: int) -> tuple[slice, slice]:
    """The rows and columns that the occluder covers."""
    if not optics.occlusion:
        return slice(0), slice(0)
    rng = np.random.default_rng([optics.seed, 0, camera == "wrist", time // _OCCLUDER_STEPS])
    row, column = (rng.uniform(0, 1 - _OCCLUDER_SIDE, 2) * size).astype(int)
    side = round(_OCCLUDER_SIDE * size)
    return slice(row, row + side), slice(column, column + side)


def degrade(image: Image, optics: CameraPerturbation, camera: Camera, time: int) -> Image:
    image[occluded_region(optics, camera, len(image), time)] = 60
    if optics.noise:
        rng = np.random.default_rng([optics.seed, 1, camera == "wrist", time])
        noise = optics.noise * rng.standard_normal(image.shape, np.float32)
        image = np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)
    return image
