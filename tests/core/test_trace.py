import dataclasses
from pathlib import Path

import msgspec
import numpy as np
import pytest

from memobench import load_runs
from memobench.core.scene import CameraPerturbation
from memobench.core.trace import render_changed_steps


@pytest.mark.parametrize(("noise", "expected"), [(0.0, [0, 0, 2, 3, 3, 3]), (2.0, [0, 1, 2, 3, 4, 4])])
def test_a_step_is_rendered_only_if_its_image_can_differ_from_the_last(noise, expected):
    (run,) = load_runs([Path(__file__).parents[1] / "samples" / "run-v1"])
    trace = run.trace(run.records[0].task, run.records[0].index)
    scene = msgspec.structs.replace(trace.timeline.scene, optics=CameraPerturbation(noise=noise))
    timeline = msgspec.structs.replace(trace.timeline, scene=scene)
    trace = dataclasses.replace(trace, timeline=timeline, poses=np.float32([[0], [0], [1], [0], [0]]))
    steps = [0, 1, 2, 3, 4, 4]
    assert list(render_changed_steps(trace, steps, int)) == list(zip(steps, expected, strict=True))
