"""Times the paper's whole protocol on two cores, and two workers against one. Exits with 1 on a miss.

The server replays the expert, so episodes are played to their ends: a policy that fails has fewer steps.
Twins look alike, so it answers them in turn. Where two workers share a task, a few get their twin's actions.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro
from measuring import REPLAN, describe_machine, figure, table
from replay_server import HOST, Script, chunks, replaying, request_key

from memobench import Settings, load_runs
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import ScriptedExecutor
from memobench.process_pool import ONE_THREAD
from memobench.sim import gl
from memobench.tasks.registry import find_task, select_tasks

COMMAND = Path(sys.executable).with_name("memobench")
MINUTES, SPEED_UP, HELP_SECONDS = 45, 1.8, 0.5


@dataclass(frozen=True)
class Timed:
    seconds: float
    episodes: int
    successes: int
    steps: int


def expert_replies(task: str, index: int) -> Script:
    """The expert's episode, as the replies of a server."""
    env, script = NativeEnv(find_task(task), index, Settings()), []
    executor = ScriptedExecutor(env)
    while not env.done:
        if env.watching:
            env.step()
            continue
        cues, actions, segment = [], [], env.segment
        while not env.done and env.segment == segment:
            if len(actions) % REPLAN == 0:
                frame = env.frame(() if actions else ("agentview",))
                cues.append(request_key(frame.state, frame.instruction, frame.image))
            actions.append(executor.action())
            env.step(actions[-1])
        script += zip(cues, chunks(np.array(actions)), strict=True)
    if not env.record().success:
        raise RuntimeError(f"The expert failed {env.key}.")
    return script


def evaluate(scripts: dict[tuple[str, int], Script], episodes: int, workers: int) -> Timed:
    """The whole command, from its start to its table."""
    print(f"Evaluating {episodes} episodes a task with --workers {workers}...", file=sys.stderr)
    script = [reply for (_, index), replies in scripts.items() if index < episodes for reply in replies]
    with replaying(script) as port, tempfile.TemporaryDirectory() as folder:
        flags = f"--policy openpi://{HOST}:{port} --episodes {episodes} --workers {workers} --replan {REPLAN}"
        seconds = wall_time("eval", *flags.split(), "--out", folder)
        records = load_runs([folder])[0].records
    return Timed(seconds, len(records), sum(r.success for r in records), sum(r.steps for r in records))


def wall_time(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([COMMAND, *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main(episodes: int = 50, scaling_episodes: int = 6) -> int:
    """Time `memobench eval` against an instant server.

    Args:
        episodes: Of each task, in the protocol.
        scaling_episodes: Of each task, where two workers are set against one.
    """
    if len(cores := sorted(os.sched_getaffinity(0))[-2:]) < 2:
        sys.exit("This machine gives us one core. Run the benchmark on one with two or more.")
    os.sched_setaffinity(0, cores)
    os.environ.update(ONE_THREAD)
    machine = f"{describe_machine()}, {gl.renderer()}."
    keys = [(task.name, n) for task in select_tasks() for n in range(max(episodes, scaling_episodes))]
    print(f"Rehearsing {len(keys)} episodes with the expert...", file=sys.stderr)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        scripts = dict(
            zip(keys, pool.map(expert_replies, *zip(*keys, strict=True), chunksize=10), strict=True)
        )

    one, two = (evaluate(scripts, scaling_episodes, workers) for workers in (1, 2))
    whole = evaluate(scripts, episodes, 2)
    speed_up = (two.steps / two.seconds) / (one.steps / one.seconds)
    helping = float(np.median([wall_time("--help") for _ in range(5)]))
    rows = [
        (f"{whole.episodes:,} episodes, two workers", f"{figure(whole.seconds / 60)} min",
         f"under {MINUTES} min", whole.seconds < 60 * MINUTES),
        (f"Two workers against one, on {one.episodes} episodes", f"{speed_up:.2f}×", f"{SPEED_UP}×",
         speed_up >= SPEED_UP),
        ("`memobench --help`", f"{helping:.2f} s", f"under {HELP_SECONDS} s", helping < HELP_SECONDS),
    ]  # fmt: skip
    cells = [[*row, "met" if met else "**missed**"] for *row, met in rows]
    played = f"The policy drove {whole.steps:,} steps, and succeeded in {whole.successes:,} episodes."
    print(table([["Two cores", "Wall time", "Target", "Verdict"], *cells]), f"{played} {machine}", sep="\n\n")
    return 0 if all(met for *_, met in rows) else 1


if __name__ == "__main__":
    sys.exit(tyro.cli(main))
