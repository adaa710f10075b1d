"""How long `memobench report` takes on a run of the paper's size, and on one ten times as large.

A few real episodes, with their traces, are copied to fill 30 tasks. The time is that of the whole command.
"""

import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from memobench.results.run import Run
from memobench.results.store import Store
from memobench.runner.evaluate import evaluate

TASKS = 30
REAL_EPISODES = 10


def enlarge(real: Run, folder: Path, episodes: int) -> None:
    store, sources = Store(folder), [real.plan.tasks[n % len(real.plan.tasks)] for n in range(TASKS)]
    copies = tuple(replace(task, name=f"{task.name}-{n}") for n, task in enumerate(sources))
    store.write_plan(replace(real.plan, tasks=copies, episodes=episodes))
    for source, copy in zip(sources, copies, strict=True):
        records = [record for record in real.records if record.task == source.name]
        traces = [real.trace(source.name, record.index).to_bytes() for record in records]
        twins = sum(record.scene == 0 for record in records)
        for index in range(episodes):
            place, scene = index % len(records), index // twins
            store.write_episode(
                replace(records[place], task=copy.name, index=index, scene=scene), traces[place]
            )


def measure(folder: Path, name: str, *flags: str) -> str:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [Path(sys.executable).with_name("memobench"), "report", folder, "--out", folder / name, *flags]
    wall, cpu = time.perf_counter(), used()
    subprocess.run(command, check=True, capture_output=True)
    size = (folder / name).stat().st_size / 1e6
    return f"{time.perf_counter() - wall:6.1f} s ({used() - cpu:.1f} s of CPU), {size:.1f} MB"


def main() -> None:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        tasks = "pointed-out,moved-between-drawers,buffered-swap,stove-cycle"
        real = evaluate(
            "lesion:clumsy", Path(scratch, "real"), tasks=tasks, episodes=REAL_EPISODES, progress=False
        )
        for episodes in (50, 500):
            folder = Path(scratch, str(episodes))
            enlarge(real, folder, episodes)
            label = f"{TASKS * episodes:6,} episodes"
            print(f"{label}, JSON:           {measure(folder, 'report.json')}")
            print(f"{label}, HTML:           {measure(folder, 'report.html', '--videos', '0')}")
            print(f"{label}, HTML, 6 videos: {measure(folder, 'report.html', '--videos', '6')}")


if __name__ == "__main__":
    main()
