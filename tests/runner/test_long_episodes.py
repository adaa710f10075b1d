"""Long episodes through whole commands: eval, a kill and a resume, export to LeRobot's loader, and train."""

import os
import signal
import subprocess
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from cli_process import episode_files, memobench, running, wait_until
from openpi_server import OpenpiServer
from reader_venvs import python_of

from memobench import Settings, evaluate, load_runs
from memobench.datasets.collection import collect, load_collection
from memobench.datasets.export import export
from memobench.datasets.export_options import parse_options
from memobench.envs.native.replay import render_step
from memobench.policies.clients.openpi_family import PIECE_BYTES

pytestmark = pytest.mark.full

ROOT = Path(__file__).parents[2]
POLICY = """
import zlib
from memobench import Policy

class Digesting(Policy):
    history, cameras, history_cameras = 3, (), ()

    def reset(self):
        self.memory = 0

    def observe(self, frame):
        self.memory = zlib.crc32(frame.state.tobytes() + frame.instruction.encode(), self.memory)

    def choose(self, observation):
        return self.memory % len(observation.options)
"""


@pytest.fixture
def long_tasks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return ROOT / "benchmarks" / "long_tasks"


def test_ten_minutes_of_every_frame_reach_openpis_server_in_pieces(tmp_path):
    with OpenpiServer() as server:
        settings = Settings(delay=600, resolution=48, replan=10)
        run = evaluate(
            f"{server.spec}?history=1", tmp_path, tasks="pointed-out", episodes=1, settings=settings
        )
        counts = [len(request["history/prompt"]) for request in server.requests()]
    assert sum(counts) == run.trace("pointed-out", 0).timeline.queries[-1] + 1 > 12_000
    assert max(counts) * 2 * 48 * 48 * 3 <= PIECE_BYTES


def test_a_run_that_is_killed_in_an_hours_episode_resumes_with_the_same_files(tmp_path):
    (tmp_path / "digesting.py").write_text(POLICY)
    command = (
        "eval", "--policy", f"py:{tmp_path}/digesting.py:Digesting", "--hands", "scripted", "--level", "hard",
        "--tasks", ROOT / "tests" / "continuing_tasks.py", "--episodes", 2, "--workers", 1, "--out",
    )  # fmt: skip
    assert memobench(*command, tmp_path / "whole").returncode == 0
    with running(*command, tmp_path / "killed") as process:
        wait_until(lambda: any("lamps" in str(path) for path in episode_files(tmp_path / "killed")))
        os.killpg(process.pid, signal.SIGKILL)
    assert load_runs([tmp_path / "killed"])[0].missing
    assert memobench(*command, tmp_path / "killed").returncode == 0
    for pattern in ("*.json", "*.npz"):
        assert episode_files(tmp_path / "killed", pattern) == episode_files(tmp_path / "whole", pattern)
    assert load_runs([tmp_path / "killed"])[0].trace("lamps-all-day", 1).steps > 68 * 60 * 20


def test_lerobots_loader_reads_an_hours_demonstration(tmp_path, long_tasks):
    tasks, settings = str(long_tasks / "still_waits.py"), Settings(split="train", level="hard")
    collect(tmp_path / "demos", tasks=tasks, episodes=1, settings=settings, actions="delta", workers=1)
    collection = load_collection([tmp_path / "demos"])
    writer = export(collection, tmp_path / "set", parse_options("lerobot-v3", resolution=32), workers=1)
    assert "--tolerance_s=0.01" in " ".join(writer.training_commands("set"))
    demo = collection.trajectory(collection.demonstrations[0])
    steps = sorted(step + offset for step, _ in demo.trace.acts for offset in (-100, 12, 23))
    script = ROOT / "tests" / "datasets" / "readers" / "read_lerobot_frames.py"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    arguments = tmp_path / "set", tmp_path / "read.npz", *map(str, steps)
    subprocess.run(
        [python_of("lerobot-train"), "-I", script, *arguments], env=os.environ | offline, check=True
    )
    read = np.load(tmp_path / "read.npz")
    assert read["length"] == demo.trace.steps > 3600 * 20
    assert np.array_equal(read["action"], demo.actions[steps]) and np.array_equal(
        read["state"], demo.state[steps]
    )
    for image, step in zip(read["image"], steps, strict=True):
        assert np.abs(image - render_step(demo.trace, step, "agentview", 32).astype(int)).mean() < 8


def test_train_learns_from_many_questions_in_each_demonstration(tmp_path, long_tasks, monkeypatch):
    from memobench.learn.train_config import make_train_config
    from memobench.learn.training_loop import train

    monkeypatch.setattr("memobench.learn.cached_frames.cache_folder", lambda: tmp_path / "cache")
    tasks, settings = str(long_tasks / "many_lamps.py"), Settings(split="train", level="easy")
    collect(tmp_path / "demos", tasks=tasks, episodes=9, settings=settings, actions="delta", workers=1)
    config = make_train_config(steps=100, batch=3, resolution=32, every=20)
    train(load_collection([tmp_path / "demos"]), tmp_path / "policy", config, workers=1)
    settings = Settings(level="easy", hands="scripted", resolution=32)
    run = evaluate(
        str(tmp_path / "policy"), tmp_path / "run", tasks=tasks, episodes=6, settings=settings, workers=1
    )
    passed = [checkpoint.outcome == "passed" for record in run.records for checkpoint in record.checkpoints]
    print(f"{sum(passed)} of {len(passed)} questions")
    assert len(passed) == 54 and fmean(passed) > 0.6  # Chance is a third.
