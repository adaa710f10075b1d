import json
import os
import sys

import numpy as np
import psutil
import pytest
from cli_process import episode_files
from still_policies import Still

from memobench.core.settings import Settings
from memobench.envs.native.suite import NativeSuite
from memobench.errors import BenchmarkError, InfrastructureError, UsageError
from memobench.files import PARTIAL
from memobench.results.loading import load_runs
from memobench.results.plan import EpisodeId
from memobench.results.store import Store
from memobench.runner import scheduler
from memobench.runner.evaluate import evaluate
from memobench.runner.evaluation_job import EvaluationJob
from memobench.runner.job import Worker

TASK = "pointed-out"
SECOND = EpisodeId(TASK, 1)


def play(policy, out, **options):
    return evaluate(policy, out, **{"tasks": TASK, "episodes": 3, **options})


def test_an_episode_is_the_same_alone_after_others_and_on_any_number_of_workers(tmp_path):
    def run(name, **options):
        options = {"tasks": f"{TASK},moved-between-drawers", "episodes": 5, **options}
        return play("lesion:no-update+clumsy", tmp_path / name, **options)

    children = psutil.Process().children()
    one, three = run("one", workers=1), run("three", workers=3)
    alone = run("alone", tasks=TASK, shard=(4, 5))
    assert one.complete and one.plan == three.plan
    assert episode_files(tmp_path / "one", "*") == episode_files(tmp_path / "three", "*")
    assert [record.index for record in alone.records] == [4]
    assert episode_files(tmp_path / "alone", "*").items() <= episode_files(tmp_path / "one", "*").items()
    assert len({one.trace(TASK, index).poses.tobytes() for index in range(5)}) == 5
    assert psutil.Process().children() == children


def test_shards_merge_to_the_whole_run_with_its_traces(tmp_path):
    whole = play(Still(), tmp_path / "whole")
    parts = [play(Still(), tmp_path / str(part), shard=(part, 4)) for part in range(4)]
    assert [len(part.records) for part in parts] == [0, 1, 1, 1]
    (merged,) = load_runs([part.folders[0] for part in parts])
    assert (merged.plan, merged.records) == (whole.plan, whole.records)
    np.testing.assert_array_equal(merged.trace(TASK, 2).poses, whole.trace(TASK, 2).poses)


def test_resuming_plays_only_what_is_missing_or_truncated(tmp_path, capsys):
    policy = Still()
    attributes = set(vars(policy))
    play(policy, tmp_path)
    assert "Played 3 episodes" in capsys.readouterr().err
    files = episode_files(tmp_path, "*")
    assert play(policy, tmp_path).complete and policy.episodes == 3

    store = Store(tmp_path)
    store.record_path(EpisodeId(TASK, 0)).unlink()
    os.truncate(store.record_path(SECOND), 100)
    store.episodes_path.joinpath(TASK, f"0002.json{PARTIAL}").write_text("{")
    assert play(policy, tmp_path).notes == ()
    assert (policy.episodes, episode_files(tmp_path, "*")) == (5, files)
    assert "0001.json is damaged" in capsys.readouterr().err
    assert set(vars(policy)) == attributes


@pytest.mark.parametrize(
    ("options", "edit", "words"),
    [
        ({"settings": Settings(replan=8)}, {}, r"replan \(5 against 8\)"),
        ({"episodes": 2}, {}, r"episodes \(3 against 2\)"),
        ({"shard": (0, 3)}, {}, r"shard \(1/3 against 0/3\)"),
        ({}, {"renderer": "egl: elsewhere"}, r"renderer \(egl: elsewhere against none\)"),
        ({}, {"versions": {"mujoco": "3.4.0"}}, r"mujoco \(3.4.0 against 3.3.7\)"),
    ],
)
def test_resuming_something_else_is_refused_and_changes_nothing(tmp_path, options, edit, words):
    play(Still(), tmp_path, shard=(1, 3))
    store = Store(tmp_path)
    store.plan_path.write_text(plan := json.dumps(json.loads(store.plan_path.read_text()) | edit))
    os.truncate(store.record_path(SECOND), 0)
    files = episode_files(tmp_path, "*")
    with pytest.raises(UsageError, match=words):
        play(Still(), tmp_path, **{"shard": (1, 3), **options})
    assert (store.plan_path.read_text(), episode_files(tmp_path, "*")) == (plan, files)


def test_episodes_without_their_plan_are_not_adopted(tmp_path):
    play(Still(), tmp_path, episodes=1)
    (tmp_path / "run.json").unlink()
    with pytest.raises(UsageError, match=r"no run\.json"):
        play(Still(), tmp_path, episodes=1)


def test_a_folder_with_no_scored_episode_accepts_other_settings(tmp_path):
    with pytest.raises(UsageError, match="replan"):
        play(Still(), tmp_path, episodes=1, settings=Settings(replan=101))
    assert play(Still(), tmp_path, episodes=1).complete


def test_an_exception_in_the_model_is_retried_and_never_scored(tmp_path, monkeypatch):
    def fail_on(*counts):
        def before(count):
            if count in counts:
                raise RuntimeError("CUDA out of memory")

        return Still(before)

    monkeypatch.setattr(scheduler, "PAUSES", (0, 0, 0))
    run = play(fail_on(2, 3, 4), tmp_path, episodes=2)
    assert (run.missing, run.records[0].status) == ([SECOND], "ok")
    assert "after 3 attempts" in run.notes[0] and "CUDA out of memory" in run.notes[0]
    assert play(fail_on(1), tmp_path, episodes=2).complete


def test_a_benchmark_error_stops_the_run_with_the_key(tmp_path, monkeypatch):
    from memobench.envs.native.env import NativeEnv

    def break_records(count):
        if count == 2:
            monkeypatch.setattr(NativeEnv, "record", lambda self: 1 / 0)

    with pytest.raises(BenchmarkError, match=rf"{TASK}\b.*\b1\b"):
        play(Still(break_records), tmp_path)
    assert len(episode_files(tmp_path)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs the device that is always full")
@pytest.mark.parametrize("suffix", ["npz", "json"])
def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path, suffix):
    def fill(count):
        if count == 2:
            (tmp_path / "episodes" / TASK / f"0001.{suffix}{PARTIAL}").symlink_to("/dev/full")

    with pytest.raises(InfrastructureError, match=r"No space left on device.*repeat the command"):
        play(Still(fill), tmp_path, episodes=2)
    (run,) = load_runs([tmp_path])
    assert (run.missing, run.notes) == ([SECOND], ())
    assert play(Still(), tmp_path, episodes=2).complete


def test_policy_time_is_measured_apart_from_simulator_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    job = EvaluationJob("", 1, NativeSuite.select(TASK), Settings())
    job.policy = Still(lambda count: now.__setitem__(0, now[0] + 7))
    finished = Worker(job).handle(SECOND)
    assert (finished.policy_seconds, finished.simulator_seconds) == (7, 0)


@pytest.mark.parametrize(
    ("policy", "options", "words"),
    [
        (Still(), {"workers": 2}, "py:module:name"),
        (Still(), {"backend": "ray"}, "py:module:name"),
        (Still, {}, "instance"),
    ],
)
def test_a_policy_object_cannot_use_workers_or_ray(tmp_path, policy, options, words):
    with pytest.raises(UsageError, match=words):
        play(policy, tmp_path, **options)
