"""Policies that raise, hang, or are written as if they owned the process."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from cli_process import running
from synthetic_frames import observation

import memobench
from memobench.core.time_limit import CallClock
from memobench.runner import scheduler

ONE = {"tasks": "pointed-out", "episodes": 1, "progress": False}
FLAGS = ["--tasks", "pointed-out", "--episodes", "1"]
OWNER = """
import argparse, asyncio, io, multiprocessing, os, signal, sys
import memobench
argparse.ArgumentParser().parse_args()
os.chdir("weights")
sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
import yaml

async def infer():
    return [[0, 0, yaml.SIBLING, 0, 0, 0, -1]] * 100

class Owner(memobench.Policy):
    cameras = ()
    def act(self, observation):
        assert os.path.exists("model") and sys.stdin.read() == "" and len(sys.argv) == 1
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print("Thinking.")
        first = float(observation.state[2])
        observation.state[:] += 1
        return [[first / 100, *action[1:]] for action in asyncio.run(infer())]
"""
FAULTY = """
import re, sys, time
import memobench

class Hangs(memobench.Policy):
    cameras, calls = (), 0
    def act(self, observation):
        self.calls += 1
        if self.calls > 1:
            re.match("(a+)+b", "a" * 99)  # No other thread can run meanwhile.
        return [[0] * 7] * 5

class Raises(Hangs):
    def act(self, observation):
        return deep_in_the_model()

def deep_in_the_model():
    return {}["layer"]

def never_loads():
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    for name, text in {
        "owner.py": OWNER,
        "faulty.py": FAULTY,
        "yaml.py": "SIBLING = 0.1",
        "weights/model": "",
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(scheduler, "PAUSES", ())
    yield tmp_path
    sys.modules.pop("faulty", None)


class Calls(memobench.Policy):
    cameras = ()

    def __init__(self, function):
        self.function = function

    def act(self, observation):
        self.function()
        return np.zeros((5, 7))


def litter(folder):
    for name in ("random", "numpy", "tyro", "glfw", "OpenGL", "signal", "fast_simplification"):
        (folder / f"{name}.py").write_text("raise SystemExit('A stray file was imported.')")
    for name in ("memobench", "expert", "pointed-out"):
        (folder / name).mkdir()


@pytest.mark.parametrize("name", ["eval", pytest.param("doctor", marks=pytest.mark.full)])
def test_a_policy_that_owns_the_process_runs_among_stray_files(folder, name, monkeypatch):
    litter(folder)
    monkeypatch.delenv("MEMOBENCH_GL", raising=False)
    out = ["--out", "run"] if name == "eval" else []
    with running(name, "--policy", "py:owner:Owner", *FLAGS, *out) as process:
        results, errors = process.communicate(timeout=200)
    assert process.returncode == 0, results + errors
    assert "Thinking" not in results
    if out:
        assert [record.status for record in memobench.load_runs(["run"])[0].records] == ["ok"]
    else:
        assert "gets the same reply" in results


def test_it_can_be_served():
    with running("serve", "--policy", "py:owner:Owner", "--port", "0") as process:
        client = memobench.load_policy(process.stdout.readline())
        client.reset()
        assert client.act(observation())[0, 2] == 0.1
        client.close()
        process.terminate()
        assert process.wait(30) == 0


def test_a_pool_imports_nothing_from_the_working_folder(folder):
    litter(folder)
    code = "from memobench.process_pool import *; print(*map_in_processes(abs, [-1, -2], 2))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "1 2\n"


def test_a_file_beside_the_policy_does_not_replace_what_others_import(folder):
    (folder / "colorsys.py").write_text("raise SystemExit")
    code = "import memobench as m; m.load_policy('py:faulty:Hangs'); import colorsys as c; print(c.ONE_THIRD)"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).startswith("0.33")


def test_an_objects_chdir_does_not_move_the_run(folder):
    run = memobench.evaluate(Calls(lambda: os.chdir(folder / "weights")), "run", **ONE)
    assert run.complete and Path.cwd() == folder and not (folder / "weights/run").exists()


def test_changing_a_frames_arrays_changes_no_later_frame():
    env = memobench.make_env("pointed-out", resolution=32, flat=True)
    first, _ = env.reset(seed=0)
    kept = {name: array.copy() for name, array in first.items()}
    for array in first.values():
        array[:] = 0
    assert all(np.array_equal(array, kept[name]) for name, array in env.reset(seed=0)[0].items())


@pytest.mark.parametrize("as_object", [False, True])
def test_an_exception_is_shown_with_its_traceback_and_not_scored(capfd, as_object):
    spec = "py:faulty:Raises"
    run = memobench.evaluate(memobench.load_policy(spec) if as_object else spec, "run", **ONE)
    errors = capfd.readouterr().err
    assert not run.records and "KeyError" in run.notes[0]
    assert "Traceback" in errors and "in act" in errors and "in deep_in_the_model" in errors


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("study oracle --out s --policy py:faulty:deep_in_the_model", 2),
        ("doctor --policy py:faulty:deep_in_the_model", 2),
        ("doctor --policy py:faulty:Raises", 1),
    ],
)
def test_other_commands_show_the_traceback(command, arguments, code):
    found, _, errors = command(*arguments.split(), *FLAGS)
    assert found == code and "Traceback" in errors and '{}["layer"]' in errors


def test_sys_exit_in_an_object_does_not_end_the_caller():
    run = memobench.evaluate(Calls(lambda: sys.exit(0)), "run", **ONE)
    assert not run.records and "sys.exit" in run.notes[0]


def test_a_worker_that_hangs_in_native_code_is_stopped(capfd):
    run = memobench.evaluate("py:faulty:Hangs", "run", timeout=0.5, **ONE)
    assert not run.records and "`act` did not return within 0.5 s" in run.notes[0]
    assert 'faulty.py", line 10 in act' in capfd.readouterr().err


@pytest.mark.parametrize("name", ["eval --out run", "study oracle --out run", "doctor"])
def test_loading_has_a_limit_and_is_not_repeated(command, monkeypatch, name):
    monkeypatch.setattr(scheduler, "PAUSES", (600,))
    code, *output = command(*name.split(), "--policy", "py:faulty:never_loads", "--timeout", "0.05", *FLAGS)
    assert code == 1 and "did not load within 0.5 s" in "".join(output)


def test_an_object_that_hangs_is_not_scored_even_if_it_catches_everything():
    def hang():
        try:
            time.sleep(600)
        except BaseException:
            return

    run = memobench.evaluate(Calls(hang), "run", timeout=0.02, **ONE)
    assert not run.records and "did not return within 0.2 s" in run.notes[0]


def test_loading_and_the_first_call_of_each_method_get_longer():
    clock = CallClock(1)
    names = ["load", "load", "reset", "act", "act", "reset", "choose"]
    assert [clock.start(name) for name in names] == [10, 10, 10, 10, 1, 1, 10]
