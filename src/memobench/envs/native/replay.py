"""Renders the frames of a stored episode of memobench's own simulator."""

import numpy as np

from memobench.core.scene import Camera, Image
from memobench.core.trace import Trace
from memobench.sim.cameras import render


def render_step(trace: Trace, step: int, camera: Camera, resolution: int) -> Image:
    """Returns the image that a policy was, or would have been, sent before `step`.

    It is uint8 RGB of shape (resolution, resolution, 3).
    """
    return render(trace.timeline.scene, trace.poses[step].astype(np.float64), camera, resolution, step)
