"""`memobench train`, and its folder as a policy."""

import csv
import dataclasses
import json
import re
import shlex
import shutil
import signal
from pathlib import Path

import filelock
import numpy as np
import pytest
from cli_process import episode_files
from demo_replay import SMALL_TASKS
from server_process import serving
from synthetic_frames import observation

from memobench import load_runs
from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.datasets.collection import load_collection
from memobench.learn import cached_frames, memory_text_loss, training_examples
from memobench.learn.train_config import make_train_config
from memobench.learn.training_step import Trainer
from memobench.learn.word_index import common_words

SAMPLE = Path(__file__).parents[1] / "samples" / "policy-v1"
GUIDE = Path(__file__).parents[2] / "docs" / "training.md"
TINY = ("--observe", "state", "--module", "gru", "--width", 8, "--batch", 2)
SCRIPTED = ("--hands", "scripted", "--workers", 1)

pytestmark = pytest.mark.usefixtures("own_cache")


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def lamps(tmp_path_factory):
    """A file with `two-lamps` alone, and ten of its scenes."""
    folder = tmp_path_factory.mktemp("lamps")
    source = folder / "lamps_alone.py"
    source.write_text(SMALL_TASKS.read_text().partition('@task("spatial")')[0].replace("two_lamps", "lamps"))
    arguments = ("--episodes", 20, "--actions", "delta", "--workers", 1)
    assert run("collect", "--tasks", source, "--out", folder / "demos", *arguments) == 0
    return source, folder / "demos"


@pytest.fixture(scope="module")
def trained(lamps, tmp_path_factory, own_cache):
    folder = tmp_path_factory.mktemp("trained") / "graph"
    assert run("train", lamps[1], "--out", folder, "--steps", 60, "--width", 32, "--batch", 8) == 0
    return folder


def test_a_policy_learns_from_pixels_what_one_without_memory_cannot(lamps, trained, tmp_path):
    assert run("train", lamps[1], "--out", tmp_path / "none", "--steps", 20, "--module", "none") == 0
    for policy, out in ((trained, "with"), (tmp_path / "none", "without")):
        flags = ("--tasks", lamps[0], "--episodes", 6, "--resolution", 128, *SCRIPTED)
        assert run("eval", "--policy", policy, "--out", tmp_path / out, *flags) == 0
    remembering, memoryless = (load_runs([tmp_path / out])[0] for out in ("with", "without"))
    assert all(record.success for record in remembering.records)
    assert sum(record.checkpoints[0].outcome == "passed" for record in memoryless.records) == 3
    assert re.fullmatch("trained:graph@[0-9a-f]{12}", remembering.plan.policy)
    rows = list(csv.DictReader((trained / "curves.csv").open()))
    assert len(rows) == 20 and float(rows[-1]["loss"]) < float(rows[0]["loss"]) / 2
    assert (rows[-1]["held_out_update"], rows[-1]["held_out_compression"]) == ("1.0", "")
    names = {path.name for path in trained.iterdir()}
    assert names - {".lock"} == {"config.json", "model.safetensors", "curves.csv", "curves.png"}


def test_a_policy_of_the_first_format_still_chooses_right_and_alike_when_served(lamps, tmp_path):
    folder, flags = SAMPLE, ("--tasks", lamps[0], "--episodes", 4, "--observe", "state", *SCRIPTED)
    assert run("eval", "--policy", folder, "--out", tmp_path / "local", *flags) == 0
    with serving(str(folder)) as spec:
        assert run("eval", "--policy", spec, "--out", tmp_path / "served", *flags) == 0
    assert episode_files(tmp_path / "local") == episode_files(tmp_path / "served")
    assert all(record.success for record in load_runs([tmp_path / "local"])[0].records)


@pytest.fixture(scope="module")
def arm_policies(lamps, tmp_path_factory, own_cache):
    """A policy with each head that moves the arm, too little trained to be any good."""
    folder = tmp_path_factory.mktemp("arm_policies")
    for head in ("flow", "l1"):
        flags = ("--head", head, "--episodes", 2, "--resolution", 32, "--width", 8, "--steps", 40)
        assert run("train", lamps[1], "--out", folder / head, *flags) == 0
    return folder


@pytest.mark.parametrize("head", ["flow", "l1"])
def test_a_head_that_moves_the_arm_learns_and_gives_chunks_of_50(head, arm_policies):
    rows = list(csv.DictReader((arm_policies / head / "curves.csv").open()))
    assert float(rows[-1]["loss"]) < 0.7 * float(rows[0]["loss"]) and rows[-1]["accuracy"] == ""
    policy = load_policy(str(arm_policies / head))
    plain = observation()
    chunk = policy.act(plain)
    assert chunk.shape == (50, 7) and np.array_equal(chunk, policy.act(plain))
    for camera in ("image", "wrist_image"):
        assert not np.allclose(
            chunk, policy.act(dataclasses.replace(plain, **{camera: 255 - getattr(plain, camera)}))
        )


def test_a_served_policy_moves_the_arm_as_it_does_in_process(lamps, arm_policies, tmp_path):
    flags = ("--tasks", lamps[0], "--episodes", 2, "--resolution", 32, "--replan", 20, "--workers", 1)
    assert run("eval", "--policy", arm_policies / "flow", "--out", tmp_path / "local", *flags) == 0
    with serving(str(arm_policies / "flow")) as spec:
        assert run("eval", "--policy", spec, "--out", tmp_path / "served", *flags) == 0
    assert episode_files(tmp_path / "local") == episode_files(tmp_path / "served")
    local, served = (load_runs([tmp_path / name])[0].trace("lamps", 1) for name in ("local", "served"))
    assert local.actions.any() and np.array_equal(local.actions, served.actions)


@pytest.mark.full
def test_trained_policies_do_the_same_at_any_batch_size(lamps, trained, arm_policies, tmp_path):
    for name, policy, flags in (
        ("choice", trained, SCRIPTED),
        ("arm", arm_policies / "flow", ("--workers", 1)),
    ):
        for size in (1, 8):
            out = ("--out", tmp_path / f"{name}-{size}", "--batch-size", size)
            assert run("eval", "--policy", policy, "--tasks", lamps[0], "--episodes", 8, *flags, *out) == 0
        one, many = (episode_files(tmp_path / f"{name}-{size}", "*") for size in (1, 8))
        assert len(one) == 16 and one == many


@pytest.fixture
def fake_texts(monkeypatch):
    def embed(texts, model, centred):
        return np.eye(len(texts), 12, dtype=np.float32)

    monkeypatch.setattr(memory_text_loss, "embed_texts", embed)


@pytest.mark.parametrize(("head", "align"), [("choice", "contrastive"), ("flow", "none")])
def test_an_interrupted_training_resumes_to_the_same_bytes(
    head, align, lamps, tmp_path, monkeypatch, command, fake_texts
):
    flags = (
        "train",
        lamps[1],
        *TINY,
        "--episodes",
        4,
        "--steps",
        7,
        "--head",
        head,
        "--align",
        align,
        "--out",
    )
    assert command(*flags, tmp_path / "whole")[0] == 0
    step = Trainer.step

    def interrupted(self, number, progress):
        if number == 3:
            signal.raise_signal(signal.SIGINT)
        return step(self, number, progress)

    monkeypatch.setattr(Trainer, "step", interrupted)
    code, _, err = command(*flags, tmp_path / "cut")
    assert code == 130 and "Step 4 is saved" in err
    monkeypatch.setattr(Trainer, "step", step)
    code, _, err = command("eval", "--policy", tmp_path / "cut", "--out", tmp_path / "run")
    assert code == 2 and "not finished" in err
    code, _, err = command(*flags, tmp_path / "cut", "--seed", 1)
    assert code == 2 and "seed (0 against 1)" in err
    code, _, err = command(*flags, tmp_path / "cut")
    assert code == 0 and "Going on from step 4" in err
    assert command(*flags, tmp_path / "other", "--seed", 1)[0] == 0
    whole, cut, other = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "cut", "other")
    )
    assert whole == cut != other
    assert "already" in command(*flags, tmp_path / "cut")[2]


@pytest.mark.parametrize("align", ["semantic", "contrastive", "framewise"])
def test_an_alignment_loss_falls_only_when_it_has_weight(align, lamps, tmp_path, fake_texts):
    def last_loss(weight):
        flags = ("--steps", 40, "--align", align, "--weight", weight, "--rate", 0.02, "--batch", 4)
        assert run("train", lamps[1], *TINY[:-2], *flags, "--out", tmp_path / str(weight)) == 0
        curve = json.loads((tmp_path / str(weight) / "config.json").read_text())["curve"]
        return np.mean([point["alignment_loss"] for point in curve[-4:]])

    assert last_loss(1) < 0.8 * last_loss(0)


def test_a_budget_in_minutes_ends_and_prints_a_command_that_runs(easy_demos, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    flags = ("--observe", "STATE", "--module", "Oracle", "--tasks", "pointed*", "--minutes", 0.01)
    code, out, _ = command("train", easy_demos, "--out", "expert", *flags)
    assert code == 0 and json.loads(Path("expert/config.json").read_text())["seconds"] >= 0.6
    assert command(*shlex.split(out.splitlines()[-1])[1:], "--episodes", 1, "--workers", 1)[0] == 0
    plan = load_runs(["runs/expert"])[0].plan
    assert plan.policy.startswith("trained:") and (plan.settings.level, plan.settings.memory) == (
        "easy",
        ("oracle",),
    )


def test_the_guides_memory_trains_and_is_loaded_only_when_named(lamps, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("my_memory.py").write_text(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1])
    module = "py:my_memory:Changes"
    flags = ("--observe", "state", "--module", module, "--steps", 2)
    assert command("train", lamps[1], "--out", "mine", *flags)[0] == 0
    flags = ("--out", "run", "--tasks", lamps[0], "--episodes", 1, "--observe", "state", *SCRIPTED)
    code, _, err = command("eval", "--policy", "mine", *flags)
    assert code == 2 and f"mine?module={module}" in err
    assert command("eval", "--policy", f"mine?module={module}", *flags)[0] == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--module", "gur"), "Did you mean 'gru'"),
        (("--module", "py:json:loads"), "no subclass of memobench.learn.Memory"),
        (("--head", "tail"), "Unknown --head"),
        (("--minutes", 1, "--steps", 1), "either --minutes or --steps"),
        (("--minutes", "nan"), "--minutes is nan"),
        (("--resolution", 224), "32, 64, 96, 128"),
        (("--weight", 1), "Give --align too"),
        (("--module", "none", "--align", "semantic"), "no memory to align"),
        (("--device", "abacus"), "--device abacus"),
        (("--workers", 0), "--workers is 0"),
        (("--tasks", "stove-cycle"), "Unknown task"),
    ],
)
def test_a_bad_flag_is_refused_and_leaves_nothing(flags, words, easy_demos, tmp_path, command):
    code, _, err = command("train", easy_demos, "--out", tmp_path / "out", *flags)
    assert code == 2 and words in err and not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(easy_demos, tmp_path, command):
    for name in ("notes.txt", "model.safetensors", "config.json"):
        folder = tmp_path / name.partition(".")[0]
        folder.mkdir()
        (folder / name).write_text("{}")
        code, _, err = command("train", easy_demos, "--out", folder)
        assert code == 2 and "folder" in err and (folder / name).read_text() == "{}"
    with filelock.FileLock(tmp_path / "busy" / ".lock"):
        assert "Another command" in command("train", easy_demos, "--out", tmp_path / "busy")[2]


def rewritten(change):
    def apply(folder):
        path = folder / "config.json"
        path.write_bytes(change(path.read_bytes()))

    return apply


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda folder: (folder / "model.safetensors").write_bytes(b"\x80\x04K\x01."),
            "safetensors is damaged",
        ),
        (lambda folder: (folder / "model.safetensors").unlink(), "lacks config.json or model.safetensors"),
        (lambda folder: shutil.rmtree(folder), "There is no folder"),
        (rewritten(lambda text: text[:100]), "config.json is damaged"),
        (rewritten(lambda text: b"[" * 100_000), "config.json is damaged"),
        (rewritten(lambda text: text.replace(b'"every": 5', b'"every": 6')), "not the one that was saved"),
        (rewritten(lambda text: text.replace(b'"format_version": 1', b'"format_version": 9')), "Upgrade"),
    ],
)
def test_a_damaged_policy_is_refused(damage, words, tmp_path):
    damage(shutil.copytree(SAMPLE, tmp_path / "policy"))
    with pytest.raises(Exception, match=words) as caught:
        load_policy(str(tmp_path / "policy"))
    assert caught.typename == "UsageError"


def test_a_run_goes_on_with_a_moved_policy_and_not_with_another(lamps, trained, tmp_path, command):
    flags = ("--tasks", lamps[0], "--episodes", 1, "--out", tmp_path / "run", *SCRIPTED)
    code, _, err = command("eval", "--policy", SAMPLE, *flags)
    assert code == 2 and "Give --observe state" in err
    flags += ("--observe", "state")
    assert command("eval", "--policy", SAMPLE, *flags)[0] == 0
    moved = shutil.copytree(SAMPLE, tmp_path / "Moved, with spaces")
    rewritten(lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"))(moved)
    assert load_policy(str(moved)).config == load_policy(str(SAMPLE)).config
    assert command("eval", "--policy", moved, *flags)[0] == 0
    code, _, err = command("eval", "--policy", trained, *flags)
    assert code == 2 and "differ in policy" in err


def test_frames_are_drawn_alike_by_workers_and_again_if_their_cache_is_damaged(lamps, tmp_path, monkeypatch):
    collection, config = load_collection([lamps[1]], episodes=4), make_train_config(resolution=32)
    monkeypatch.setattr(cached_frames, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(cached_frames, "_MIN_DEMOS_PER_PROCESS", 2)
    by_workers = training_examples.load_examples(collection, config, 2)
    files = sorted(tmp_path.iterdir())
    files[0].write_bytes(files[0].read_bytes()[:500])
    kept = files[1].stat().st_mtime_ns
    for one, other in zip(by_workers, training_examples.load_examples(collection, config, 1), strict=True):
        np.testing.assert_array_equal(one.history.images, other.history.images)
    assert len(files) == 4 and files[0].stat().st_size > 500 and files[1].stat().st_mtime_ns == kept


def test_only_words_that_most_scenes_of_a_task_use_are_learned():
    scenes = [("fetch", [f"Take the {item}."]) for item in ("egg", "milk", "egg", "jam")] + [
        ("stir", ["Pot"])
    ]
    assert common_words(scenes) == ("pot", "take", "the")
