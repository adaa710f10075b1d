"""Renders the frames of a stored LIBERO episode."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

import numpy as np

from memobench.core.scene import Camera, Image
from memobench.core.trace import Trace
from memobench.envs.libero.bddl import parse_problem
from memobench.envs.libero.renderer import LiberoRenderer
from memobench.envs.libero.world import LiberoWorld
from memobench.errors import UsageError

_REMEDY = "Install the LIBERO that the run's run.json names."


@contextmanager
def open_libero_replay(trace: Trace, resolution: int) -> Iterator[Callable[[int, Camera], Image]]:
    """Yields a function that renders a step. A step of the prompt video shows the scene at rest."""
    stored = trace.timeline.bddl_scene
    assert stored is not None
    # LIBERO runs parts of this text as code, and a trace is not trusted.
    scene = parse_problem(stored.bddl, "The trace's scene").scene
    with ExitStack() as stack:
        try:
            world = stack.enter_context(closing(LiberoWorld(scene, stored.seed)))
            world.reset()
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"LIBERO cannot build the trace's scene ({error!r:.200}). {_REMEDY}") from error
        renderer = stack.enter_context(closing(LiberoRenderer(world.model, resolution)))
        if renderer.width != trace.poses.shape[1]:
            raise UsageError(f"The trace does not fit the scene that this LIBERO builds. {_REMEDY}")
        yield lambda step, camera: renderer.render(trace.poses[step].astype(np.float64), camera)
