"""Measures LIBERO at its best: driven by `eval --libero-tasks`, which draws only the frames that it sends."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from measuring import LIBERO_TASK, REPLAN, Cost, cpu_seconds

from memobench import Observation, Policy, Settings, evaluate
from memobench.envs.libero.installation import package_folder

META = {
    "memory": [["Unlit."] * 3],
    "operating_type": [[0] * 3],
    "subtask_goals": [["turnon", "flat_stove_1"]],
}
STEPS = 200


class Sweep(Policy):
    """The arm circles low over the table, turning its wrist and working its gripper."""

    def __init__(self) -> None:
        phase = np.arange(STEPS)[:, None] / 12 + np.arange(7)
        self.actions = np.cos(phase) * [0.6, 0.6, 0.4, 0.1, 0.1, 0.3, 1] + [0.06, 0, -0.12, 0, 0, 0, 0]

    def reset(self) -> None:
        self.seen: list[Observation] = []
        self.clocks: list[tuple[float, float]] = []

    def act(self, observation: Observation) -> np.ndarray:
        self.seen.append(observation)
        self.clocks.append((cpu_seconds(), time.perf_counter()))
        return self.actions[REPLAN * (len(self.seen) - 1) :]

    def between_queries(self) -> Cost:
        """Returns the cost from the first query to the last, which excludes building the scene."""
        cpu, wall = np.subtract(self.clocks[-1], self.clocks[0]).tolist()
        return Cost(cpu, wall, REPLAN * (len(self.clocks) - 1))


def bddl_file() -> Path:
    return package_folder() / "bddl_files" / "libero_10" / f"{LIBERO_TASK}.bddl"


def play(policy: Sweep) -> Cost:
    """A whole evaluation of one episode, with its result files."""
    cost = Cost()
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "temporal", "stove")
        task.mkdir(parents=True)
        shutil.copy(bddl_file(), task / "task_config.bddl")
        (task / "task_config.meta.json").write_text(json.dumps(META))

        def episode(out: str, steps: int) -> None:
            evaluate(
                policy, Path(folder, out), libero_tasks=task, episodes=1, max_steps=steps,
                settings=Settings(replan=REPLAN), progress=False,
            )  # fmt: skip

        episode("warm-up", 1)
        with cost.timing():
            episode("run", STEPS)
    return cost


if __name__ == "__main__":
    play(sweep := Sweep())
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(sweep.between_queries()))
