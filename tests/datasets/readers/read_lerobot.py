"""Run in an environment with LeRobot: `read_lerobot.py SET OUT EVERY`. Saves what it loads."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset

try:
    from lerobot.utils.feature_utils import dataset_to_policy_features

    NAMES = {
        "action": "action", "state": "observation.state", "image": "observation.images.image",
        "wrist_image": "observation.images.image2",
    }  # fmt: skip
except ImportError:
    dataset_to_policy_features = None
    NAMES = {"action": "actions", "state": "state", "image": "image", "wrist_image": "wrist_image"}

HORIZON = 10


def main(root, out, every):
    torch.set_num_threads(1)
    chunk = {NAMES["action"]: [step / 20 for step in range(HORIZON)]}
    dataset = LeRobotDataset("local/memobench", root=root, delta_timestamps=chunk)
    tasks = dataset.meta.tasks
    prompts = tasks if isinstance(tasks, dict) else list(tasks.index)
    if dataset_to_policy_features:
        assert set(dataset_to_policy_features(dataset.meta.features)) == set(NAMES.values())
        assert dataset.meta.stats["action"]["q99"].shape == (7,)
    assert dataset.meta.stats[NAMES["image"]]["mean"].shape == (3, 1, 1)

    episodes = defaultdict(lambda: defaultdict(list))
    for row in dataset.hf_dataset:
        rows = episodes[int(row["episode_index"])]
        rows["prompt"].append(prompts[int(row["task_index"])])
        labels = {key.removeprefix("label."): key for key in row if key.startswith("label.")}
        for name, key in (labels | {name: NAMES[name] for name in ("action", "state")}).items():
            rows[name].append(row[key])
        rows["index"].append(int(row["index"]))
    assert sum(len(rows["index"]) for rows in episodes.values()) == len(dataset)

    for number, rows in episodes.items():
        frames = sorted({*range(0, len(rows["index"]), every), len(rows["index"]) - 1})
        images = defaultdict(list)
        indices = [rows["index"][frame] for frame in frames]
        batches = torch.utils.data.DataLoader(dataset, batch_size=8, sampler=indices)
        for batch in batches:
            for place, frame in enumerate(batch["frame_index"].tolist()):
                assert batch["task"][place] == rows["prompt"][frame]
                ahead = torch.stack(rows["action"][frame : frame + HORIZON])
                assert torch.equal(batch[NAMES["action"]][place, : len(ahead)], ahead)
            for camera in ("image", "wrist_image"):
                images[camera] += list((batch[NAMES[camera]] * 255).round().byte().permute(0, 2, 3, 1))
        arrays = {
            name: np.array([np.asarray(value) for value in values])
            for name, values in (rows | images).items()
        }
        np.savez(out / f"{number}.npz", frames=frames, **arrays)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
