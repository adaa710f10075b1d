"""Demonstrations as a policy would have seen them. Frames are drawn once, and kept in the user's cache."""

import dataclasses
import hashlib
import io
import multiprocessing
import os
import signal
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from memobench.data.collection import Collection, load_take
from memobench.data.demonstration import OPTION_RESOLUTION, Take
from memobench.errors import InfrastructureError
from memobench.learn.glimpses import Glimpses, glimpses_of
from memobench.learn.recipe import Senses
from memobench.rollout import senses as rollout
from memobench.rollout.perturb import Wear
from memobench.rollout.policy import Camera, Frame
from memobench.rollout.record import CheckpointRecord, EpisodeRecord
from memobench.rollout.settings import Settings
from memobench.runs.player import ONE_THREAD, package_versions
from memobench.runs.processes import usable_cores

FRAMES_RECIPE = 1
"""Raise this with any change to how frames are drawn or stored, so that cached ones are made again."""
_WORTH_A_PROCESS = 16
_CAMERAS: tuple[Camera, ...] = ("agentview",)


@dataclass(frozen=True)
class Decision:
    step: int
    instruction: str
    words: tuple[str, ...]
    places: NDArray[np.float32]
    """(options, 2): each option's pixel, down and across from 0 to 1."""
    right: tuple[int, ...]
    checkpoint: CheckpointRecord


@dataclass(frozen=True)
class Example:
    record: EpisodeRecord
    history: Glimpses
    """Every n-th frame, up to the last decision."""
    cues: NDArray[np.bool_]
    """A label: whether each frame of `history` shows a cue."""
    decisions: tuple[Decision, ...]
    moments: Glimpses
    """The frame of each decision."""


def load_examples(
    collection: Collection, senses: Senses, workers: int | None = None,
    advance: Callable[[], None] = lambda: None,
) -> list[Example]:  # fmt: skip
    """One for each demonstration. `advance` is called after each."""
    paths = [collection.path(record) for record in collection.demonstrations]
    salt = repr((senses, package_versions())).encode()
    examples, missing = dict[Path, Example](), dict[Path, Path]()
    for path in paths:
        take = load_take(path, "delta")
        cached = cache_folder() / f"{hashlib.sha256(salt + path.read_bytes()).hexdigest()}.npz"
        if (frames := _read(cached)) is None:
            missing[path] = cached
        else:
            examples[path] = _example(take, frames, senses)
            advance()
    for path, frames in zip(missing, _draw_all(list(missing), senses, workers), strict=True):
        _write(missing[path], frames)
        examples[path] = _example(load_take(path, "delta"), frames, senses)
        advance()
    return [examples[path] for path in paths]


def cache_folder() -> Path:
    return platformdirs.user_cache_path("memobench") / f"frames-{FRAMES_RECIPE}"


def _steps(take: Take, senses: Senses) -> list[int]:
    """Those of the history, then those of the decisions."""
    asked = [asked.step for asked in take.notes.asked]
    return [*range(0, asked[-1] + 1, senses.every), *asked]


def _example(take: Take, frames: Glimpses, senses: Senses) -> Example:
    timeline, notes = take.trace.timeline, take.notes
    decisions = tuple(
        Decision(
            asked.step,
            next(span.text for span in timeline.instructions if span.start <= asked.step < span.stop),
            tuple(option.words for option in asked.options),
            (np.array([option.pixel for option in asked.options], np.float32) + 0.5) / OPTION_RESOLUTION,
            asked.right,
            checkpoint,
        )
        for asked, checkpoint in zip(notes.asked, notes.record.checkpoints, strict=True)
    )
    count = len(frames) - len(decisions)
    cues = np.zeros(take.trace.steps, bool)
    for cue in timeline.cues:
        cues[cue.start : cue.stop] = True
    return Example(notes.record, frames[:count], cues[:: senses.every][:count], decisions, frames[count:])


def _draw_all(paths: Sequence[Path], senses: Senses, workers: int | None) -> Iterator[Glimpses]:
    workers = min(workers or usable_cores(), len(paths) // _WORTH_A_PROCESS)
    if workers <= 1:
        yield from map(partial(_draw, senses), paths)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _settle_in)
    try:
        yield from pool.map(partial(_draw, senses), paths, chunksize=4)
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


def _draw(senses: Senses, path: Path) -> Glimpses:
    take = load_take(path, "delta")
    scene, poses = take.trace.timeline.scene, take.trace.poses
    settings = Settings(observe=senses.observe, resolution=senses.resolution)
    eyes, flickers = (
        rollout.Senses(scene, settings, Wear((), "")),
        scene.optics.noise or scene.optics.occlusion,
    )
    drawn, frames = dict[tuple[bytes, int], Frame](), []
    for step in _steps(take, senses):
        key = poses[step].tobytes(), step if flickers else 0
        if key not in drawn:
            drawn[key] = eyes.frame(rollout.Moment(step, poses[step].astype(float), "", False), _CAMERAS)
        frames.append(dataclasses.replace(drawn[key], state=take.state[step]))
    return glimpses_of(frames, senses)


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
