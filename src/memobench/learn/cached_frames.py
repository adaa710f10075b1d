"""The frames of demonstrations. They are drawn once, by worker processes, and kept in the user's cache."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from memobench.cache import cache_path, read_cached_arrays, write_cached_arrays
from memobench.core.policy import Camera, Frame
from memobench.core.settings import Settings
from memobench.core.suite import package_versions
from memobench.datasets.collection import load_trajectory
from memobench.datasets.demonstration import Trajectory
from memobench.envs.native import observations
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.learn.frame_batch import FrameBatch, batch_frames
from memobench.learn.train_config import InputConfig
from memobench.process_pool import map_in_processes, usable_cores

Reel = Literal["choices", "motions", "wrist"]
"""Which frames: the history's and the decisions', the history's and the motions', or the wrist's."""

CACHE_VERSION = 1
"""Raise this with any change to how frames are drawn or stored, so that cached ones are made again."""
MOTION_EVERY = 2
_WORTH_A_PROCESS = 16
_FIELDS = {field.name for field in dataclasses.fields(FrameBatch)}


def cache_folder() -> Path:
    return cache_path(f"frames-{CACHE_VERSION}")


def motion_steps(take: Trajectory) -> list[int]:
    """The first step of each act, and every n-th after it."""
    return [step for start, stop in take.trace.acts for step in range(start, stop, MOTION_EVERY)]


def reels(
    paths: Sequence[Path], senses: InputConfig, reel: Reel, workers: int | None
) -> Iterator[FrameBatch]:
    """One for each demonstration, in order."""
    salt = repr((senses, package_versions())).encode() + (b"" if reel == "choices" else reel.encode())
    cached = [
        cache_folder() / f"{hashlib.sha256(salt + path.read_bytes()).hexdigest()}.npz" for path in paths
    ]
    missing = {path: None for path, file in zip(paths, cached, strict=True) if not file.exists()}
    draw = partial(_draw, senses, reel)
    workers = min(workers or usable_cores(), len(missing) // _WORTH_A_PROCESS)
    drawn = map_in_processes(draw, list(missing), workers, together=4)
    for path, file in zip(paths, cached, strict=True):
        if path not in missing and (arrays := read_cached_arrays(file)) and arrays.keys() == _FIELDS:
            yield FrameBatch(**arrays)
            continue
        frames = next(drawn) if path in missing else draw(path)
        write_cached_arrays(file, vars(frames))
        yield frames


def _draw(senses: InputConfig, reel: Reel, path: Path) -> FrameBatch:
    take = load_trajectory(path, "delta")
    scene, poses = take.trace.timeline.scene, take.trace.poses
    steps = [asked.step for asked in take.notes.asked] if reel == "choices" else motion_steps(take)
    camera: Camera = "wrist" if reel == "wrist" else "agentview"
    history = range(0 if reel == "wrist" else steps[-1] + 1)[:: senses.every]
    eyes = observations.Observer(
        scene, Settings(observe=senses.observe, resolution=senses.resolution), ActuatorNoise((), "")
    )
    drawn, frames = dict[tuple[bytes, int], Frame](), []
    for step in (*history, *steps):
        key = poses[step].tobytes(), step if scene.optics.flickers else 0
        if key not in drawn:
            drawn[key] = eyes.frame(
                observations.StepState(step, poses[step].astype(float), "", False), [camera]
            )
        frames.append(dataclasses.replace(drawn[key], state=take.state[step]))
    return batch_frames(frames, senses, camera)
