"""Draws a stored LIBERO episode again."""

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
def drawing(trace: Trace, resolution: int) -> Iterator[Callable[[int, Camera], Image]]:
    """Gives a function that draws a step. While the prompt video played, that is the scene at rest."""
    stored = trace.timeline.bddl_scene
    assert stored is not None
    # LIBERO runs parts of this text as code, and the trace may be anybody's.
    scene = parse_problem(stored.bddl, "The trace's scene").scene
    with ExitStack() as stack:
        try:
            world = stack.enter_context(closing(LiberoWorld(scene, stored.seed)))
            world.reset()
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"LIBERO cannot build the trace's scene ({error!r:.200}). {_REMEDY}") from error
        pictures = stack.enter_context(closing(LiberoRenderer(world.model, resolution)))
        if pictures.width != trace.poses.shape[1]:
            raise UsageError(f"The trace does not fit the scene that this LIBERO builds. {_REMEDY}")
        yield lambda step, camera: pictures.draw(trace.poses[step].astype(np.float64), camera)
