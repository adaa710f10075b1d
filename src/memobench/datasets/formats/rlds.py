"""RLDS, as TensorFlow Datasets stores it, with the keys of OpenVLA's LIBERO sets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import CAMERAS
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats import tfrecord
from memobench.datasets.formats.base import FormatWriter, OutputFile, write_json
from memobench.datasets.manifest import ManifestEntry
from memobench.errors import UsageError, option
from memobench.policies.transport.codec import encode_jpeg

NAME, VERSION = "memobench", "1.0.0"
_PART = "episode.tfrecord"
_REGISTERED = "libero_10_no_noops"
"""A name for which OpenVLA-OFT has the right keys and transform built in."""
_FEATURES = "tensorflow_datasets.core.features"

Description = dict[str, Any]
"""A feature, as in `features.json`."""


class Rlds(FormatWriter):
    """Each episode is a shard, since a loader shuffles shards but reads each one in order."""

    server = "oft://localhost:8777"
    replan = 8

    def check_episode_size(self, size: float) -> None:
        if size > tfrecord.MAX_EXAMPLE_BYTES:
            raise UsageError(
                f"RLDS stores an episode as one message of at most 2 GiB, and the longest needs about "
                f"{size / 2**30:.1f} GiB. Give a lower {option('resolution')}, or a LeRobot format."
            )

    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        frames, size = np.arange(len(episode)), self.options.resolution
        last = frames == frames[-1]
        steps = {
            "observation/state": episode.state,
            "observation/joint_state": episode.arm[:, :7],
            "action": episode.actions,
            "language_instruction": np.array(episode.prompts, object),
            "reward": last.astype(np.float32),
            "discount": np.ones(len(episode), np.float32),
            "is_first": frames == 0,
            "is_last": last,
            "is_terminal": last,
            **{f"label/{name}": values for name, values in episode.labels.items()},
        }
        arrays = {f"steps/{name}": values for name, values in steps.items()} | {
            "episode_metadata/file_path": np.array([f"{entry.task}/{entry.index}"], object),
            "episode_metadata/task": np.array([entry.task], object),
            "episode_metadata/index": np.array([entry.index], np.int64),
        }
        features = {name: tfrecord.feature(values) for name, values in arrays.items()}
        descriptions = {name: _describe(values) for name, values in arrays.items()}
        for camera, key in zip(CAMERAS, ("image", "wrist_image"), strict=True):
            name = f"steps/observation/{key}"
            features[name] = tfrecord.bytes_feature(map(encode_jpeg, episode.images(camera)))
            descriptions[name] = {
                "pythonClassName": f"{_FEATURES}.image_feature.Image",
                "image": {"shape": _shape((size, size, 3)), "dtype": "uint8", "encodingFormat": "jpeg"},
            }
        tfrecord.write_example(features, folder / _PART, self.check_episode_size)
        return msgspec.json.encode(descriptions) if entry.number == 0 else b""

    def output_files(self) -> list[OutputFile]:
        total = len(self.manifest.episodes)
        digits = max(5, len(str(total)))
        prefix, suffix = f"{NAME}/{VERSION}/{NAME}-train.tfrecord", f"of-{total:0{digits}}"
        return [
            OutputFile(f"{prefix}-{entry.number:0{digits}}-{suffix}", _PART, [entry])
            for entry in self.manifest.episodes
        ]

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        folder, entries = root / NAME / VERSION, self.manifest.episodes
        split = {
            "name": "train",
            "shardLengths": ["1"] * len(entries),
            "numBytes": str(sum((root / output.path).stat().st_size for output in self.output_files())),
            "filepathTemplate": "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}",
        }
        info = {
            "name": NAME,
            "version": VERSION,
            "description": " ".join(["Demonstrations of memobench.", *self.manifest.conventions.values()]),
            "fileFormat": "tfrecord",
            "splits": [split],
        }
        write_json(folder / "features.json", _nested(msgspec.json.decode(metadata(entries[0]))))
        write_json(folder / "dataset_info.json", info)

    def training_commands(self, folder: str) -> list[str]:
        return [
            "# In a checkout of openvla-oft. The link gives this set a name that it already knows.",
            f"mkdir -p memobench-data && ln -sfn {folder}/{NAME} memobench-data/{_REGISTERED}",
            "# To log to W&B, leave out the next line, and give --wandb_entity and --wandb_project.",
            "export WANDB_MODE=offline",
            "torchrun --standalone --nnodes 1 --nproc-per-node 1 vla-scripts/finetune.py \\",
            f"  --vla_path openvla/openvla-7b --data_root_dir memobench-data --dataset_name {_REGISTERED} \\",
            "  --run_root_dir runs --use_l1_regression True --num_images_in_input 2 --use_proprio True",
        ]


def _shape(dimensions: tuple[int, ...]) -> Description:
    return {"dimensions": [str(length) for length in dimensions]}


def _describe(rows: NDArray[Any]) -> Description:
    if rows.dtype == object:
        return {"pythonClassName": f"{_FEATURES}.text_feature.Text", "text": {}}
    return {
        "pythonClassName": f"{_FEATURES}.tensor_feature.Tensor",
        "tensor": {"shape": _shape(rows.shape[1:]), "dtype": rows.dtype.name, "encoding": "none"},
    }


def _nested(flat: dict[str, Description]) -> Description:
    """Turns names with slashes into nested dictionaries of features, of which `steps` is a sequence."""
    features = {name: description for name, description in flat.items() if "/" not in name}
    for group in dict.fromkeys(name.partition("/")[0] for name in flat if "/" in name):
        prefix = f"{group}/"
        members = {n.removeprefix(prefix): d for n, d in flat.items() if n.startswith(prefix)}
        features[group] = _nested(members)
        if group == "steps":
            features[group] = {
                "pythonClassName": f"{_FEATURES}.dataset_feature.Dataset",
                "sequence": {"feature": features[group], "length": "-1"},
            }
    return {
        "pythonClassName": f"{_FEATURES}.features_dict.FeaturesDict",
        "featuresDict": {"features": features},
    }
