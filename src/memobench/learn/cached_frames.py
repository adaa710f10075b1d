"""Renders the frames of demonstrations in worker processes, and keeps them in the user's cache folder."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from memobench.cache import cache_path, read_cached_arrays, write_cached_arrays
from memobench.core.policy import Camera, Frame
from memobench.core.settings import Settings
from memobench.core.suite import package_versions
from memobench.core.trace import render_changed_steps
from memobench.datasets.collection import load_trajectory
from memobench.datasets.demonstration import ChoicePoint, Trajectory
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.learn.frame_batch import FrameBatch, batch_frames
from memobench.learn.train_config import InputConfig
from memobench.process_pool import map_in_processes, usable_cores
from memobench.sim.gl import renderer

FrameSet = Literal["choices", "motions", "wrist"]
"""Which frames to render. `choices` and `motions` are the history followed by the frame of each decision, for
the choice head and for an arm head. `wrist` is the wrist camera's frame of each decision of an arm head."""

CACHE_VERSION = 1
"""Raise this with any change to how frames are rendered or stored, so that cached ones are made again."""
ARM_DECISION_EVERY = 2
"""The number of steps between the decisions that an arm head is trained on."""
_MIN_DEMOS_PER_PROCESS = 16
_FIELDS = {field.name for field in dataclasses.fields(FrameBatch)}


def cache_folder() -> Path:
    return cache_path(f"frames-{CACHE_VERSION}")


def decision_points(demo: Trajectory, moves_arm: bool) -> Sequence[ChoicePoint]:
    """Returns the stored choices, or for an arm head every n-th step of each act, without options."""
    steps = (step for start, stop in demo.trace.acts for step in range(start, stop, ARM_DECISION_EVERY))
    return [ChoicePoint(step, (), ()) for step in steps] if moves_arm else demo.labels.choice_points


def load_frames(
    paths: Sequence[Path], inputs: InputConfig, which: FrameSet, workers: int | None
) -> Iterator[FrameBatch]:
    """Yields the frames of each demonstration in order, rendering those that the cache lacks."""
    salt = repr((inputs, package_versions(), renderer())).encode() + (
        b"" if which == "choices" else which.encode()
    )
    files = [cache_folder() / f"{hashlib.sha256(salt + path.read_bytes()).hexdigest()}.npz" for path in paths]
    missing = {path: None for path, file in zip(paths, files, strict=True) if not os.access(file, os.R_OK)}
    render = partial(_render, inputs, which)
    workers = min(workers or usable_cores(), len(missing) // _MIN_DEMOS_PER_PROCESS)
    rendered = map_in_processes(render, list(missing), workers, chunksize=4)
    for path, file in zip(paths, files, strict=True):
        if path not in missing and (arrays := read_cached_arrays(file)) and arrays.keys() == _FIELDS:
            yield FrameBatch(**arrays)
            continue
        frames = next(rendered) if path in missing else render(path)
        write_cached_arrays(file, vars(frames))
        yield frames


def _render(inputs: InputConfig, which: FrameSet, path: Path) -> FrameBatch:
    demo = load_trajectory(path, "delta")
    camera: Camera = "wrist" if which == "wrist" else "agentview"
    settings = Settings(observe=inputs.observe, resolution=inputs.resolution)
    observer = Observer(demo.trace.timeline.scene, settings, ActuatorNoise((), ""))

    def render(step: int) -> Frame:
        return observer.frame(StepState(step, demo.trace.poses[step].astype(float), "", False), [camera])

    decisions = [point.step for point in decision_points(demo, moves_arm=which != "choices")]
    steps = decisions if which == "wrist" else [*range(0, decisions[-1] + 1, inputs.every), *decisions]
    rendered = dict(render_changed_steps(demo.trace, sorted(set(steps)), render))
    frames = [dataclasses.replace(rendered[step], state=demo.state[step]) for step in steps]
    return batch_frames(frames, inputs, camera)
