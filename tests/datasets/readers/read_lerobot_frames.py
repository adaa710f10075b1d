"""Run in an environment with LeRobot 0.7: `read_lerobot_frames.py SET OUT FRAME...`. Saves those frames."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

root, out, *frames = sys.argv[1:]
dataset = LeRobotDataset("local/memobench", root=root, tolerance_s=0.01)
rows = [dataset[int(frame)] for frame in frames]
np.savez(
    out,
    length=len(dataset),
    action=[row["action"].numpy() for row in rows],
    state=[row["observation.state"].numpy() for row in rows],
    image=[(255 * row["observation.images.image"]).round().permute(1, 2, 0).numpy() for row in rows],
)
