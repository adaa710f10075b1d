"""Run in an environment with LeRobot: `check_policy.py FOLDER`. Checks `lerobot:PATH` on real models."""

import json
import shutil
import sys
import warnings
from pathlib import Path
from unittest import TestCase

import numpy as np
import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from safetensors.torch import load_file, save_file

from memobench import Settings, UsageError, evaluate, load_policy

sys.path.append(str(Path(__file__).parents[1]))
from synthetic_frames import frame, observation

ACT = {"dim_model": 16, "dim_feedforward": 16, "n_encoder_layers": 1, "use_vae": False, "chunk_size": 6}
DIFFUSION = {"n_obs_steps": 3, "horizon": 8, "down_dims": (8, 16), "num_inference_steps": 2}
CAMERAS = ("observation.images.image", "observation.images.image2")
refused = TestCase().assertRaisesRegex


def saved(folder, kind, cameras=CAMERAS, width=7, **fields):
    """Saves a model with random weights, whose states are normalised from a range of 20 around 0."""
    inputs = {"observation.state": PolicyFeature(FeatureType.STATE, (8,))}
    inputs |= dict.fromkeys(cameras, PolicyFeature(FeatureType.VISUAL, (3, 32, 32)))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (width,))}
    fields = {"n_action_steps": 6, "pretrained_backbone_weights": None, "device": "cpu"} | fields
    config = make_policy_config(kind, input_features=inputs, output_features=outputs, **fields)
    values = {"mean": 0.0, "std": 10.0, "min": -10.0, "max": 10.0}
    statistics = {
        key: {name: torch.full((3, 1, 1) if key in cameras else one.shape, v) for name, v in values.items()}
        for key, one in (inputs | outputs).items()
    }
    for part in (get_policy_class(kind)(config), *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)
    return folder


def chunk(policy, seed):
    return np.array(policy.act(observation(seed)))


def check_a_model_without_memory_takes_no_history_and_plays_no_queued_action(act):
    policy = load_policy(f"lerobot:{act}")
    assert (policy.history, policy.cameras) == (0, ("agentview", "wrist"))
    first, second = chunk(policy, 1), chunk(policy, 2)
    policy.reset()
    assert first.shape == (6, 7) and np.array_equal(chunk(policy, 2), second) and np.all(first != second)
    # The chunk is what LeRobot's own loop would have played, through the checkpoint's own processors.
    policy.reset()
    played = [policy._postprocessor(policy._select_action(frame(1), ""))[0] for _ in range(6)]
    assert np.array_equal(played, first)
    assert load_policy(f"lerobot:{act}?history=1").history == 1


def check_a_memory_gets_each_step_once(folder):
    policy = load_policy(f"lerobot:{saved(folder, 'diffusion', **DIFFUSION, use_group_norm=True)}")
    assert policy.history == 1

    def play():
        policy.reset()
        chunks = []
        for steps in (range(9), range(9, 10), range(10, 15)):
            for step in steps:
                policy.observe(frame(step, watching=step < 8))
            chunks.append(chunk(policy, steps[-1]))
            held = 10 * torch.cat(list(policy._model._queues["observation.state"]))
            expected = [frame(step).state for step in range(steps[-1] - 2, steps[-1] + 1)]
            np.testing.assert_allclose(held, expected, atol=1e-5)
        return chunks

    state = torch.random.get_rng_state()
    assert np.shape(first := play()) == (3, 6, 7) and np.array_equal(play(), first)
    assert torch.equal(state, torch.random.get_rng_state())


def check_a_temporal_ensemble_forgets_its_plans_at_a_watch_segment(folder):
    policy = load_policy(
        f"lerobot:{saved(folder, 'act', **ACT, n_action_steps=1, temporal_ensemble_coeff=0.01)}"
    )
    assert (policy.history, policy.history_cameras) == (1, ())
    alone = chunk(policy, 2)
    chunk(policy, 1)
    assert not np.array_equal(chunk(policy, 2), alone)
    policy.observe(frame(watching=True))
    assert np.array_equal(chunk(policy, 2), alone)


def check_weights_that_do_not_load_are_refused(act, folder):
    shutil.copytree(act, folder)
    file, weights = folder / "model.safetensors", load_file(act / "model.safetensors")
    save_file({name: one for name, one in weights.items() if name != "model.action_head.weight"}, file)
    with refused(UsageError, r"1 of the model's tensors, such as model.action_head.weight"):
        load_policy(f"lerobot:{folder}")
    file.write_bytes((act / "model.safetensors").read_bytes()[:-100])
    with refused(UsageError, "cannot load .* copied whole"):
        load_policy(f"lerobot:{folder}")
    shutil.copy(act / "model.safetensors", file)
    next(folder.glob("policy_preprocessor_step_*")).unlink()
    with refused(UsageError, "cannot load"):
        load_policy(f"lerobot:{folder}")


def check_another_robot_is_refused_unless_its_cameras_are_renamed(folder):
    spec = f"lerobot:{saved(folder, 'act', ['observation.images.top'], 8, **ACT)}"
    with refused(UsageError, r"actions have shape \(8,\)"):
        load_policy(spec)
    with refused(UsageError, "takes the cameras observation.images.top"):
        load_policy(f"{spec}?actions=joint")
    steps = json.loads((file := folder / "policy_preprocessor.json").read_text())
    steps["steps"][0]["config"]["rename_map"] = {CAMERAS[1]: "observation.images.top"}
    file.write_text(json.dumps(steps))
    policy = load_policy(f"{spec}?actions=joint")
    assert policy.cameras == ("wrist",) and chunk(policy, 0).shape == (6, 8)


def check_a_run_warns_of_another_resolution_and_resumes(act, folder):
    options = {"tasks": "lamp-order", "episodes": 1, "settings": Settings(resolution=48), "progress": False}
    with warnings.catch_warnings(record=True) as caught:
        run = evaluate(load_policy(f"lerobot:{act}"), folder, **options)
    assert sum("resolution=32" in str(one.message) for one in caught) == 1
    assert evaluate(f"lerobot:{act}", folder, **options).records == run.records != ()


if __name__ == "__main__":
    root = Path(sys.argv[1])
    act = saved(root / "act", "act", **ACT)
    check_a_model_without_memory_takes_no_history_and_plays_no_queued_action(act)
    check_a_memory_gets_each_step_once(root / "diffusion")
    check_a_temporal_ensemble_forgets_its_plans_at_a_watch_segment(root / "ensemble")
    check_weights_that_do_not_load_are_refused(act, root / "damaged")
    check_another_robot_is_refused_unless_its_cameras_are_renamed(root / "other")
    check_a_run_warns_of_another_resolution_and_resumes(act, root / "run")
    print("All checks passed.")
