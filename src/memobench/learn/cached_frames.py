"""The frames of demonstrations. They are drawn once, by worker processes, and kept in the user's cache."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from memobench.cache import cache_path, keep_arrays, kept_arrays
from memobench.core.policy import Camera, Frame
from memobench.core.settings import Settings
from memobench.datasets.collection import load_take
from memobench.datasets.demonstration import Take
from memobench.envs.native import observations
from memobench.envs.native.perturbations import Wear
from memobench.learn.frame_batch import Glimpses, glimpses_of
from memobench.learn.train_config import Senses
from memobench.process_pool import in_processes
from memobench.runner.job import package_versions
from memobench.runner.process_backend import usable_cores

Reel = Literal["choices", "motions", "wrist"]
"""Which frames: the history's and the decisions', the history's and the motions', or the wrist's."""

FRAMES_RECIPE = 1
"""Raise this with any change to how frames are drawn or stored, so that cached ones are made again."""
MOTION_EVERY = 2
_WORTH_A_PROCESS = 16
_FIELDS = {field.name for field in dataclasses.fields(Glimpses)}


def cache_folder() -> Path:
    return cache_path(f"frames-{FRAMES_RECIPE}")


def motion_steps(take: Take) -> list[int]:
    """The first step of each act, and every n-th after it."""
    return [step for start, stop in take.trace.acts for step in range(start, stop, MOTION_EVERY)]


def reels(paths: Sequence[Path], senses: Senses, reel: Reel, workers: int | None) -> Iterator[Glimpses]:
    """One for each demonstration, in order."""
    salt = repr((senses, package_versions())).encode() + (b"" if reel == "choices" else reel.encode())
    cached = [
        cache_folder() / f"{hashlib.sha256(salt + path.read_bytes()).hexdigest()}.npz" for path in paths
    ]
    missing = {path: None for path, file in zip(paths, cached, strict=True) if not file.exists()}
    draw = partial(_draw, senses, reel)
    workers = min(workers or usable_cores(), len(missing) // _WORTH_A_PROCESS)
    drawn = in_processes(draw, list(missing), workers, together=4)
    for path, file in zip(paths, cached, strict=True):
        if path not in missing and (arrays := kept_arrays(file)) and arrays.keys() == _FIELDS:
            yield Glimpses(**arrays)
            continue
        frames = next(drawn) if path in missing else draw(path)
        keep_arrays(file, vars(frames))
        yield frames


def _draw(senses: Senses, reel: Reel, path: Path) -> Glimpses:
    take = load_take(path, "delta")
    scene, poses = take.trace.timeline.scene, take.trace.poses
    steps = [asked.step for asked in take.notes.asked] if reel == "choices" else motion_steps(take)
    camera: Camera = "wrist" if reel == "wrist" else "agentview"
    history = range(0 if reel == "wrist" else steps[-1] + 1)[:: senses.every]
    eyes = observations.Senses(
        scene, Settings(observe=senses.observe, resolution=senses.resolution), Wear((), "")
    )
    drawn, frames = dict[tuple[bytes, int], Frame](), []
    for step in (*history, *steps):
        key = poses[step].tobytes(), step if scene.optics.flickers else 0
        if key not in drawn:
            drawn[key] = eyes.frame(observations.Moment(step, poses[step].astype(float), "", False), [camera])
        frames.append(dataclasses.replace(drawn[key], state=take.state[step]))
    return glimpses_of(frames, senses, camera)
