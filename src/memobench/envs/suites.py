"""Picks the simulator for a run or a stored trace. No other module needs to know which ones exist."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from memobench.core.scene import Camera, Image
from memobench.core.trace import Trace


def open_replay(trace: Trace, resolution: int) -> AbstractContextManager[Callable[[int, Camera], Image]]:
    """Returns a context that gives a function from a step and a camera to that image of a stored episode."""
    from memobench.envs.libero.replay import drawing
    from memobench.envs.native.replay import render_step

    if trace.timeline.bddl_scene:
        return drawing(trace, resolution)
    return nullcontext(lambda step, camera: render_step(trace, step, camera, resolution))
