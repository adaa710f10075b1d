"""The paper's episode as a plain LIBERO loop that renders every step. It uses none of memobench's code.

It is the truth for our frames and states, and the baseline for our speed on LIBERO.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import libero_packages
import numpy as np
from measuring import MODEL_PIXELS, PIXELS, Cost

WAIT = [0, 0, 0, 0, 0, 0, -1]


def run_plain_loop(bddl: Path, seed: int, actions: np.ndarray) -> dict[str, np.ndarray]:
    """The `image`, `wrist_image` and `state` before each action, and the `cpu` and `wall` seconds in all."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "actions.npy"), actions)
        environment = os.environ | {"PYTHONPATH": str(libero_packages.set_up()), "LIBERO_CONFIG_PATH": folder}
        subprocess.run(
            [sys.executable, __file__, bddl.resolve(), str(seed)], cwd=folder, env=environment,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True,
        )  # fmt: skip
        with np.load(Path(folder, "seen.npz")) as seen:
            return dict(seen)


def _play(bddl: str, seed: int, actions: np.ndarray) -> dict[str, np.ndarray]:
    from libero.libero.envs import OffScreenRenderEnv
    from openpi_client.image_tools import resize_with_pad
    from robosuite.utils.transform_utils import quat2axisangle

    def for_model(image: np.ndarray) -> np.ndarray:
        return resize_with_pad(np.ascontiguousarray(image[::-1]), MODEL_PIXELS, MODEL_PIXELS)

    def episode(actions: np.ndarray, settling: int) -> list[tuple[np.ndarray, ...]]:
        env = OffScreenRenderEnv(bddl_file_name=bddl, camera_heights=PIXELS, camera_widths=PIXELS)
        env.seed(seed)
        now, seen = env.reset(), []
        for _ in range(settling):
            now = env.step(WAIT)[0]
        for action in actions:
            turn = quat2axisangle(now["robot0_eef_quat"])
            state = np.concatenate([now["robot0_eef_pos"], turn, now["robot0_gripper_qpos"]])
            seen.append(
                (for_model(now["agentview_image"]), for_model(now["robot0_eye_in_hand_image"]), state)
            )
            now = env.step(action.tolist())[0]
        env.close()
        return seen

    episode(actions[:1], 0)  # Compiling robosuite's kernels and the shaders is no part of an episode.
    cost = Cost()
    with cost.timing():
        seen = episode(actions, 10)
    arrays = dict(zip(("image", "wrist_image", "state"), map(np.array, zip(*seen, strict=True)), strict=True))
    return arrays | {"cpu": np.array(cost.cpu), "wall": np.array(cost.wall)}


if __name__ == "__main__":
    np.savez("seen.npz", **_play(sys.argv[1], int(sys.argv[2]), np.load("actions.npy")))
