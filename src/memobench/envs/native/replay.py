"""Draws a stored episode again."""

import numpy as np

from memobench.core.scene import Camera, Image
from memobench.core.trace import Trace
from memobench.sim.cameras import render


def render_step(trace: Trace, step: int, camera: Camera, resolution: int) -> Image:
    """What a policy was, or would have been, sent before `step`."""
    return render(trace.timeline.scene, trace.poses[step].astype(np.float64), camera, resolution, step)
