"""Run in an environment with GR00T's dependencies: its real server and policy classes, with no network.

In place of the network, it logs what the network would be given, and returns the next stored chunk.
"""

import hashlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

CONFIG = json.loads(sys.argv[1])
sys.path.insert(0, CONFIG["checkout"])
CHUNKS = iter(np.load(CONFIG["chunks"]))
NAMES = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]


def note(images, states, prompt):
    digests = {key: [hashlib.sha1(np.array(one)).hexdigest()[:16] for one in video] for key, video in images}
    entry = digests | {"state": np.hstack(states).tolist(), "prompt": prompt}
    with (Path(CONFIG["folder"]) / "requests.jsonl").open("a") as file:
        print(json.dumps(entry), file=file)


def next_actions(prefix=""):
    """In LIBERO's convention for GR00T, the gripper is 1 when open and 0 when shut."""
    chunk = next(CHUNKS).astype(np.float32)
    chunk[:, -1] = chunk[:, -1] < 0
    return {prefix + name: chunk[None, :, [i]] for i, name in enumerate(NAMES)}


def n15_server():
    from examples.Libero.custom_data_config import LiberoDataConfig
    from gr00t.eval.robot import RobotInferenceServer
    from gr00t.model.policy import Gr00tPolicy

    class Replaying(Gr00tPolicy):
        def __init__(self):
            self._modality_config = LiberoDataConfig().modality_config()
            self._modality_config["video"].delta_indices = CONFIG["video"]
            self._load_horizons()

        def apply_transforms(self, batch):
            images = [(key, batch[f"video.{key}"][0]) for key in ("image", "wrist_image")]
            ((prompt,),) = batch[LiberoDataConfig.language_keys[0]]
            note(images, [batch[f"state.{name}"][0] for name in NAMES], str(prompt))

        def _get_action_from_normalized_input(self, _):
            return None

        def _get_unnormalized_action(self, _):
            return next_actions("action.")

    return RobotInferenceServer(Replaying(), "127.0.0.1", CONFIG["port"], CONFIG["token"])


def later_server():
    from gr00t.configs.data.embodiment_configs import MODALITY_CONFIGS
    from gr00t.data.embodiment_tags import EmbodimentTag
    from gr00t.policy.gr00t_policy import Gr00tPolicy, Gr00tSimPolicyWrapper
    from gr00t.policy.server_client import PolicyServer

    class Processor:
        def __call__(self, messages):
            step = messages[0]["content"]
            note(step.images.items(), [step.states[name] for name in NAMES], step.text)

        def decode_action(self, *_):
            return next_actions()

    policy = Gr00tPolicy.__new__(Gr00tPolicy)  # Its constructor only loads the weights, and sets these.
    policy.strict, policy.embodiment_tag = True, EmbodimentTag.LIBERO_PANDA
    policy.modality_configs = MODALITY_CONFIGS[policy.embodiment_tag.value]
    policy.modality_configs["video"].delta_indices = CONFIG["video"]
    (policy.language_key,) = policy.modality_configs["language"].modality_keys
    policy.processor, policy.collate_fn = Processor(), lambda _: {}
    policy.model = SimpleNamespace(get_action=lambda: {"action_pred": torch.zeros(1)})
    served = Gr00tSimPolicyWrapper(policy) if CONFIG["wrapped"] else policy
    return PolicyServer(served, "127.0.0.1", CONFIG["port"], CONFIG["token"])


if __name__ == "__main__":
    n15 = (Path(CONFIG["checkout"]) / "gr00t/eval/robot.py").exists()
    (n15_server if n15 else later_server)().run()
