"""LeRobot v2.1 as GR00T's trainers read it: with `meta/modality.json`, and the names of its LIBERO sets."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import RATE
from memobench.datasets.formats.base import write_json
from memobench.datasets.formats.lerobot import EpisodeMetadata, Moments
from memobench.datasets.formats.lerobot_v2 import LerobotV2
from memobench.datasets.manifest import ManifestEntry
from memobench.policies.clients.groot_modalities import ACTION_KEYS, CAMERA_KEYS, STATE_KEYS

_STATISTICS = ("min", "max", "mean", "std", "q01", "q99")


class Groot(LerobotV2):
    server = "groot://localhost:5555"
    replan = 8
    videos = ("observation.images.image", "observation.images.wrist_image")
    state, action = "observation.state", "action"

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        super().finish(root, metadata)
        columns = {
            kind: {name: {"start": part.start, "end": part.stop} for name, part in keys.items()}
            for kind, keys in (("state", STATE_KEYS), ("action", ACTION_KEYS))
        }
        others = {
            "video": {name: {"original_key": f"observation.images.{name}"} for name in CAMERA_KEYS},
            "annotation": {"human.action.task_description": {"original_key": "task_index"}},
        }
        write_json(root / "meta" / "modality.json", columns | others)

    def timestamps(self, frames: NDArray[np.int64]) -> NDArray[np.float32]:
        """Rounds up. For a time just before a frame's start, N1.5's decoder gives the previous frame."""
        times = super().timestamps(frames)
        return np.where(frames > 0, np.nextafter(times, np.float32(np.inf)), times)

    def statistics(self, all_metadata: Iterable[EpisodeMetadata]) -> dict[str, Moments]:
        """Returns six statistics of each column of floats.

        Given anything else, GR00T reads the whole set into memory to work them out, and rewrites the file.
        """
        whole = super().statistics(all_metadata)
        times = np.concatenate([np.arange(entry.frames) for entry in self.manifest.episodes]) / RATE
        whole["timestamp"] |= {"q01": [np.quantile(times, 0.01)], "q99": [np.quantile(times, 0.99)]}
        return {
            name: {kind: whole[name][kind] for kind in _STATISTICS}
            for name in (self.state, self.action, "timestamp")
        }

    def length_warnings(self) -> list[str]:
        """Returns none, since GR00T's loaders do not check timestamps as LeRobot's does."""
        return []

    def training_commands(self, folder: str) -> list[str]:
        return [
            "# In a checkout of Isaac-GR00T N1.7. For N1.6, start from nvidia/GR00T-N1.6-3B. For N1.5,",
            "# follow its examples/Libero with this folder, which has its own modality.json.",
            "uv run python gr00t/experiment/launch_finetune.py --base-model-path nvidia/GR00T-N1.7-3B \\",
            f"  --dataset-path {folder} --embodiment-tag LIBERO_PANDA --output-dir outputs/memobench",
            "# CKPT is one of the checkpoints in outputs/memobench.",
            "uv run python gr00t/eval/run_gr00t_server.py --model-path CKPT --embodiment-tag LIBERO_PANDA \\",
            "  --host 127.0.0.1",
        ]
