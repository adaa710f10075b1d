"""What LeRobot's v2.1 and v3.0 share: a Parquet table and two videos for each episode, and most metadata."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from memobench.core.policy import Image
from memobench.core.scene import CAMERAS, RATE
from memobench.datasets.export_episode import ACTION_NAMES, STATE_NAMES, ExportEpisode, frame_pieces
from memobench.datasets.formats import mp4
from memobench.datasets.formats.base import FormatWriter
from memobench.datasets.manifest import ManifestEntry

CHUNK = 1000
"""The number of files in a folder."""
TABLE = "table.parquet"
EXACT_FRAMES = 1024 * RATE
"""Past this many frames, a time in single precision is too coarse for some releases of LeRobot."""
TOLERANCE = 0.01
"""Seconds. It is far above that error, and far below the time between two frames."""
_SAMPLED_FRAMES, _SAMPLED_PIXELS = 10, 4
"""Image statistics use every 10th frame, and every 4th row and column."""

Moments = dict[str, list[Any]]


class EpisodeMetadata(msgspec.Struct):
    prompts: list[str]
    moments: dict[str, Moments]
    """The minimum, maximum, mean, standard deviation and count of each numeric feature."""
    types: dict[str, str]
    """The dtype of each column that holds one value per frame."""


class Lerobot(FormatWriter):
    videos: tuple[str, str]
    state: str
    action: str
    """`videos`, `state` and `action` are the names of those features."""

    def length_warnings(self) -> list[str]:
        warning = (
            f"An episode lasts over {EXACT_FRAMES // RATE // 60} minutes, where timestamps are too coarse "
            f"for some releases of LeRobot. Give LeRobotDataset tolerance_s={TOLERANCE}."
        )
        return [warning] if self.most_frames > EXACT_FRAMES else []

    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        frames = np.arange(len(episode), dtype=np.int64)
        vectors: dict[str, NDArray[Any]] = {self.state: episode.state, self.action: episode.actions}
        scalars: dict[str, NDArray[Any]] = {
            "timestamp": self.timestamps(frames),
            "frame_index": frames,
            "episode_index": np.full_like(frames, entry.number),
            "index": entry.start + frames,
            "task_index": np.array([self._task_indices[prompt] for prompt in episode.prompts], np.int64),
            # LeRobot treats any column that starts with `observation` or `action` as a policy feature.
            **{f"label.{name}": values for name, values in episode.labels.items()},
        }
        _write_table(vectors | scalars, folder / TABLE)
        moments = {
            name: _moments(values.reshape(len(episode), -1), len(episode))
            for name, values in (vectors | scalars).items()
            if values.dtype != object
        }
        for name, camera in zip(self.videos, CAMERAS, strict=True):
            counts = np.zeros((3, 256), np.int64)
            mp4.write_video(
                _count_colours(episode.images(camera), counts), self.options.resolution, folder / name
            )
            moments[name] = _colour_moments(counts, len(episode))
        types = {
            name: "string" if values.dtype == object else values.dtype.name
            for name, values in scalars.items()
        }
        return msgspec.json.encode(EpisodeMetadata(list(dict.fromkeys(episode.prompts)), moments, types))

    def timestamps(self, frames: NDArray[np.int64]) -> NDArray[np.float32]:
        return (frames / RATE).astype(np.float32)

    def info(self, version: str, metadata: EpisodeMetadata) -> dict[str, object]:
        """Returns the fields of `meta/info.json` that both versions have."""
        manifest, size, mode = self.manifest, self.options.resolution, self.options.actions
        video = {
            "dtype": "video",
            "shape": [size, size, 3],
            "names": ["height", "width", "channel"],
            "info": {
                "video.height": size, "video.width": size, "video.channels": 3, "video.fps": RATE,
                "video.codec": mp4.CODEC, "video.pix_fmt": mp4.PIXELS, "video.is_depth_map": False,
                "has_audio": False,
            },
        }  # fmt: skip
        features: dict[str, object] = dict.fromkeys(self.videos, video)
        for name, names in ((self.state, STATE_NAMES[mode]), (self.action, ACTION_NAMES[mode])):
            features[name] = {"dtype": "float32", "shape": [len(names)], "names": names}
        for name, dtype in metadata.types.items():
            features[name] = {"dtype": dtype, "shape": [1], "names": None}
        return {
            "codebase_version": version,
            "robot_type": "panda",
            "fps": RATE,
            "total_episodes": len(manifest.episodes),
            "total_frames": manifest.frames,
            "total_tasks": len(manifest.prompts),
            "chunks_size": CHUNK,
            "splits": {"train": f"0:{len(manifest.episodes)}"},
            "features": features,
        }

    def statistics(self, all_metadata: Iterable[EpisodeMetadata]) -> dict[str, Moments]:
        """Returns the whole set's statistics.

        Quantiles come from the manifest, since those of episodes cannot be pooled.
        """
        whole: dict[str, Moments] = {}
        for metadata in all_metadata:
            for name, moments in metadata.moments.items():
                whole[name] = _pooled([whole[name], moments]) if name in whole else moments
        for name, kind in ((self.state, "state"), (self.action, "action")):
            for quantile in ("q01", "q10", "q50", "q90", "q99"):
                whole[name][quantile] = [getattr(one, quantile) for one in self.manifest.statistics[kind]]
        return whole

    @cached_property
    def _task_indices(self) -> dict[str, int]:
        return {prompt: index for index, prompt in enumerate(self.manifest.prompts)}


def decode_metadata(data: bytes) -> EpisodeMetadata:
    return msgspec.json.decode(data, type=EpisodeMetadata)


def _write_table(columns: dict[str, NDArray[Any]], path: Path) -> None:
    """Writes a row group for each piece of the episode."""

    def column(rows: NDArray[Any]) -> Any:
        return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]) if rows.ndim > 1 else rows

    def table(rows: slice) -> pa.Table:
        return pa.table({name: column(values[rows]) for name, values in columns.items()})

    with pq.ParquetWriter(path, table(slice(1)).schema) as writer:
        for rows in frame_pieces(len(columns["index"])):
            writer.write_table(table(rows))


def _summary(count: int, **values: NDArray[Any]) -> Moments:
    return {name: value.tolist() for name, value in values.items()} | {"count": [count]}


def _moments(rows: NDArray[Any], count: int) -> Moments:
    rows = rows.astype(np.float64)
    return _summary(count, min=rows.min(0), max=rows.max(0), mean=rows.mean(0), std=rows.std(0))


def _count_colours(images: Iterable[Image], counts: NDArray[np.int64]) -> Iterator[Image]:
    """Passes the images through, and adds a sample of their pixels to the (3, 256) histogram `counts`."""
    for frame, image in enumerate(images):
        if frame % _SAMPLED_FRAMES == 0:
            pixels = image[::_SAMPLED_PIXELS, ::_SAMPLED_PIXELS].reshape(-1, 3)
            counts += [np.bincount(channel, minlength=256) for channel in pixels.T]
        yield image


def _colour_moments(counts: NDArray[np.int64], count: int) -> Moments:
    """Returns the statistics of a colour histogram, on a scale from 0 to 1, each of shape (3, 1, 1)."""
    levels, shares = np.arange(256) / 255, counts / counts.sum(1, keepdims=True)
    mean = shares @ levels
    values = {
        "min": np.where(counts, levels, 1).min(1),
        "max": np.where(counts, levels, 0).max(1),
        "mean": mean,
        "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(1)),
    }
    return _summary(count, **{name: value.reshape(3, 1, 1) for name, value in values.items()})


def _pooled(parts: Sequence[Moments]) -> Moments:
    counts = [part["count"][0] for part in parts]
    low, high, means, spreads = (
        np.array([part[name] for part in parts]) for name in ("min", "max", "mean", "std")
    )
    mean = np.average(means, 0, counts)
    std = np.sqrt(np.average(spreads**2 + (means - mean) ** 2, 0, counts))
    return _summary(sum(counts), min=low.min(0), max=high.max(0), mean=mean, std=std)
