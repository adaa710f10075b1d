"""Run in an environment with GR00T's dependencies: `read_groot.py CHECKOUT SET OUT`. Saves what it loads.

Each step is read by the dataset class of GR00T's trainer, with its own LIBERO configuration.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch  # noqa: F401 (conda's torch must load its C++ library before pandas loads the system's)

NAMES = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
CAMERAS = ["image", "wrist_image"]


def n15_steps(root):
    from examples.Libero.custom_data_config import LiberoDataConfig
    from gr00t.data.dataset import LeRobotSingleDataset

    config = LiberoDataConfig()
    dataset = LeRobotSingleDataset(
        root, config.modality_config(), "new_embodiment", transforms=config.transform()
    )
    assert np.abs(dataset[0]["action"]).max() <= 1  # With the trainer's own crops and normalisation.
    for episode, step in dataset.all_steps:
        if step < dataset.trajectory_lengths[episode] - 15:
            data = dataset.get_step_data(episode, step)
            state, action = ([data[f"{kind}.{name}"] for name in NAMES] for kind in ("state", "action"))
            images = [data[f"video.{camera}"] for camera in CAMERAS]
            yield state, action, images, data[config.language_keys[0]][0]


def later_steps(root):
    from gr00t.configs.data.embodiment_configs import MODALITY_CONFIGS
    from gr00t.data.dataset.sharded_single_step_dataset import ShardedSingleStepDataset
    from gr00t.data.embodiment_tags import EmbodimentTag
    from gr00t.data.stats import generate_rel_stats, generate_stats

    tag = EmbodimentTag.LIBERO_PANDA
    generate_stats(root)
    generate_rel_stats(root, tag)
    dataset = ShardedSingleStepDataset(root, tag, MODALITY_CONFIGS[tag.value])
    dataset.processor = lambda messages: messages[0]["content"]
    assert dataset.get_dataset_statistics()["action"]["gripper"]["max"] == [1]
    for episode in range(len(dataset.episode_loader)):
        table = dataset.episode_loader[episode]
        for step in range(dataset.get_effective_episode_length(episode)):
            data = dataset.get_datapoint(table, step)
            state, action = ([values[name] for name in NAMES] for values in (data.states, data.actions))
            yield state, action, [data.images[camera] for camera in CAMERAS], data.text


if __name__ == "__main__":
    checkout, root, out = map(Path, sys.argv[1:])
    sys.path.insert(0, str(checkout))
    steps = n15_steps if (checkout / "gr00t/eval/robot.py").exists() else later_steps
    rows = defaultdict(list)
    for state, action, images, prompt in steps(root):
        row = {"state": np.hstack(state)[0], "chunk": np.hstack(action), "prompt": prompt}
        for name, value in (row | {key: one[0] for key, one in zip(CAMERAS, images, strict=True)}).items():
            rows[name].append(value)
    np.savez(out, **rows)
