"""Measures how often the judge blames memory for a failure of the hands.

The agent has perfect memory. It follows the expert's own path, shifted by an aiming error that is drawn for
each act, and it does not notice a miss, like a policy that executes a chunk of actions. So each of its
failures that is called a memory failure is misjudged.

    python benchmarks/aiming_errors.py --episodes 16
"""

import random
from collections import Counter, defaultdict
from functools import partial

import numpy as np
import tyro

from memobench import Settings
from memobench.core.policy import BuiltinPolicy
from memobench.core.record import MEMORY_FAILURES
from memobench.core.rollout import step_until_done
from memobench.core.scene import POSITION_SCALE
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.scripted_executor import ScriptedExecutor, right_choice
from memobench.process_pool import map_in_processes, usable_cores
from memobench.tasks.registry import select_tasks

ERRORS = {1: (0.01, 0.01, 0.005), 2: (0.02, 0.02, 0.01), 3: (0.03, 0.03, 0.01)}
"""By its name in centimetres, the standard deviation of the error in x, y and z, in metres."""
COUNTING_TASKS = ("count-flashes", "microwave-cycles")
LIMIT = 0.05


def expert_paths(task, index, settings, choose=right_choice):
    """Returns, for each act segment, the expert's actions and where its hand was before each."""
    env, paths = NativeEnv(task, index, settings), defaultdict(list)
    executor = ScriptedExecutor(env, choose)

    def action():
        paths[env.segment].append((executor.action(), env.world.hand.copy()))
        return paths[env.segment][-1][0]

    step_until_done(env, action)
    return paths


class OffTargetAgent:
    """A `PrivilegedPolicy` that follows `paths`, shifted by an error of the given standard deviation."""

    action_mode, reads_event_log = "delta", True

    def __init__(self, paths, deviation):
        self._paths, self._deviation = paths, deviation

    def attach(self, env):
        self._env, self._segment = env, None

    def action(self):
        env = self._env
        if self._segment != env.segment:
            rng = random.Random(f"{env.key}/{env.segment}/aim/{self._deviation}")
            self._segment, self._start = env.segment, env.time
            self._error = np.array([rng.gauss(0, deviation) for deviation in self._deviation])
        path, step = self._paths[env.segment], env.time - self._start
        action, hand = path[min(step, len(path) - 1)]
        action = action.copy() if step < len(path) else np.append(np.zeros(6), action[6])
        action[:3] += (hand + self._error - env.world.hand) / POSITION_SCALE
        return np.clip(action, -1, 1)


def play(split, episode):
    """Returns the episode's record at each size of error."""
    (task,), settings = select_tasks(episode[0]), Settings(split=split)
    paths = expert_paths(task, episode[1], settings)
    agents = {size: BuiltinPolicy(OffTargetAgent(paths, deviation)) for size, deviation in ERRORS.items()}
    return {size: run_episode(task, episode[1], agent, settings)[0] for size, agent in agents.items()}


def main(
    episodes: int = 16,
    counting_episodes: int = 60,
    split: str = "val",
    tasks: str | None = None,
    workers: int = 0,
) -> int:
    """Prints the misjudged share of failures by family. Exits with 1 if one reaches 5%."""
    keys = [
        (task.name, index)
        for task in select_tasks(tasks)
        for index in range(max(episodes, counting_episodes * (task.name in COUNTING_TASKS)))
    ]
    failures, misjudged = Counter(), Counter()
    for records in map_in_processes(partial(play, split), keys, workers or usable_cores(), chunksize=4):
        for size, record in records.items():
            groups = [record.family] * (record.index < episodes) + ["counting"] * (
                record.task in COUNTING_TASKS
            )
            wrong = record.failure_mode in MEMORY_FAILURES
            failures.update((group, size) for group in groups if not record.success)
            misjudged.update((group, size) for group in groups if wrong)
            if wrong:
                last = [c for c in record.checkpoints if c.chosen][-1]
                how = "committed to" if last.committed else "attempted"
                print(f"{record.task} {record.index}, {size} cm: {how} {last.chosen} for {last.expected[0]}")
    print("\n| Failures called memory failures |", *(f"{size} cm |" for size in ERRORS))
    print("|---|" + "--:|" * len(ERRORS))
    for group in dict.fromkeys(group for group, _ in failures):
        print(f"| {group} |", *(f"{misjudged[group, size]} of {failures[group, size]} |" for size in ERRORS))
    return int(any(misjudged[cell] >= LIMIT * count for cell, count in failures.items()))


if __name__ == "__main__":
    raise SystemExit(tyro.cli(main))
