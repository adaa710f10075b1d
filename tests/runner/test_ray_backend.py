"""`--backend ray` on two real nodes, all on loopback."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from cli_process import episode_files, running, wait_until
from openpi_server import OpenpiServer
from server_process import free_port
from still_policies import Still

from memobench.runner.evaluate import evaluate

pytestmark = pytest.mark.full

TASK = "pointed-out"


@pytest.fixture
def home(monkeypatch):
    """A home of Ray's own, with a short path, since its sockets go there."""
    folder = Path(tempfile.mkdtemp(prefix="ray"))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("RAY_TMPDIR", str(folder))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this keeps to loopback.
    monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    monkeypatch.setenv("GATE", str(folder))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def second_node(home, monkeypatch):
    command = [sys.executable, "-m", "ray_cluster"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        try:
            address, raylet = cluster.stdout.readline().split()
            monkeypatch.setenv("RAY_ADDRESS", address)
            yield psutil.Process(int(raylet))
        finally:
            kill(family(cluster))


def test_killing_a_node_gives_the_records_of_a_local_run(home, second_node, tmp_path):
    flags = ["--policy", "py:still_policies:gated", "--tasks", TASK, "--episodes", 8, "--workers", 2]
    with running("eval", *flags, "--backend", "ray", "--out", tmp_path / "ray") as process:
        wait_until(lambda: len(list(home.glob("*.pid"))) == 2 or process.poll() is not None)
        victims = family(second_node)
        playing = {int(path.stem) for path in home.glob("*.pid")}
        assert len(playing & {victim.pid for victim in victims}) == 1
        assert len(episode_files(tmp_path / "ray")) == 2
        kill(victims)
        (home / "open").touch()
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert "Not scored" not in errors  # Ray's own retry did it.
    assert evaluate(Still(), tmp_path / "local", tasks=TASK, episodes=8).complete
    assert episode_files(tmp_path / "ray", "*") == episode_files(tmp_path / "local", "*")


def test_a_dead_address_is_refused(home, tmp_path):
    with running("eval", "--policy", "expert", "--backend", "ray", "--out", tmp_path / "run") as process:
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 2 and os.environ["RAY_ADDRESS"] in errors


def test_a_server_is_shown_the_same_pixels_as_in_a_local_run(second_node, tmp_path):
    flags = ["--tasks", TASK, "--episodes", 3, "--replan", 10, "--resolution", 64]
    with OpenpiServer("echo") as server:
        for backend in ("ray", "local"):
            where = ["--backend", backend, "--out", tmp_path / backend]
            with running("eval", "--policy", server.spec, *flags, *where) as process:
                _, errors = process.communicate(timeout=300)
            assert process.returncode == 0, errors
    assert len(episode_files(tmp_path / "ray")) == 3
    assert episode_files(tmp_path / "ray", "*") == episode_files(tmp_path / "local", "*")


def test_demonstrations_are_the_same_as_those_collected_locally(second_node, tmp_path):
    for backend in ("ray", "local"):
        where = ["--backend", backend, "--out", tmp_path / backend]
        with running("collect", "--tasks", TASK, "--episodes", 4, *where) as process:
            summary, errors = process.communicate(timeout=300)
        assert process.returncode == 0 and "4 demonstrations" in summary, errors
    assert episode_files(tmp_path / "ray", "*") == episode_files(tmp_path / "local", "*")


def test_a_policy_from_the_working_folder_that_hangs_is_stopped(second_node, tmp_path, monkeypatch):
    source = "import argparse, time\nargparse.ArgumentParser().parse_args()\ndef load(): time.sleep(600)\n"
    (tmp_path / "slow.py").write_text(source)
    (tmp_path / "mujoco.py").write_text("raise SystemExit('A stray file was imported.')")
    monkeypatch.chdir(tmp_path)
    flags = ["--policy", "py:slow:load", "--tasks", TASK, "--episodes", 1, "--timeout", 0.1]
    with running("eval", *flags, "--backend", "ray", "--out", "run") as process:
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 1 and "did not load within 1 s" in errors, errors
