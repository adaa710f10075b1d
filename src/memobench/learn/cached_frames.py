"""Renders the frames of demonstrations in worker processes, and keeps them in the user's cache folder."""

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from memobench.cache import cache_path, read_cached_arrays, write_cached_arrays
from memobench.core.policy import Camera, Frame
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.suite import package_versions
from memobench.core.trace import render_changed_steps
from memobench.datasets.collection import Collection, load_trajectory
from memobench.datasets.demonstration import ChoicePoint, Trajectory
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.learn.frame_batch import FrameBatch, batch_frames
from memobench.learn.stored_frames import BLOCK_FRAMES, FramesOnDisk
from memobench.learn.train_config import EncoderConfig, InputConfig
from memobench.process_pool import map_in_processes, usable_cores
from memobench.sim.gl import renderer
from memobench.spill import SpilledBytes

if TYPE_CHECKING:  # The workers that draw frames do not import torch.
    from memobench.learn.frame_features import FeatureStore

FrameSet = Literal["choices", "motions", "wrist"]
"""Which frames to render. `choices` and `motions` are the history followed by the frame of each decision, for
the choice head and for an arm head. `wrist` is the wrist camera's frame of each decision of an arm head."""

CACHE_VERSION = 1
"""Raise this with any change to how frames are rendered or stored, so that cached ones are made again."""
ARM_DECISION_EVERY = 2
"""The number of steps between the decisions that an arm head is trained on."""
LONG_STEPS = 3000
_PIECE_FRAMES = 8 * BLOCK_FRAMES
_MIN_DEMOS_PER_PROCESS = 16
_FIELDS = {field.name for field in dataclasses.fields(FrameBatch)} - {"features"}


def cache_folder() -> Path:
    return cache_path(f"frames-{CACHE_VERSION}")


def decision_points(demo: Trajectory, moves_arm: bool) -> Sequence[ChoicePoint]:
    """Returns the stored choices, or for an arm head every n-th step of each act, without options."""
    steps = (step for start, stop in demo.trace.acts for step in range(start, stop, ARM_DECISION_EVERY))
    return [ChoicePoint(step, (), ()) for step in steps] if moves_arm else demo.labels.choice_points


def is_long(record: EpisodeRecord) -> bool:
    """Returns whether a demonstration is read piece by piece, and never held in memory."""
    many_questions = record.continuing and len(record.checkpoints) > 1
    return many_questions or record.steps + record.watch_steps > LONG_STEPS


class _FrameRange(NamedTuple):
    """Frames that are rendered and cached together."""

    path: Path
    folder: Path
    digest: str
    """It covers the demonstration and all that decides its frames."""
    start: int | None
    """The first of `_PIECE_FRAMES` frames of a long demonstration, or None for all of a short one."""

    @property
    def file(self) -> Path:
        return self.folder / f"{self.digest}{'' if self.start is None else f'-{self.start}'}.npz"


def load_frames(
    collection: Collection,
    inputs: InputConfig,
    which: FrameSet,
    workers: int | None,
    features: "FeatureStore | None" = None,
) -> Iterator[FrameBatch | FramesOnDisk]:
    """Yields the frames of each demonstration in order, rendering those that the cache lacks.

    With `features`, the images are replaced by that store's features, which are cached too. Encoders of one
    size share the images.
    """
    encoder = features.encoder.config if features else None
    drawn = (inputs.every, encoder.size) if encoder else inputs
    salt = repr((drawn, package_versions(), renderer())).encode() + (
        b"" if which == "choices" else which.encode()
    )

    def pieces_of(record: EpisodeRecord) -> list[_FrameRange]:
        path = collection.path(record)
        digest = hashlib.sha256(salt + path.read_bytes()).hexdigest()
        if not is_long(record):
            return [_FrameRange(path, cache_folder(), digest, None)]
        count = len(_steps(collection.trajectory(record), inputs, which))
        return [_FrameRange(path, cache_folder(), digest, start) for start in range(0, count, _PIECE_FRAMES)]

    demos, store = list(map(pieces_of, collection.demonstrations)), SpilledBytes()
    missing = {piece: None for pieces in demos for piece in pieces if not os.access(piece.file, os.R_OK)}
    workers = min(workers or usable_cores(), len(missing) // _MIN_DEMOS_PER_PROCESS)
    # The workers draw faster than an encoder takes their frames, so those wait on disk and not in memory.
    render = partial(_render_ahead if encoder and workers > 1 else _render, inputs, encoder, which)
    rendered = map_in_processes(render, list(missing), workers, chunksize=4)

    def images_of(piece: _FrameRange) -> FrameBatch:
        if piece in missing and (frames := next(rendered)) is not None:
            return frames
        if (arrays := read_cached_arrays(piece.file)) and arrays.keys() == _FIELDS:
            return FrameBatch(**arrays, features=None)
        return _render(inputs, encoder, which, piece)

    def load(piece: _FrameRange) -> FrameBatch:
        if not features:
            return images_of(piece)
        folder = piece.folder / f"features-{features.encoder.cache_key}"
        return features.add(images_of(piece), folder / piece.file.name)

    for pieces in demos:
        yield load(pieces[0]) if pieces[0].start is None else FramesOnDisk.of(map(load, pieces), store)


def _steps(demo: Trajectory, inputs: InputConfig, which: FrameSet) -> list[int]:
    decisions = [point.step for point in decision_points(demo, moves_arm=which != "choices")]
    return decisions if which == "wrist" else [*range(0, decisions[-1] + 1, inputs.every), *decisions]


@lru_cache(1)
def _trajectory(path: Path, digest: str) -> Trajectory:
    """Reads a long demonstration once for its consecutive pieces. `digest` tells a changed file apart."""
    return load_trajectory(path, "delta")


def _render_ahead(
    inputs: InputConfig, encoder: EncoderConfig | None, which: FrameSet, piece: _FrameRange
) -> FrameBatch | None:
    """Returns the frames only if they could not be cached."""
    frames = _render(inputs, encoder, which, piece)
    return None if os.access(piece.file, os.R_OK) else frames


def _render(
    inputs: InputConfig, encoder: EncoderConfig | None, which: FrameSet, piece: _FrameRange
) -> FrameBatch:
    """Renders some frames, and caches them."""
    demo = _trajectory(piece.path, piece.digest)
    camera: Camera = "wrist" if which == "wrist" else "agentview"
    settings = Settings(observe=inputs.observe, resolution=encoder.drawn_at if encoder else inputs.resolution)
    observer = Observer(demo.trace.timeline.scene, settings, ActuatorNoise((), ""))

    def render(step: int) -> Frame:
        return observer.frame(StepState(step, demo.trace.poses[step].astype(float), "", False), [camera])

    steps = _steps(demo, inputs, which)
    if piece.start is not None:
        steps = steps[piece.start : piece.start + _PIECE_FRAMES]
    rendered = dict(render_changed_steps(demo.trace, sorted(set(steps)), render))
    frames = [dataclasses.replace(rendered[step], state=demo.state[step]) for step in steps]
    batch = batch_frames(frames, inputs, camera, encoder)
    write_cached_arrays(piece.file, batch.arrays)
    return batch
