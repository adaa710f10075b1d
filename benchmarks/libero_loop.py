"""Measures `eval --libero-tasks` beside a plain LIBERO loop. Exits with 1 if ours is too slow or unlike."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import libero_packages
import numpy as np
from libero_plain import play_plainly
from measuring import REPLAN, Cost
from speed import CLOCKS, describe_machine, figure, pin_to_one_core, table

from memobench import Observation, Policy, Settings, evaluate
from memobench.libero.install import package_folder
from memobench.libero.protocol import FIRST_SEED
from memobench.sim import gl

TASK = "libero_10/KITCHEN_SCENE3_turn_on_the_stove_and_put_the_moka_pot_on_it.bddl"
META = {
    "memory": [["Unlit."] * 3],
    "operating_type": [[0] * 3],
    "subtask_goals": [["turnon", "flat_stove_1"]],
}
STEPS = 200
TARGET = 3.5


class Replay(Policy):
    def __init__(self, actions: np.ndarray) -> None:
        self.actions = actions

    def reset(self) -> None:
        self.seen: list[Observation] = []

    def act(self, observation: Observation) -> np.ndarray:
        self.seen.append(observation)
        return self.actions[REPLAN * (len(self.seen) - 1) :]


def sweep() -> np.ndarray:
    """The arm circles low over the table, turning its wrist and working its gripper."""
    phase = np.arange(STEPS)[:, None] / 12 + np.arange(7)
    return np.cos(phase) * [0.6, 0.6, 0.4, 0.1, 0.1, 0.3, 1] + [0.06, 0, -0.12, 0, 0, 0, 0]


def play_ours(bddl: Path, policy: Replay) -> Cost:
    """A whole evaluation of one episode, with its result files."""
    cost = Cost()
    with tempfile.TemporaryDirectory() as folder:
        task = Path(folder, "temporal", "stove")
        task.mkdir(parents=True)
        shutil.copy(bddl, task / "task_config.bddl")
        (task / "task_config.meta.json").write_text(json.dumps(META))

        def play(out: str, steps: int) -> None:
            evaluate(
                policy, Path(folder, out), libero_tasks=task, episodes=1, max_steps=steps,
                settings=Settings(replan=REPLAN), progress=False,
            )  # fmt: skip

        play("warm-up", 1)
        with cost.timing():
            play("run", STEPS)
    return cost


def main() -> int:
    sys.path.append(str(libero_packages.set_up()))
    pin_to_one_core()
    bddl, policy = package_folder() / "bddl_files" / TASK, Replay(sweep())
    ours, plain = play_ours(bddl, policy), play_plainly(bddl, FIRST_SEED, policy.actions)
    plain["state"] = plain["state"].astype(np.float32)
    alike = all(
        np.array([getattr(seen, name) for seen in policy.seen]).tobytes() == plain[name][::REPLAN].tobytes()
        for name in ("image", "wrist_image", "state")
    )
    ratios = [float(plain[clock]) / getattr(ours, clock) for clock in CLOCKS]
    met = min(ratios) >= TARGET
    header = [
        "One core",
        "Plain loop, CPU",
        "memobench, CPU",
        "Ratio, CPU",
        "Ratio, wall",
        "Target",
        "Verdict",
    ]
    row = [
        f"An episode of {STEPS} steps at replan {REPLAN}",
        *(f"{figure(seconds)} s" for seconds in (float(plain["cpu"]), ours.cpu)),
        *(f"{figure(ratio)}×" for ratio in (*ratios, TARGET)),
        "met" if met else "**missed**",
    ]
    verdict = "are byte-identical" if alike else "**differ**"
    note = f"The frames and states of all {len(policy.seen)} queries {verdict}."
    print(table([header, row]), f"{note} {describe_machine()}, {gl.renderer()}.", sep="\n\n")
    return 0 if met and alike else 1


if __name__ == "__main__":
    sys.exit(main())
