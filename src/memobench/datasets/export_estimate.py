"""How large an export will be and how long it will take, from writing a few stretches of it."""

import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from memobench.core.scene import CAMERAS
from memobench.datasets.collection import Collection
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats.base import Format

STRETCHES, STRETCH_FRAMES = 6, 50
EPISODES_PER_STRETCH = 4
"""A small export gets fewer stretches, so that the estimate stays a small part of it."""


@dataclass(frozen=True)
class Estimate:
    size: float
    """Bytes."""
    seconds: float
    """For one worker."""


def estimate(collection: Collection, writer: Format) -> Estimate:
    manifest, options, records = writer.manifest, writer.options, collection.demonstrations
    count = min(STRETCHES, -(-len(records) // EPISODES_PER_STRETCH))
    size = frames = 0
    seconds = 0.0
    for stretch in range(count):
        share = (stretch + 0.5) / count
        entry = manifest.episodes[int(share * len(records))]
        start = int(share * max(entry.frames - STRETCH_FRAMES, 0))
        trajectory = collection.trajectory(records[entry.number], options.actions)
        clip = ExportEpisode(trajectory, options, slice(start, start + STRETCH_FRAMES))
        next(clip.pictures(CAMERAS[0]))  # A scene is set up once for many frames, so that is not timed.
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            writer.write(clip, entry, Path(folder))
            seconds += time.perf_counter() - began
            size += sum(path.stat().st_size for path in Path(folder).iterdir())
        frames += len(clip)
    return Estimate(size * manifest.frames / frames, seconds * manifest.frames / frames)
