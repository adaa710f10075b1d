"""The number of the present visit, and whether the cameras are off, as a channel of the pose vector.

An image then still depends on the pose alone. The channel belongs to a body that has no shapes, and that only
the scenes of continuing tasks hold.
"""

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, Array, Body, Scene

VISIT = Body("visit marker", "visit marker", ())


def visit_values(number: int, cameras_off: bool = False) -> dict[str, Array]:
    """Returns the marker's channel. Its x is the visit's number, and its z is 1 while the cameras are off."""
    return {VISIT.name: np.array([number, 2 * OFF_SCENE_Y, cameras_off, 1, 0, 0, 0], np.float64)}


def visit_number(scene: Scene, pose: Array) -> int:
    """Returns the number of the visit that a pose vector belongs to, from 0."""
    channel = scene.layout.channels.get(VISIT.name)
    return int(pose[channel.start]) if channel else 0


def cameras_are_off(scene: Scene, pose: Array) -> bool:
    channel = scene.layout.channels.get(VISIT.name)
    return bool(channel and pose[channel.start + 2])
