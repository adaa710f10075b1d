"""The frames of demonstrations. They are drawn once, by worker processes, and kept in the user's cache."""

import dataclasses
import hashlib
import io
import multiprocessing
import os
import signal
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import platformdirs

from memobench.data.collection import load_take
from memobench.data.demonstration import Take
from memobench.errors import InfrastructureError
from memobench.learn.glimpses import Glimpses, glimpses_of
from memobench.learn.recipe import Senses
from memobench.rollout import senses as rollout
from memobench.rollout.perturb import Wear
from memobench.rollout.policy import Camera, Frame
from memobench.rollout.settings import Settings
from memobench.runs.player import ONE_THREAD, package_versions
from memobench.runs.processes import usable_cores

Reel = Literal["choices", "motions", "wrist"]
"""Which frames: the history's and the decisions', the history's and the motions', or the wrist's."""

FRAMES_RECIPE = 1
"""Raise this with any change to how frames are drawn or stored, so that cached ones are made again."""
MOTION_EVERY = 2
_WORTH_A_PROCESS = 16


def cache_folder() -> Path:
    return platformdirs.user_cache_path("memobench") / f"frames-{FRAMES_RECIPE}"


def motion_steps(take: Take) -> list[int]:
    """The first step of each act, and every n-th after it."""
    edges = np.flatnonzero(np.diff(take.trace.watching, prepend=True, append=True)).reshape(-1, 2)
    return [step for start, stop in edges.tolist() for step in range(start, stop, MOTION_EVERY)]


def reels(paths: Sequence[Path], senses: Senses, reel: Reel, workers: int | None) -> Iterator[Glimpses]:
    """One for each demonstration, in order."""
    salt = repr((senses, package_versions())).encode() + (b"" if reel == "choices" else reel.encode())
    cached = [
        cache_folder() / f"{hashlib.sha256(salt + path.read_bytes()).hexdigest()}.npz" for path in paths
    ]
    missing = {path: None for path, file in zip(paths, cached, strict=True) if not file.exists()}
    drawn = _draw_all(list(missing), senses, reel, workers)
    for path, file in zip(paths, cached, strict=True):
        if path in missing or (frames := _read(file)) is None:
            frames = next(drawn) if path in missing else _draw(senses, reel, path)
            _write(file, frames)
        yield frames


def _draw_all(paths: Sequence[Path], senses: Senses, reel: Reel, workers: int | None) -> Iterator[Glimpses]:
    workers = min(workers or usable_cores(), len(paths) // _WORTH_A_PROCESS)
    if workers <= 1:
        yield from map(partial(_draw, senses, reel), paths)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _settle_in)
    try:
        yield from pool.map(partial(_draw, senses, reel), paths, chunksize=4)
    except BrokenProcessPool as error:
        raise InfrastructureError(
            "A process that was drawing frames died, perhaps for lack of memory. What was drawn is kept. "
            "Repeat the command, with fewer --workers."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _settle_in() -> None:
    os.environ.update(ONE_THREAD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _draw(senses: Senses, reel: Reel, path: Path) -> Glimpses:
    take = load_take(path, "delta")
    scene, poses = take.trace.timeline.scene, take.trace.poses
    steps = [asked.step for asked in take.notes.asked] if reel == "choices" else motion_steps(take)
    camera: Camera = "wrist" if reel == "wrist" else "agentview"
    history = range(0 if reel == "wrist" else steps[-1] + 1)[:: senses.every]
    eyes = rollout.Senses(scene, Settings(observe=senses.observe, resolution=senses.resolution), Wear((), ""))
    flickers = scene.optics.noise or scene.optics.occlusion
    drawn, frames = dict[tuple[bytes, int], Frame](), []
    for step in (*history, *steps):
        key = poses[step].tobytes(), step if flickers else 0
        if key not in drawn:
            drawn[key] = eyes.frame(rollout.Moment(step, poses[step].astype(float), "", False), [camera])
        frames.append(dataclasses.replace(drawn[key], state=take.state[step]))
    return glimpses_of(frames, senses, camera)


def _read(path: Path) -> Glimpses | None:
    """None if the file is missing or damaged."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            return Glimpses(**archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        return None


def _write(path: Path, frames: Glimpses) -> None:
    buffer, draft = io.BytesIO(), path.with_suffix(f".{uuid.uuid4().hex}")
    np.savez_compressed(buffer, **vars(frames))
    with suppress(OSError):  # With a read-only home, each training draws its frames again.
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(buffer.getvalue())
        draft.replace(path)
