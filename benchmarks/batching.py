"""Times an evaluation in batches against one episode at a time, on two cores, in process and served.

The model is a stand-in with a memory, which sleeps 100 ms for each call and 5 ms for each episode in it.
"""

import os
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import tyro
from measuring import cpu_seconds, describe_machine, table

import memobench

TARGET = 6
CALL_SECONDS, EPISODE_SECONDS = 0.1, 0.005
TASK = "burner-left-on"
SPEC = f"py:{__file__}:StandIn"
SERIAL_EPISODES = 3


class StandIn(memobench.BatchPolicy):
    """Sees both cameras in its queries and in every tenth frame. Its small motions depend on all of them."""

    history = 10

    def __init__(self):
        self.memory = {}

    def begin_episode(self, episode):
        self.memory[episode] = 0

    def forget_episode(self, episode):
        del self.memory[episode]

    def observe_batch(self, episodes, frames):
        for episode, new in zip(episodes, frames, strict=True):
            for frame in new:
                self.memory[episode] = zlib.crc32(
                    frame.wrist_image, zlib.crc32(frame.image, self.memory[episode])
                )

    def act_batch(self, episodes, observations):
        start = time.time()
        time.sleep(CALL_SECONDS + EPISODE_SECONDS * len(episodes))
        self.observe_batch(episodes, [[observation] for observation in observations])
        for observation in observations:
            observation.notes.update(batch=len(episodes), start=start, end=time.time())
        return [
            np.random.default_rng(self.memory[episode]).uniform(-0.05, 0.05, (5, 7)) for episode in episodes
        ]


class Timed(NamedTuple):
    queries: int
    seconds: float
    """From the start of `evaluate` to its end."""
    busy_seconds: float
    """From the first query to the last."""
    cpu_seconds: float
    """Without a server's."""
    batch: float
    """The mean number of episodes in a call."""
    files: dict[str, bytes]


def timed(spec: str, episodes: int, batch_size: int | None) -> Timed:
    with TemporaryDirectory() as folder:
        cpu, start = cpu_seconds(), time.perf_counter()
        run = memobench.evaluate(
            spec, folder, tasks=TASK, episodes=episodes, batch_size=batch_size, progress=False
        )
        seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu
        if not run.complete:
            sys.exit(f"Episodes are missing: {run.notes}")
        notes = [query.notes for one in run.records for query in run.log(one.task, one.index).queries]
        files = {path.name: path.read_bytes() for path in Path(folder).glob("episodes/*/*")}
    busy = max(note["end"] for note in notes) - min(note["start"] for note in notes)
    return Timed(len(notes), seconds, busy, cpu, 1 / fmean(1 / note["batch"] for note in notes), files)


@contextmanager
def served() -> Iterator[str]:
    command = [sys.executable, "-m", "memobench", "serve", "--policy", SPEC, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def compare(name: str, spec: str, episodes: int) -> list[str]:
    """Charges the start of the workers and the last, emptying batches to the batched run alone."""
    print(f"{name}...", file=sys.stderr)
    one, many = timed(spec, SERIAL_EPISODES, 1), timed(spec, episodes, None)
    before, after = one.busy_seconds / one.queries, many.seconds / many.queries
    same = one.files.items() <= many.files.items()
    return [
        name, *(f"{1000 * seconds:.1f} ms" for seconds in (before, after, many.cpu_seconds / many.queries)),
        f"{many.batch:.1f}", "yes" if same else "**no**", f"{before / after:.1f}×", f"{TARGET}×",
        "met" if same and before / after >= TARGET else "**missed**",
    ]  # fmt: skip


def main(episodes: int = 192) -> int:
    """Time batches against one episode at a time.

    Args:
        episodes: Of the batched runs. A scene has three twins, so it takes 96 to keep 32 episodes in play.
    """
    if len(cores := sorted(os.sched_getaffinity(0))[-2:]) < 2:
        sys.exit("This machine gives us one core. Run the benchmark on one with two or more.")
    os.sched_setaffinity(0, cores)
    rows = [compare("In process", SPEC, episodes)]
    with served() as spec:
        rows.append(compare("Served", spec, episodes))
    header = ["Two cores, a query", "One at a time", "In batches", "Workers' CPU", "Mean batch", "Same files"]
    print(table([[*header, "Ratio", "Target", "Verdict"], *rows]), f"{describe_machine()}.", sep="\n\n")
    return int(any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    sys.exit(tyro.cli(main))
