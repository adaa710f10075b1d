"""What `lerobot:PATH` does before it needs LeRobot."""

import shutil

import pytest

from memobench.core.policy_spec import load_policy, policy_identity, stored_name
from memobench.errors import UsageError
from memobench.lerobot import scheme

FILES = (
    "config.json", "model.safetensors", "policy_preprocessor.json", "policy_postprocessor.json",
    "policy_preprocessor_step_3_normalizer_processor.safetensors",
)  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "act" / "checkpoints" / "000600" / "pretrained_model"
    folder.mkdir(parents=True)
    (folder.parents[1] / "last").symlink_to("000600")
    for name in FILES:
        (folder / name).write_text(name)
    return folder


def test_a_run_its_checkpoint_and_the_model_in_it_are_one_policy(folder):
    names = {stored_name(f"lerobot:{path}") for path in (folder, folder.parent, folder.parents[2])}
    assert names == {stored_name(f" LeRobot:{folder}?device=cpu")}
    assert names.pop().startswith("lerobot:act-000600@")


@pytest.mark.parametrize("name", FILES)
def test_every_file_and_option_that_decides_the_actions_is_in_the_identity(folder, tmp_path, name):
    def identity(path, query=""):
        return policy_identity(stored_name(f"lerobot:{path}{query}"))

    moved, changed = (shutil.copytree(folder, tmp_path / other) for other in ("moved", "changed"))
    (changed / name).write_text("other")
    assert identity(moved) == identity(folder)
    assert len({identity(folder), identity(changed), identity(folder, "?profile=libero")}) == 3


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lerobot:", "no path"),
        ("lerobot:lerobot/pi05_base", "hf download"),
        ("lerobot:{}/..?history=2", "history=2 is not valid"),
        ("lerobot:{}?devise=cpu", "Did you mean 'device'"),
        ("lerobot:{}/../../../..", "lacks config.json"),
        ("lerobot:a\0b", "no folder|cannot be read"),
        ("{}", "Give it as lerobot:"),
    ],
)
def test_a_bad_spec(folder, spec, message):
    with pytest.raises(UsageError, match=message):
        load_policy(spec.format(folder))


def test_missing_weights_and_adapters_are_refused(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(UsageError, match=r"lacks model\.safetensors"):
        load_policy(f"lerobot:{folder}")
    (folder / "adapter_config.json").touch()
    with pytest.raises(UsageError, match="PEFT adapter"):
        load_policy(f"lerobot:{folder}")


def test_a_missing_or_old_lerobot_is_named(folder, monkeypatch):
    with pytest.raises(UsageError, match="needs LeRobot in memobench's environment"):
        load_policy(f"lerobot:{folder}")
    monkeypatch.setattr(scheme, "version", lambda _: "0.4.4")
    with pytest.raises(UsageError, match=r"this is 0\.4\.4. With Python 3\.12"):
        load_policy(f"lerobot:{folder}")
