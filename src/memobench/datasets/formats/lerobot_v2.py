"""LeRobot v2.1, with the feature names of openpi's LIBERO configuration."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from memobench.datasets.formats.base import Target, write_json
from memobench.datasets.formats.lerobot import CHUNK, TABLE, Lerobot, Receipt, read_receipt
from memobench.datasets.manifest import Entry

_DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
_VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
_REPOSITORY = "physical-intelligence/libero"
"""The one that `pi05_libero` loads. Two of openpi's three scripts take no other name."""


class LerobotV2(Lerobot):
    server = "openpi://localhost:8000"
    videos, state, action = ("image", "wrist_image"), "state", "actions"

    def targets(self) -> list[Target]:
        targets = []
        for entry in self.manifest.episodes:
            place = {"episode_chunk": entry.number // CHUNK, "episode_index": entry.number}
            targets.append(Target(_DATA.format(**place), TABLE, [entry]))
            targets += [Target(_VIDEO.format(video_key=name, **place), name, [entry]) for name in self.videos]
        return targets

    def finish(self, root: Path, receipt: Callable[[Entry], bytes]) -> None:
        meta, entries = root / "meta", self.manifest.episodes

        def receipts() -> Iterator[tuple[Entry, Receipt]]:
            return ((entry, read_receipt(receipt(entry))) for entry in entries)

        write_json(meta / "stats.json", self.statistics(one for _, one in receipts()))
        _write_lines(
            meta / "tasks.jsonl",
            ({"task_index": index, "task": prompt} for index, prompt in enumerate(self.manifest.prompts)),
        )
        _write_lines(
            meta / "episodes.jsonl",
            ({"episode_index": e.number, "tasks": one.prompts, "length": e.frames} for e, one in receipts()),
        )
        _write_lines(
            meta / "episodes_stats.jsonl",
            ({"episode_index": e.number, "stats": one.moments} for e, one in receipts()),
        )
        own = {
            "total_videos": len(entries) * len(self.videos),
            "total_chunks": entries[-1].number // CHUNK + 1,
            "data_path": _DATA,
            "video_path": _VIDEO,
        }
        write_json(meta / "info.json", self.info("v2.1", next(receipts())[1]) | own)

    def training(self, folder: str) -> list[str]:
        lines = [
            "# In a checkout of openpi. Its LIBERO configuration finds this set through the link.",
            'export HF_LEROBOT_HOME="$PWD/memobench-data"',
            f'mkdir -p "$HF_LEROBOT_HOME/{_REPOSITORY.partition("/")[0]}"',
            f'ln -sfn {folder} "$HF_LEROBOT_HOME/{_REPOSITORY}"',
            "uv run scripts/compute_norm_stats.py --config-name pi05_libero",
            "XLA_PYTHON_CLIENT_MEM_FRACTION=0.9 uv run scripts/train.py pi05_libero --exp-name=memobench",
        ]
        if self.options.actions == "joint":
            lines.insert(
                1, "# First make LiberoOutputs, in src/openpi/policies/libero_policy.py, return 8 values."
            )
        return lines


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
