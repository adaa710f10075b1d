"""Version 1 of a task can still be selected, and what was stored on it goes on with it."""

import json
import shutil
from pathlib import Path

import gymnasium
import pytest

import memobench.gym  # noqa: F401 (it registers the ids)
from memobench import Policy, UsageError, evaluate, load_runs
from memobench.datasets.collection import collect, load_collection
from memobench.tasks.registry import select_tasks

SAMPLES = Path(__file__).parents[1] / "samples"


class First(Policy):
    history, cameras, history_cameras = 100, (), ()

    def choose(self, observation):
        return 0


def versions(selector):
    return {task.name: task.version for task in select_tasks(selector)}


def test_a_version_can_follow_a_name_a_family_or_a_glob():
    assert versions("lamp-order") == versions("lamp-order@2") == {"lamp-order": 2}
    assert versions("Lamp_Order@1") == versions("lamp-*@1") == {"lamp-order": 1}
    assert versions("spatial@1") == dict.fromkeys(versions("spatial"), 1)
    assert list(versions("all@1").items()) == [(name, 1) for name in versions(None)]
    assert versions("all@2") == versions(None) and versions(None)["fetch-from-drawer"] == 1
    assert versions("assembly@1,all") == versions(None) | {"assembly": 1}


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("lamp-order@3", "no version 3 of lamp-order. Give @1 or @2"),
        ("all@0", "no version 0"),
        ("fetch-from-drawer@2", "no version 2"),
        ("lamp-order@1,temporal@2", "versions 1 and 2 of lamp-order"),
        ("lamp-order@one", "Unknown task"),
    ],
)
def test_a_version_that_cannot_be_played_is_refused(selector, words):
    with pytest.raises(UsageError, match=words):
        select_tasks(selector)


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_each_version_has_a_gymnasium_id():
    envs = [gymnasium.make(f"memobench/lamp-order-v{version}").unwrapped for version in (1, 2)]
    assert [env._task for env in envs] == [*select_tasks("lamp-order@1"), *select_tasks("lamp-order")]


def test_a_released_run_resumes_on_version_1_and_says_so(command, tmp_path):
    out = shutil.copytree(SAMPLES / "run-v1", tmp_path / "run")
    (stored,) = load_runs([out])[0].records
    (out / "episodes" / "pointed-out" / "0000.json").rename(out / "episodes" / "pointed-out" / "0001.json")
    flags = "eval", "--policy", "expert", "--episodes", 1, "--workers", 1, "--out", out
    code, _, err = command(*flags, "--tasks", "pointed-out")
    assert code == 0 and "begun on version 1 of pointed-out, and resumes on that" in err
    (played,) = load_runs([out])[0].records
    assert played.success and played.watch_steps == stored.watch_steps
    code, _, err = command(*flags, "--tasks", "pointed-out@2")
    assert code == 2 and "the version of pointed-out (1 against 2)" in err


def test_a_collection_and_a_study_resume_on_version_1(command, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    collect(tmp_path / "demos", tasks="lamp-order@1", episodes=1, actions="delta", workers=1)
    again = collect(tmp_path / "demos", tasks="lamp-order", episodes=1, actions="delta", workers=1)
    assert again.plan.tasks[0].version == 1 and "resumes on that" in capsys.readouterr().err
    assert load_collection([tmp_path / "demos"], "temporal@1").demonstrations
    with pytest.raises(UsageError, match="are of version 1 of lamp-order, not 2"):
        load_collection([tmp_path / "demos"], "lamp-order@2")

    flags = (
        "study",
        "forgetting",
        "--policy",
        "py:test_versions:First",
        "--hands",
        "scripted",
        "--episodes",
        1,
    )
    flags += "--workers", 1, "--out", tmp_path / "study"
    assert command(*flags, "--at", "0,1", "--tasks", "lamp-order@1")[0] == 0
    shutil.rmtree(min((tmp_path / "study").glob("*/")))
    code, _, err = command(*flags, "--at", "0,1", "--tasks", "lamp-order")
    assert code == 0 and err.count("resumes on that") == 1
    assert [run.plan.tasks[0].version for run in load_runs(list((tmp_path / "study").glob("*/")))] == [1] * 4


def test_runs_of_different_versions_are_not_merged_or_compared(command, tmp_path):
    runs = [tmp_path / "old", tmp_path / "new"]
    for part, (out, tasks) in enumerate(zip(runs, ("pointed-out@1", "pointed-out"), strict=True)):
        evaluate("expert", out, tasks=tasks, episodes=1, workers=1, progress=False)
        evaluate("expert", tmp_path / str(part), tasks=tasks, episodes=2, shard=(part, 2), workers=1)
    code, _, err = command("compare", *runs)
    assert code == 2 and "version 1" in err and "version 2" in err
    code, out, err = command("report", *runs)
    assert code == 0 and "ran different versions of 1 task" in " ".join((out + err).split())
    with pytest.raises(UsageError, match="the version of pointed-out"):
        load_runs([tmp_path / "0", tmp_path / "1"])


@pytest.mark.parametrize(("tasks", "warned"), [("lamp-order", True), ("lamp-order@1", False)])
def test_a_policy_that_was_trained_on_another_version_is_pointed_out(command, tmp_path, tasks, warned):
    policy = shutil.copytree(SAMPLES / "policy-v1", tmp_path / "policy")
    config = json.loads((policy / "config.json").read_bytes())
    config["source"]["tasks"] = {"lamp-order": 1}
    (policy / "config.json").write_text(json.dumps(config))
    flags = "--observe", "state", "--hands", "scripted", "--episodes", 1, "--out", tmp_path / "run"
    code, _, err = command("eval", "--policy", policy, "--tasks", tasks, "--workers", 1, *flags)
    assert code == 0 and ("trained on version 1 of lamp-order" in err) == warned
