"""Run in an environment with TensorFlow Datasets: `read_tfds.py SET OUT EVERY`. Saves what it loads."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds


def main(root, out, every):
    tfds.core.utils.gcs_utils._is_gcs_disabled = True  # Everything is on this disk.
    with tempfile.TemporaryDirectory() as links:  # By name and through a link, as OpenVLA-OFT is told to.
        Path(links, "libero_10_no_noops").symlink_to(root / "memobench")
        builder = tfds.builder("libero_10_no_noops", data_dir=links)
        in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
        for number, episode in enumerate(builder.as_dataset(split="all", read_config=in_order)):
            steps = next(iter(tfds.as_numpy(episode["steps"].batch(episode["steps"].cardinality()))))
            seen, count = steps["observation"], len(steps["action"])
            assert steps["is_first"][0] and steps["is_last"][-1] and steps["reward"].sum() == 1
            frames = sorted({*range(0, count, every), count - 1})
            rows = {
                "prompt": steps["language_instruction"],
                "action": steps["action"],
                "state": seen["state"],
            }
            arrays = {
                name: [text.decode() for text in values] if values.dtype == object else values
                for name, values in (rows | steps["label"]).items()
            }
            images = {camera: seen[camera][frames] for camera in ("image", "wrist_image")}
            np.savez(out / f"{number}.npz", frames=frames, **arrays, **images)
        assert builder.info.splits["train"].num_examples == number + 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
