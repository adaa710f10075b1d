"""Draws a stored episode again."""

import numpy as np

from memobench.rollout.trace import Trace
from memobench.sim.cameras import picture
from memobench.sim.scene import Camera, Image


def draw(trace: Trace, step: int, camera: Camera, resolution: int) -> Image:
    """What a policy was, or would have been, sent before `step`."""
    return picture(trace.timeline.scene, trace.poses[step].astype(np.float64), camera, resolution, step)
