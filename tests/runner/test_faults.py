"""Real commands, real workers and openpi's real server class, with things going wrong."""

import os
import signal
from contextlib import contextmanager

import psutil
import pytest
from cli_process import episode_files, is_gone, running, wait_until
from openpi_server import OpenpiServer
from server_process import free_port

from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.results.loading import load_runs
from memobench.runner import scheduler
from memobench.runner.evaluate import evaluate

TASK = "pointed-out"
FLAGS = ["--tasks", TASK, "--episodes", "2", "--replan", "10", "--resolution", "32", "--workers", "1"]
OPTIONS = {"tasks": TASK, "episodes": 2, "settings": Settings(replan=10, resolution=32)}


def command(spec, out):
    return ["eval", "--policy", spec, "--out", str(out), *FLAGS]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with OpenpiServer() as server:
        run = evaluate(server.spec, tmp_path_factory.mktemp("run"), workers=1, **OPTIONS)
    assert run.complete and run.plan.renderer != "none"
    return run


@contextmanager
def in_second_episode(undisturbed, out):
    """A command whose worker waits for a reply that never comes."""
    answered = len(undisturbed.trace(TASK, 0).timeline.queries) + 2
    with (
        OpenpiServer("block", after=answered, times=1, seconds=600) as server,
        running(*command(server.spec, out)) as process,
    ):
        wait_until(lambda: len(server.requests()) > answered or process.poll() is not None)
        (worker,) = psutil.Process(process.pid).children()
        yield server, process, worker


def repeat_and_compare(server, out, undisturbed):
    """Only the second episode is missing, and repeating the command gives what an undisturbed run does."""
    assert load_runs([out])[0].records == undisturbed.records[:1]
    server.kill()
    server.start()
    assert main(command(server.spec, out)) == 0
    assert episode_files(out, "*") == episode_files(undisturbed.folders[0], "*")


def test_a_killed_server_leaves_its_episodes_missing(undisturbed, tmp_path):
    with in_second_episode(undisturbed, tmp_path) as (server, process, worker):
        server.kill()
        table, errors = process.communicate(timeout=120)
        assert process.returncode == 1 and is_gone(worker)
        assert table.startswith("Incomplete")
        assert f"127.0.0.1:{server.port}" in errors and "Repeat the command" in errors
        assert "Traceback" not in errors
        repeat_and_compare(server, tmp_path, undisturbed)


def test_a_killed_worker_is_replaced(undisturbed, tmp_path):
    with in_second_episode(undisturbed, tmp_path) as (server, process, worker):
        psutil.Process(process.pid).suspend()  # While the blocked server is restarted.
        worker.kill()
        server.kill()
        server.start()
        psutil.Process(process.pid).resume()
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "signal 9" in errors
    assert episode_files(tmp_path, "*") == episode_files(undisturbed.folders[0], "*")


def test_ctrl_c_is_clean_and_a_second_command_is_kept_out_until_then(undisturbed, tmp_path, capsys):
    with in_second_episode(undisturbed, tmp_path) as (server, process, worker):
        assert main(command(server.spec, tmp_path)) == 2
        assert "Another command is writing" in capsys.readouterr().err
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=120)
        assert process.returncode == 130 and is_gone(worker)
        assert "Repeat the command" in errors and "Traceback" not in errors
        repeat_and_compare(server, tmp_path, undisturbed)


def test_killing_the_command_ends_its_worker_and_unlocks_the_folder(undisturbed, tmp_path):
    with in_second_episode(undisturbed, tmp_path) as (server, process, worker):
        process.kill()
        wait_until(lambda: is_gone(worker), seconds=30)
        repeat_and_compare(server, tmp_path, undisturbed)


@pytest.mark.parametrize(("behaviour", "words"), [("nan", "NaN"), ("misshapen", "(10, 5)")])
def test_bad_actions_are_policy_errors_with_a_message(tmp_path, capsys, behaviour, words):
    with OpenpiServer(behaviour, after=1) as server:
        assert main(command(server.spec, tmp_path)) == 0
    (run,) = load_runs([tmp_path])
    assert [(r.status, r.failure_mode, r.success) for r in run.records] == [
        ("policy_error", "policy_error", False)
    ] * 2
    assert all(checkpoint.outcome == "unreached" for r in run.records for checkpoint in r.checkpoints)
    (line, *_) = (line for line in capsys.readouterr().err.splitlines() if "Policy error" in line)
    assert words in line


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [("block", "raise `timeout`"), ("oversized", "MiB"), ("raise", "CUDA out of memory")],
)
def test_a_server_that_hangs_floods_or_raises_is_given_up(tmp_path, monkeypatch, behaviour, words):
    monkeypatch.setattr(scheduler, "PAUSES", (0,))
    with OpenpiServer(behaviour, after=1, times=2, seconds=2) as server:
        policy = load_policy(server.spec, 0.5 if behaviour == "block" else 60)
        run = evaluate(policy, tmp_path, **OPTIONS)
        policy.close()
    assert run.records == ()
    assert words in run.notes[0]


def test_each_stateful_server_sees_whole_episodes_and_a_dead_one_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "PAUSES", (0, 0, 0))
    with OpenpiServer() as one, OpenpiServer() as dead:
        dead.kill()
        spec = f"{dead.spec},{one.spec}?history=50"
        run = evaluate(spec, tmp_path, workers=4, **OPTIONS | {"episodes": 3})
        resets = [number for number, request in enumerate(one.requests()) if request["reset"]]
        lengths = sorted(b - a for a, b in zip(resets, [*resets[1:], len(one.requests())], strict=True))
    assert run.complete
    assert lengths == sorted(len(run.trace(TASK, index).timeline.queries) for index in range(3))


def test_a_server_that_was_never_there_is_reported_once(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(scheduler, "PAUSES", (0, 0, 0))
    spec = f"openpi://127.0.0.1:{free_port()}"
    assert main([*command(spec, tmp_path), "--episodes", "50"]) == 1
    results, errors = capsys.readouterr()
    assert results.startswith("Incomplete") and f"Gave up on {spec} after 4 faults" in results
    assert errors.count(spec) == 1
