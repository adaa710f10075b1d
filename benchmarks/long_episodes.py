"""Time and peak memory of an episode of 7 minutes and of one of 68, on one core.

    python benchmarks/long_episodes.py [ROW...]

Without arguments it measures `eval`, and exits with 1 if that misses a target. `all` adds the other commands.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from measuring import REPLAN, cpu_seconds, describe_machine, peak_megabytes, table

LEVELS = ("standard", "hard")
MAX_SECONDS, MAX_MEGABYTES, MAX_GROWTH = 90, 600, 0.15
FORMATS = ("lerobot-v2", "lerobot-v3", "hdf5", "rlds", "robomme")


@dataclass(frozen=True)
class Usage:
    cpu: float
    """Of the command, its worker and any server."""
    wall: float
    main: float
    worker: float
    """Peak megabytes. A command without a worker has about those of its start."""


def measured(*arguments: object) -> Usage:
    """Runs a command of memobench, or `gym`, in a new process."""
    start = time.perf_counter()
    command = [sys.executable, __file__, "--measure", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    cpu, main, worker = json.loads(done.stdout.splitlines()[-1])
    return Usage(cpu, time.perf_counter() - start, main, worker)


def task_file(name: str) -> str:
    return str(Path(__file__).with_name("long_tasks") / f"{name.replace('-', '_')}.py")


def task_flags(name: str, level: str) -> list[object]:
    return ["--tasks", task_file(name), "--level", level, "--episodes", 1, "--workers", 1]


def evaluate(folder: Path, level: str) -> Usage:
    """Both cameras, one frame a second at 224 pixels, to openpi's real server class."""
    from replay_server import HOST, in_turn, replaying

    start = cpu_seconds()
    with replaying(in_turn([np.zeros((REPLAN, 7))])) as port:
        policy = f"openpi://{HOST}:{port}?history=20"
        usage = measured("eval", "--policy", policy, *task_flags("busy-wait", level), "--out", folder / "run")
    return replace(usage, cpu=cpu_seconds() - start)


def collect(folder: Path, level: str, task: str = "many-lamps") -> Usage:
    return measured("collect", *task_flags(task, level), "--out", folder / task)


def demos(folder: Path, level: str, task: str) -> Path:
    if not (folder / task).exists():
        collect(folder, level, task)
    return folder / task


def export(name: str, folder: Path, level: str) -> Usage:
    flags = "--format", name, "--resolution", 32, "--memory", "oracle", "--workers", 1
    return measured("export", demos(folder, level, "still-waits"), *flags, "--out", folder / name)


def train(folder: Path, level: str) -> Usage:
    flags = "--steps", 1, "--workers", 1, "--out", folder / "policy"
    return measured("train", demos(folder, level, "many-lamps"), *flags)


def play_trained(folder: Path, level: str) -> Usage:
    if not (folder / "policy").exists():
        train(folder, level)
    flags = "--policy", folder / "policy", "--hands", "scripted", "--resolution", 64
    return measured("eval", *flags, *task_flags("still-waits", level), "--out", folder / "trained")


def replay(folder: Path, level: str) -> Usage:
    return measured("replay", demos(folder, level, "still-waits"), "still-waits", 0, "--resolution", 128)


ROWS: dict[str, Callable[[Path, str], Usage]] = {
    "eval": evaluate,
    "collect": collect,
    **{name: partial(export, name) for name in FORMATS},
    "train": train,
    "trained": play_trained,
    "replay": replay,
    "gym": lambda _, level: measured("gym", level),
}


def measure_here(arguments: list[str]) -> None:
    if arguments[0] == "gym":
        from memobench import make_env

        env, done = make_env(task_file("still-waits"), level=arguments[1], resolution=32), False
        env.reset(seed=0)
        while not done:
            done = env.step(np.zeros(7))[2]
    else:
        from memobench.cli.main import main

        if code := main(arguments):
            sys.exit(code)
    peaks = map(peak_megabytes, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps([cpu_seconds(), *peaks]))


def verdicts(short: Usage, long: Usage) -> list[tuple[str, str, str, bool]]:
    growth, limit = long.worker / short.worker - 1, f"under {MAX_SECONDS} s"
    return [
        ("CPU time, with the server's", f"{long.cpu:.0f} s", limit, long.cpu < MAX_SECONDS),
        ("Wall time", f"{long.wall:.0f} s", limit, long.wall < MAX_SECONDS),
        (
            "The worker's peak memory",
            f"{long.worker:.0f} MB",
            f"under {MAX_MEGABYTES} MB",
            long.worker < MAX_MEGABYTES,
        ),
        (
            f"Over that of 7 minutes, {short.worker:.0f} MB",
            f"{growth:+.1%}",
            f"within {MAX_GROWTH:.0%}",
            abs(growth) <= MAX_GROWTH,
        ),
    ]


def main(names: list[str]) -> int:
    if unknown := set(names) - ROWS.keys():
        sys.exit(f"Unknown rows: {', '.join(unknown)}. Choose from: all, {', '.join(ROWS)}.")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    rows, results = [["Command", "CPU s", "Main process, MB", "Worker, MB"]], {}
    with tempfile.TemporaryDirectory() as scratch:
        # A machine's first worker compiles the controller, which would count against the short episode.
        flags = "--tasks", "pointed-out", "--episodes", 1, "--workers", 1
        measured("eval", "--policy", "expert", *flags, "--out", Path(scratch, "first"))
        for name in names:
            both = results[name] = [ROWS[name](Path(scratch, level), level) for level in LEVELS]
            cells = (
                ", ".join(f"{getattr(one, field):.0f}" for one in both) for field in ("cpu", "main", "worker")
            )
            rows.append([name, *cells])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print(f"{describe_machine()}. Each cell is for 7 minutes, and then for 68.\n\n{table(rows)}")
    judged = verdicts(*results["eval"]) if "eval" in results else []
    if judged:
        lines = [[*cells, "met" if met else "MISSED"] for *cells, met in judged]
        print(f"\n{table([['68 minutes, one core', 'Measured', 'Target', 'Verdict'], *lines])}")
    return int(not all(met for *_, met in judged))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_here(sys.argv[2:])
    else:
        sys.exit(main(list(ROWS) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["eval"]))
