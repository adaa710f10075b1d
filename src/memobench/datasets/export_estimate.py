"""Estimates an export's size and duration by writing a few short samples of it."""

import tempfile
import time
from pathlib import Path

from memobench.core.scene import CAMERAS
from memobench.datasets.collection import Collection
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats.base import FormatWriter

SAMPLES, SAMPLE_FRAMES = 6, 50
EPISODES_PER_SAMPLE, FRAMES_PER_SAMPLE = 4, 4000
"""A small export gets fewer samples, so that the estimate stays a small part of the work."""


def estimate_export(collection: Collection, writer: FormatWriter) -> tuple[float, float]:
    """Returns the export's size in bytes, and its duration in seconds with one worker."""
    manifest, options, records = writer.manifest, writer.options, collection.demonstrations
    count = min(SAMPLES, max(-(-len(records) // EPISODES_PER_SAMPLE), manifest.frames // FRAMES_PER_SAMPLE))
    size = frames = 0
    seconds = 0.0
    for sample in range(count):
        share = (sample + 0.5) / count
        entry = manifest.episodes[int(share * len(records))]
        start = int(share * max(entry.frames - SAMPLE_FRAMES, 0))
        trajectory = collection.trajectory(records[entry.number], options.actions)
        episode = ExportEpisode(trajectory, options, slice(start, start + SAMPLE_FRAMES))
        next(episode.images(CAMERAS[0]))  # A scene is set up once for many frames, so that is not timed.
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            writer.write(episode, entry, Path(folder))
            seconds += time.perf_counter() - began
            size += sum(path.stat().st_size for path in Path(folder).iterdir())
        frames += len(episode)
    return size * manifest.frames / frames, seconds * manifest.frames / frames
