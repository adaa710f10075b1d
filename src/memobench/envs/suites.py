"""Picks the simulator for a run or a stored trace. No other module needs to know which ones exist."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from memobench.core.scene import Camera, Image
from memobench.core.suite import GoalProtocol
from memobench.core.trace import Trace
from memobench.envs.libero.replay import open_libero_replay
from memobench.envs.libero.suite import LiberoSuite
from memobench.envs.native.replay import render_step
from memobench.envs.native.suite import NativeSuite
from memobench.errors import UsageError, option, refuse_empty

AnySuite = NativeSuite | LiberoSuite
"""The implementations of `Suite`, as a union that msgspec can decode."""


def open_suite(
    tasks: str | None,
    libero_tasks: str | Path | None = None,
    memory_level: int | None = None,
    max_steps: int | None = None,
) -> AnySuite:
    """Returns the suite that these arguments of `evaluate` ask for."""
    given = {k: v for k, v in (("memory_level", memory_level), ("max_steps", max_steps)) if v is not None}
    if libero_tasks is not None:
        refuse_empty("libero_tasks", libero_tasks)
        return LiberoSuite.read(libero_tasks, tasks, GoalProtocol(**given))
    if given:
        raise UsageError(
            f"{option(next(iter(given)))} applies only to tasks on {GoalProtocol.simulator}. "
            f"Add {option('libero_tasks', 'DIR')}, or leave it out."
        )
    return NativeSuite.select(tasks)


def open_replay(trace: Trace, resolution: int) -> AbstractContextManager[Callable[[int, Camera], Image]]:
    """Returns a context that gives a function from a step and a camera to that image of a stored episode."""
    if trace.timeline.bddl_scene:
        return open_libero_replay(trace, resolution)
    return nullcontext(lambda step, camera: render_step(trace, step, camera, resolution))
