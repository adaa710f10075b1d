"""LeRobot v3.0, with the feature names of LeRobot's LIBERO set."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from memobench.core.scene import RATE
from memobench.datasets.formats.base import OutputFile, write_json
from memobench.datasets.formats.lerobot import CHUNK, TABLE, TOLERANCE, Lerobot, Moments, decode_metadata
from memobench.datasets.formats.mp4 import join_videos
from memobench.datasets.manifest import ManifestEntry
from memobench.datasets.statistics import QUANTILES

_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _VIDEO = f"data/{_FILE}.parquet", f"videos/{{video_key}}/{_FILE}.mp4"
_OUTPUT = "outputs/memobench"
FILE_FRAMES = 20_000
"""The most frames in a file, unless one episode has more.

Some LeRobot releases compare video times in single precision, which past 1,024 s is coarser than they
tolerate.
"""

# LeRobot reads the prompts as the index of a pandas table.
_PANDAS = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": held, "metadata": None}
        for name, kind, held in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


class LerobotV3(Lerobot):
    server = f"lerobot:{_OUTPUT}"
    replan = 10
    videos = ("observation.images.image", "observation.images.image2")
    state, action = "observation.state", "action"

    def output_files(self) -> list[OutputFile]:
        output_files = []
        for place, entries in self._files():
            output_files.append(OutputFile(_DATA.format(**place), TABLE, entries))
            output_files += [
                OutputFile(_VIDEO.format(video_key=name, **place), name, entries) for name in self.videos
            ]
        return output_files

    def join(self, output: OutputFile, parts: Sequence[Path], path: Path) -> None:
        if output.part != TABLE:
            join_videos(parts, path)
            return
        with pq.ParquetWriter(path, pq.read_schema(parts[0])) as writer:
            for part in parts:
                with pq.ParquetFile(part) as file:
                    for group in range(file.num_row_groups):
                        writer.write_table(file.read_row_group(group, use_threads=False))

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        meta, manifest = root / "meta", self.manifest
        write_json(
            meta / "stats.json", self.statistics(decode_metadata(metadata(e)) for e in manifest.episodes)
        )
        tasks = pa.table({"task_index": range(len(manifest.prompts)), "task": manifest.prompts})
        pq.write_table(tasks.replace_schema_metadata({"pandas": json.dumps(_PANDAS)}), meta / "tasks.parquet")
        rows = []
        for place, entries in self._files():
            table = pq.read_table(root / _DATA.format(**place), columns=[self.state, self.action])
            for entry in entries:
                own_metadata, offset = decode_metadata(metadata(entry)), entry.start - entries[0].start
                statistics = _episode_statistics(own_metadata.moments, table.slice(offset, entry.frames))
                rows.append(self._row(entry, own_metadata.prompts, place, offset) | statistics)
        path = meta / f"episodes/{_FILE.format(chunk_index=0, file_index=0)}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), path)
        own = {
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "data_path": _DATA,
            "video_path": _VIDEO,
        }
        write_json(
            meta / "info.json", self.info("v3.0", decode_metadata(metadata(manifest.episodes[0]))) | own
        )

    def training_commands(self, folder: str) -> list[str]:
        tolerance = f" --tolerance_s={TOLERANCE}" if self.length_warnings() else ""
        return [
            "# With LeRobot 0.7. ACT has no memory and reads no instruction. For π0.5 with a memory of the",
            "# last five seconds, give --policy.type=pi05 --policy.pretrained_path=lerobot/pi05_base",
            "# --policy.use_visual_memory=true --policy.memory_stride=20",
            f"lerobot-train --dataset.repo_id=local/memobench --dataset.root={folder}{tolerance} \\",
            f"  --output_dir={_OUTPUT} --policy.push_to_hub=false --policy.type=act",
        ]

    def _files(self) -> list[tuple[dict[str, int], list[ManifestEntry]]]:
        """Groups the episodes into files. Returns each file's chunk and file index, and its episodes."""
        files: list[list[ManifestEntry]] = []
        for entry in self.manifest.episodes:
            if not files or entry.start + entry.frames - files[-1][0].start > FILE_FRAMES:
                files.append([])
            files[-1].append(entry)
        return [
            ({"chunk_index": n // CHUNK, "file_index": n % CHUNK}, entries) for n, entries in enumerate(files)
        ]

    def _row(
        self, entry: ManifestEntry, prompts: list[str], place: dict[str, int], offset: int
    ) -> dict[str, object]:
        times = {"from_timestamp": offset / RATE, "to_timestamp": (offset + entry.frames) / RATE}
        video = place | times
        return {
            "episode_index": entry.number,
            "tasks": prompts,
            "length": entry.frames,
            "dataset_from_index": entry.start,
            "dataset_to_index": entry.start + entry.frames,
            **{f"data/{key}": value for key, value in place.items()},
            **{f"meta/episodes/{key}": 0 for key in place},
            **{f"videos/{name}/{key}": value for name in self.videos for key, value in video.items()},
        }


def _episode_statistics(moments: dict[str, Moments], vectors: pa.Table) -> dict[str, object]:
    """Returns an episode's `stats/` columns, with the quantiles of each column of `vectors`.

    LeRobot rebuilds a set's statistics from these alone when it splits the set or deletes episodes.
    """
    columns: dict[str, object] = {
        f"stats/{name}/{kind}": values for name, own in moments.items() for kind, values in own.items()
    }
    for name in vectors.column_names:
        rows = vectors[name].combine_chunks().flatten().to_numpy().reshape(len(vectors), -1).astype(float)
        for quantile, values in zip(QUANTILES, np.quantile(rows, QUANTILES, axis=0), strict=True):
            columns[f"stats/{name}/q{round(100 * quantile):02}"] = values.tolist()
    return columns
