"""RoboMME's HDF5: a file for each task, and a group for each step.

Its builder takes one prompt for an episode, and a video only at the start. So a demonstration gives one
episode for each prompt, in which all that came before is the video. They share their arrays through links.
"""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import h5py
import numpy as np

from memobench.core.scene import CAMERAS
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats.base import FormatWriter, OutputFile
from memobench.datasets.formats.hdf5_common import IMAGES, PART, new_file, write_arrays
from memobench.datasets.manifest import ManifestEntry
from memobench.policies.clients.robomme import FRAME_LIMIT

_BUILT_BYTES_PER_FRAME = 84 * (2048 * 2 + 768 * 4)
"""RoboMME's builder stores 84 tokens a frame, each with a bfloat16 image and a float32 position embedding."""


class Robomme(FormatWriter):
    server = "robomme://localhost:8000"
    replan = 16

    def length_warnings(self) -> list[str]:
        warning = (
            f"An episode has {self.most_frames:,} frames, and RoboMME's perceptual and recurrent models have "
            f"positions for {FRAME_LIMIT:,}. To train those, collect shorter episodes."
        )
        return [warning] if self.most_frames > FRAME_LIMIT else []

    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        with new_file(folder / PART) as file:
            steps = _write_steps(episode, file.create_group("demo"))
            for number, (prompt, first, last) in enumerate(_prompt_spans(episode)):
                group = file.create_group(f"demo/{number}")
                group.attrs["episode_index"] = entry.index
                group["setup/task_goal"] = np.array([prompt], h5py.string_dtype())
                labels = {f"labels/{name}": rows[: last + 1] for name, rows in episode.labels.items()}
                write_arrays(group, labels)
                for frame in range(last + 1):
                    group[f"timestep_{frame}"] = _timestep(episode, steps, frame, video=frame < first)
            del file["demo/steps"]
        return b""

    def output_files(self) -> list[OutputFile]:
        return [OutputFile(f"memobench_{entries[0].task}.h5", PART, entries) for entries in self.by_task()]

    def join(self, output: OutputFile, parts: Sequence[Path], path: Path) -> None:
        with new_file(path) as file:
            count = 0
            for part in parts:
                with h5py.File(part) as source:
                    source.copy("demo", file)  # A single copy keeps linked arrays from being stored twice.
                for number in range(len(file["demo"])):
                    file.move(f"demo/{number}", f"episode_{count}")
                    count += 1
                del file["demo"]

    def training_commands(self, folder: str) -> list[str]:
        gigabytes = self.manifest.frames * _BUILT_BYTES_PER_FRAME / 1e9
        return [
            "# In a checkout of robomme_policy_learning, with OPENPI_DATA_HOME set. As its README says,",
            "# run scripts/download_pi05_base.py, and clone Yinpei/pi05_vision_encoder into that folder.",
            f"# The first line empties data/memobench, and writes at least {gigabytes:,.1f} GB there.",
            f"uv run scripts/build_dataset.py --raw_data_path {folder} \\",
            "  --preprocessed_data_path data/memobench",
            "uv run scripts/compute_norm_stats.py --config-name mme_vla_suite --repo-id robomme \\",
            "  --dataset-path=data/memobench",
            "uv run scripts/train.py mme_vla_suite --exp-name=memobench --dataset-path=data/memobench \\",
            "  --model.use_history --model.history_config=perceptual-framesamp-modul.yaml \\",
            "  --fsdp-devices=1  # Any number that divides the number of GPUs. More saves memory on each.",
        ]


def _prompt_spans(episode: ExportEpisode) -> list[tuple[str, int, int]]:
    """Returns each prompt in order, with the first and the last frame in which the robot acts under it."""
    acted = np.flatnonzero(~episode.watching).tolist()
    runs = [(prompt, list(frames)) for prompt, frames in groupby(acted, episode.prompts.__getitem__)]
    return [(prompt, frames[0], frames[-1]) for prompt, frames in runs]


def _write_steps(episode: ExportEpisode, demo: h5py.Group) -> h5py.Group:
    steps = demo.create_group("steps")
    for frame, images in enumerate(zip(*map(episode.images, CAMERAS), strict=True)):
        seen = steps.create_group(f"{frame}/obs")
        for name, image in zip(("front_rgb", "wrist_rgb"), images, strict=True):
            seen.create_dataset(name, data=image, chunks=image.shape, **IMAGES)
        seen["joint_state"] = episode.state[frame, :7]
        seen["gripper_state"] = episode.arm[frame, 7:9] * np.array([1, -1], np.float32)
        steps[f"{frame}/action/joint_action"] = episode.actions[frame]
    return steps


def _timestep(episode: ExportEpisode, steps: h5py.Group, frame: int, video: bool) -> h5py.Group:
    """Returns a step's group. All the episodes in whose video it is share one."""
    if (name := f"{frame}/video {video}") not in steps:
        step = steps.create_group(name)
        step["obs"], step["action"] = steps[f"{frame}/obs"], steps[f"{frame}/action"]
        subgoal, done = episode.memories[frame] or episode.instructions[frame], frame == len(episode) - 1
        step["info"] = _info(steps, video, done, frame in episode.key_frames, subgoal)
    return steps[name]


def _info(steps: h5py.Group, video: bool, done: bool, boundary: bool, subgoal: str) -> h5py.Group:
    """Returns a step's `info` group. Few steps differ in these values, so each combination is stored once."""
    name = f"info {video} {done} {boundary} {subgoal.encode().hex()}"
    if name not in steps:
        info = steps.create_group(name)
        info["is_video_demo"], info["is_completed"], info["is_subgoal_boundary"] = video, done, boundary
        for kind in ("simple", "grounded"):
            info[f"{kind}_subgoal"] = info[f"{kind}_subgoal_online"] = subgoal
    return steps[name]
