"""`train --keep-every`."""

import json
import shutil
from pathlib import Path

import pytest

from memobench import load_policy
from memobench.core.policy_spec import stored_name

SAMPLES = Path(__file__).parents[1] / "samples"
FLAGS = (
    "--observe",
    "state",
    "--module",
    "window",
    "--width",
    8,
    "--steps",
    4,
    "--device",
    "cpu",
    "--workers",
    1,
)

pytestmark = pytest.mark.usefixtures("own_cache")


def digest(folder):
    return stored_name(str(folder)).rpartition("@")[2]


def test_kept_policies_load_and_change_no_weight(command, tmp_path):
    def train(name, *flags):
        return command("train", SAMPLES / "demos-v1", "--out", tmp_path / name, *FLAGS, *flags)

    assert train("plain")[0] == train("kept", "--keep-every", 3)[0] == 0
    early, last = sorted((tmp_path / "kept").glob("step-*"))
    assert [json.loads((path / "config.json").read_bytes())["steps"] for path in (early, last)] == [3, 4]
    assert digest(early) != digest(last) == digest(tmp_path / "kept") == digest(tmp_path / "plain")
    load_policy(str(early))
    assert "Warning" not in train("kept", "--keep-every", 3)[2]
    assert "has passed step 3 without keeping" in train("plain", "--keep-every", 3)[2]
    code, _, err = train("never", "--keep-every", 0)
    assert code == 2 and "--keep-every is 0" in err


def test_a_released_training_keeps_policies_from_where_it_goes_on(command, tmp_path):
    folder = shutil.copytree(SAMPLES / "training-v1", tmp_path / "policy")
    code, _, err = command("train", SAMPLES / "demos-v1", "--out", folder, *FLAGS, "--keep-every", 1)
    assert code == 0 and "has passed step 1" in err
    assert sorted(path.name for path in folder.glob("step-*")) == ["step-3", "step-4"]
