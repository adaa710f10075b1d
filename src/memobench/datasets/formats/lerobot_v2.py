"""LeRobot v2.1, with the feature names of openpi's LIBERO configuration."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from memobench.datasets.formats.base import OutputFile, write_json
from memobench.datasets.formats.lerobot import CHUNK, TABLE, EpisodeMetadata, Lerobot, decode_metadata
from memobench.datasets.manifest import ManifestEntry

_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_REPOSITORY = "physical-intelligence/libero"
"""The dataset name that `pi05_libero` loads. Two of openpi's three scripts accept no other."""


class LerobotV2(Lerobot):
    server = "openpi://localhost:8000"
    videos, state, action = ("image", "wrist_image"), "state", "actions"

    def output_files(self) -> list[OutputFile]:
        output_files = []
        for entry in self.manifest.episodes:
            place = {"episode_chunk": entry.number // CHUNK, "episode_index": entry.number}
            output_files.append(OutputFile(_DATA.format(**place), TABLE, [entry]))
            output_files += [
                OutputFile(_VIDEO.format(video_key=name, **place), name, [entry]) for name in self.videos
            ]
        return output_files

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        meta, entries = root / "meta", self.manifest.episodes

        def all_metadata() -> Iterator[tuple[ManifestEntry, EpisodeMetadata]]:
            return ((entry, decode_metadata(metadata(entry))) for entry in entries)

        write_json(meta / "stats.json", self.statistics(one for _, one in all_metadata()))
        _write_lines(
            meta / "tasks.jsonl",
            ({"task_index": index, "task": prompt} for index, prompt in enumerate(self.manifest.prompts)),
        )
        _write_lines(
            meta / "episodes.jsonl",
            (
                {"episode_index": e.number, "tasks": one.prompts, "length": e.frames}
                for e, one in all_metadata()
            ),
        )
        _write_lines(
            meta / "episodes_stats.jsonl",
            ({"episode_index": e.number, "stats": one.moments} for e, one in all_metadata()),
        )
        own = {
            "total_videos": len(entries) * len(self.videos),
            "total_chunks": entries[-1].number // CHUNK + 1,
            "data_path": _DATA,
            "video_path": _VIDEO,
        }
        write_json(meta / "info.json", self.info("v2.1", next(all_metadata())[1]) | own)

    def training_commands(self, folder: str) -> list[str]:
        lines = [
            "# In a checkout of openpi. Its LIBERO configuration finds this set through the link.",
            "# Its video decoder needs the shared libraries of FFmpeg 4 to 7, as from: apt install ffmpeg",
            'export HF_LEROBOT_HOME="$PWD/memobench-data"',
            f'mkdir -p "$HF_LEROBOT_HOME/{_REPOSITORY.partition("/")[0]}"',
            f'ln -sfn {folder} "$HF_LEROBOT_HOME/{_REPOSITORY}"',
            "uv run scripts/compute_norm_stats.py --config-name pi05_libero --max-frames 50000",
            "XLA_PYTHON_CLIENT_MEM_FRACTION=0.9 uv run scripts/train.py pi05_libero --exp-name=memobench",
        ]
        if self.options.actions == "joint":
            lines[1:1] = [
                "# First make LiberoOutputs, in src/openpi/policies/libero_policy.py, return 8 values.",
                "# With a pi0 configuration in place of pi05_libero, also set extra_delta_transform=False.",
            ]
        return lines


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
