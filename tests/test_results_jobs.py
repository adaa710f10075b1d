"""The job runner and the intervals of `make results`."""

import random
import runpy
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

from memobench import Settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.observations import Observer
from memobench.tasks.registry import select_tasks

FOLDER = Path(__file__).parents[1] / "benchmarks" / "memories"
SCRIPT = """
import sys, time
from functools import partial
from pathlib import Path
sys.path.insert(0, {folder!r})
from jobs import Job, cpu_seconds, run_jobs

def note(work, name):
    with (work / "log").open("a") as log:
        log.write(name)
    end = time.process_time() + 0.1
    while time.process_time() < end:
        pass
    assert name != "b" or (work / "mended").exists()

if __name__ == "__main__":
    work = Path(sys.argv[1])
    needs = {{"c": ["x/b"], "a": [], "b": ["x/a"], "d": []}}
    left = run_jobs([Job(f"x/{{n}}", partial(note, name=n), needs[n]) for n in needs], work, 1)
    print(*left, cpu_seconds(work, "x/b"))
"""


def test_jobs_run_once_in_order_and_resume_after_a_failure(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(folder=str(FOLDER)))

    def run():
        *left, seconds = subprocess.run(
            [sys.executable, script, tmp_path], capture_output=True, text=True, check=True
        ).stdout.split()
        return left, float(seconds), (tmp_path / "log").read_text()

    left, first, log = run()
    assert (left, log) == (["x/c", "x/b"], "abd")
    (tmp_path / "mended").touch()
    left, both, log = run()
    assert (left, log) == ([], "abdbc") and both > first >= 0.1


def test_an_interval_over_seeds_and_scenes_holds_the_truth():
    estimate, rng, held = runpy.run_path(str(FOLDER / "estimates.py"))["estimate"], random.Random(0), 0
    for _ in range(200):
        ease = {(task, scene): rng.gauss(0, 0.15) for task in "abcdef" for scene in range(3)}
        samples = [
            (
                [
                    SimpleNamespace(task=t, scene=s, score=skill + e + rng.gauss(0, 0.2))
                    for (t, s), e in ease.items()
                ],
            )
            for skill in (rng.gauss(0.5, 0.05) for _ in range(3))
        ]
        found = estimate(lambda records: fmean(record.score for record in records), samples)
        held += found.low <= 0.5 <= found.high
    assert 186 <= held < 200


def test_shared_observations_are_those_that_are_found_anew(monkeypatch):
    (task,) = select_tasks("shell-game")

    def watched(index, **settings):
        env, seen = NativeEnv(task, index, Settings(observe="state", **settings)), []
        while env.watching:
            env.step()
            if env.time % 20 == 0:
                seen.append(env.frame(("agentview",)).objects)
        return seen

    def all_watched():
        return [watched(0), watched(1), watched(0, perturb=("occlusion",)), watched(0)]

    expected, shared = all_watched(), runpy.run_path(str(FOLDER / "shared_observations.py"))
    monkeypatch.setattr(Observer, "_visible_objects", shared["_find_once"])
    assert all_watched() == expected and expected[0] not in expected[1:3]
    assert 0 < sum(map(len, shared["_by_scene"].values())) < sum(map(len, expected))
