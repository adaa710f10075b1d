"""The look reaches every command, and every table says which one its numbers are of."""

import json

import pytest
from synthetic_runs import episodes, run_of, stored

from memobench import Settings
from memobench.envs.native.suite import NativeSuite
from memobench.tasks.wordings import built_in_wordings

SERVE = built_in_wordings("Put the carton that lit up most recently on the plate.")


@pytest.fixture
def runs(tmp_path):
    looks = {"a": {}, "b": {"look": "varied"}, "c": {"look": "varied", "unseen": ("rooms",)}}
    records = episodes(["passed passed passed"] * 8)
    return {name: stored(run_of(records, **look), tmp_path / name) for name, look in looks.items()}


@pytest.mark.parametrize("flags", [[], ["--format", "markdown"], ["--format", "tabular"]])
def test_a_table_states_the_look(command, runs, flags):
    def text(*words):
        return " ".join(command("report", *words, *flags)[1].split())

    assert "the plain look in a; the varied look in b; the varied look with unseen rooms in c" in text(
        *runs.values()
    )
    assert "the varied look with unseen rooms" in text(f"method={runs['c']}")
    assert "varied" in text(runs["b"]) and "plain look" not in text(runs["a"])


def test_runs_of_different_looks_are_not_pooled(command, runs, tmp_path):
    code, _, error = command("report", f"method={tmp_path}/[ab]")
    assert code == 2 and "look" in error
    assert "differ in look and unseen" in " ".join(command("compare", runs["a"], runs["c"])[1].split())


def test_a_command_that_makes_no_scene_says_where_the_look_comes_from(command):
    code, _, error = command("export", "demos", "--look=varied")
    assert code == 2 and "Give --look to `collect`" in error


def test_a_task_that_a_held_out_set_leaves_alone_is_named():
    with pytest.warns(
        UserWarning, match="does not test lamp-order, since no question there involves an object"
    ):
        NativeSuite.select("lamp-order,pointed-out").check_tasks(Settings(unseen=("objects",)), 1, False)


@pytest.mark.full
def test_vla_eval_gets_the_look():
    benchmark = pytest.importorskip("memobench.gym.vla_benchmark").MemoryBenchmark(
        "pointed-out", resolution=32, look="varied", unseen=["wordings"]
    )
    assert benchmark.reset({"name": "pointed-out"})[1]["instruction"] in SERVE.held_out


@pytest.mark.full
def test_an_export_has_the_wordings_and_tells_how_to_evaluate(command, tmp_path):
    demos, out = tmp_path / "demos", tmp_path / "set"
    flags = ["--tasks", "pointed-out", "--level", "easy", "--episodes", 7, "--look", "varied"]
    assert command("collect", *flags, "--actions", "delta", "--workers", 1, "--out", demos)[0] == 0
    flags = ["--format", "lerobot-v2", "--resolution", 32, "--drop-watched"]
    assert command("export", demos, *flags, "--workers", 1, "--out", out)[0] == 0
    prompts = {json.loads(line)["task"] for line in (out / "meta" / "tasks.jsonl").read_text().splitlines()}
    assert len(prompts & set(SERVE.seen)) > 1 and prompts.isdisjoint(SERVE.held_out)
    card = (out / "README.md").read_text()
    assert "The scenes have the varied look." in card and "--look varied" in card
