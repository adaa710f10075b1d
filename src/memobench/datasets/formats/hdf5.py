"""`hdf5`: LIBERO's layout, a file for each task, with the paper's `meta_data` on each demonstration."""

import json
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from memobench.core.scene import CAMERAS, RATE
from memobench.datasets.export_episode import ExportEpisode, frame_pieces
from memobench.datasets.formats.base import FormatWriter, OutputFile
from memobench.datasets.formats.hdf5_common import IMAGES, PART, new_file, write_arrays
from memobench.datasets.manifest import ManifestEntry

_IMAGE_KEYS = (("agentview_rgb", "agentview_image"), ("eye_in_hand_rgb", "robot0_eye_in_hand_image"))
"""LIBERO's name for each camera, and the paper's, which is a link to the same array."""
_OPERATION_CODES = {"storage": 0, "update": 1, "compression": 2}


class Hdf5(FormatWriter):
    server = "openpi://localhost:8000"

    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        count, size, state = len(episode), self.options.resolution, episode.state
        last = (np.arange(count) == count - 1).astype(np.uint8)
        quaternions = Rotation.from_rotvec(state[:, 3:6]).as_quat().astype(np.float32)
        arrays = {
            "actions": episode.actions,
            "robot_states": np.hstack([state[:, 6:], state[:, :3], quaternions]),
            "rewards": last,
            "dones": last,
            "prompt": np.array(episode.prompts, object),
            "obs/ee_pos": state[:, :3],
            "obs/ee_ori": state[:, 3:6],
            "obs/ee_states": state[:, :6],
            "obs/gripper_states": state[:, 6:],
            "obs/joint_states": episode.arm[:, :7],
            **{f"labels/{name}": values for name, values in episode.labels.items()},
        }
        first_pose = episode.trajectory.trace.poses[episode.steps[0]]
        with new_file(folder / PART) as file:
            demo = file.create_group("demo")
            demo.attrs.update(
                num_samples=count,
                init_state=first_pose,
                meta_data=_meta_data(episode),
                language_instruction=" ".join(dict.fromkeys(episode.instructions)),
                episode_index=entry.index,
            )
            write_arrays(demo, arrays)
            states = demo.create_dataset("states", (count, len(first_pose)), np.float32)
            for rows, poses in zip(frame_pieces(count), episode.poses(), strict=True):
                states[rows] = poses
            for camera, (name, alias) in zip(CAMERAS, _IMAGE_KEYS, strict=True):
                shape = size, size, 3
                images = demo["obs"].create_dataset(
                    name, (count, *shape), np.uint8, chunks=(1, *shape), **IMAGES
                )
                for frame, image in enumerate(episode.images(camera)):
                    images[frame] = image[::-1]
                demo["obs"][alias] = images
        return b""

    def output_files(self) -> list[OutputFile]:
        return [OutputFile(f"{entries[0].task}_demo.hdf5", PART, entries) for entries in self.by_task()]

    def join(self, output: OutputFile, parts: Sequence[Path], path: Path) -> None:
        task = output.entries[0].task
        with new_file(path) as file:
            data = file.create_group("data")
            for number, part in enumerate(parts):
                with h5py.File(part) as source:
                    source.copy("demo", data, f"demo_{number}")
            instruction = data["demo_0"].attrs["language_instruction"]
            environment = {
                "robots": ["Panda"],
                "control_freq": RATE,
                "camera_names": ["agentview", "robot0_eye_in_hand"],
            }
            data.attrs.update(
                env_name=task,
                env_args=json.dumps(
                    {"type": 1, "env_name": task, "problem_name": task, "env_kwargs": environment}
                ),
                problem_info=json.dumps(
                    {"problem_name": task, "domain_name": "memobench", "language_instruction": instruction}
                ),
                macros_image_convention="opengl",
                num_demos=len(parts),
                total=sum(entry.frames for entry in output.entries),
            )

    def training_commands(self, folder: str) -> list[str]:
        return [
            "# This layout belongs to no one trainer. Give the folder to your loader of LIBERO's files, and",
            "# take each frame's text from data/demo_N/prompt: the instruction can change within an episode.",
            f"ls {folder}/*_demo.hdf5",
        ]


def _meta_data(episode: ExportEpisode) -> str:
    checkpoints = episode.record.checkpoints
    return json.dumps({
        "memory": [checkpoint.memory for checkpoint in checkpoints],
        "operating_type": [[_OPERATION_CODES[checkpoint.operation]] * 3 for checkpoint in checkpoints],
        "subtask_goals": [["chose", checkpoint.name, checkpoint.chosen] for checkpoint in checkpoints],
        "key_frame": episode.key_frames,
        "timestep_exec_start_idx": int(np.argmin(episode.watching)),
    })  # fmt: skip
