"""Speed, size and peak memory of `memobench export`, on one demonstration and on ten, with one worker.

    python benchmarks/export_speed.py DEMOS [FORMAT...]

The ten are of ten tasks, spread over the collection. What a frame adds is extrapolated to all of DEMOS.
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import psutil

from memobench.datasets.collection import load_collection
from memobench.datasets.export_options import FormatName
from memobench.datasets.manifest import MANIFEST, read_manifest

SAMPLE = 10


@dataclass(frozen=True)
class Measured:
    frames: int
    size: int
    cpu: float
    wall: float
    peak: int
    """Resident bytes of the command and its worker together."""


def measure(demos: str, name: str, tasks: list[str]) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "set")
        flags = [
            "--format",
            name,
            "--out",
            str(out),
            "--tasks",
            ",".join(tasks),
            "--episodes",
            "1",
            "--workers",
            "1",
        ]
        cpu, wall, peak = _children_cpu(), time.perf_counter(), 0
        with psutil.Popen(
            [sys.executable, "-m", "memobench", "export", demos, *flags], stdout=subprocess.DEVNULL
        ) as command:
            while command.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(one.memory_info().rss for one in (command, *command.children())))
                time.sleep(0.1)
        manifest = read_manifest(out / MANIFEST)
        size = sum(manifest.files.values())
        return Measured(manifest.frames, size, _children_cpu() - cpu, time.perf_counter() - wall, peak)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(demos: str, *formats: str) -> None:
    records = load_collection([demos]).demonstrations
    total = sum(record.steps + record.watch_steps for record in records)
    names = list(dict.fromkeys(record.task for record in records))
    if len(names) < SAMPLE:
        sys.exit(f"{demos} has {len(names)} tasks. Collect at least {SAMPLE}.")
    tasks = [names[number * len(names) // SAMPLE] for number in range(SAMPLE)]
    print(f"{total:,} frames in all. The sample: {', '.join(tasks)}.\n")
    print("| Format | Frames: 1, 10 | CPU s: 1, 10 | Wall s: 1, 10 | Peak MB: 1, 10 ", end="")
    print("| CPU ms a frame | kB a frame | All: GB | All: CPU hours |")
    print("|---" * 9 + "|", flush=True)
    for name in formats or get_args(FormatName):
        one, ten = measure(demos, name, tasks[:1]), measure(demos, name, tasks)
        seconds, size = (ten.cpu - one.cpu) / (ten.frames - one.frames), ten.size / ten.frames
        print(
            f"| {name} | {one.frames}, {ten.frames} | {one.cpu:.0f}, {ten.cpu:.0f} "
            f"| {one.wall:.0f}, {ten.wall:.0f} | {one.peak / 1e6:.0f}, {ten.peak / 1e6:.0f} "
            f"| {1e3 * seconds:.1f} | {size / 1e3:.1f} "
            f"| {size * total / 1e9:.1f} | {seconds * total / 3600:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
