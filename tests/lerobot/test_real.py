"""The real LeRobot 0.7, in an environment of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from reader_venvs import python_of

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]


def in_lerobot(script, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src"), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [python_of("lerobot-train"), script, *map(str, arguments)],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def test_the_printed_commands_train_and_both_evaluators_execute_the_same_actions(tmp_path):
    while_training = (
        "--env.discover_packages_path=memobench.lerobot --env.type=memobench --env.task=lamp-order "
        "--env.split=val --env.resolution=64 --env_eval_freq=4 --eval.n_episodes=1"
    )
    sizes = ["--demonstrations", 2, "--steps", 4, "--episodes", 0, "--compared", 1]
    output = in_lerobot(
        ROOT / "benchmarks/lerobot_act.py", tmp_path, *sizes, f"--train-flags={while_training}"
    )
    assert "The two evaluators agree." in output
    assert list(tmp_path.glob("outputs/memobench/eval/*/lamp-order@2_0/*.mp4"))


@pytest.mark.parametrize("script", ["check_policy.py", "check_env.py"])
def test_checks_that_import_lerobot(script, tmp_path):
    assert "All checks passed." in in_lerobot(Path(__file__).with_name(script), tmp_path)
