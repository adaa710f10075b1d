"""Checks `memobench study span` against planted limits, and prints the table of docs/span.md.

    python benchmarks/span

Each trial has scenes of its own. Finished trials are kept, so the same command resumes.
"""

import json
from collections import Counter
from functools import partial
from pathlib import Path

import msgspec
import tyro
from trials import READER, Trial

from memobench.files import write_atomic
from memobench.process_pool import map_in_processes, usable_cores
from memobench.tasks.span.axes import AXES

TARGET = 0.95
LESIONS = (
    *((f"lesion:window={seconds}", "delay", seconds) for seconds in (10, 60, 600)),
    *((f"lesion:capacity={facts}", "load", facts) for facts in (2, 8)),
    *((f"lesion:decay={seconds}", "delay", seconds) for seconds in (25, 100)),
)
READERS = tuple((f"{READER}{seconds}", "delay", seconds) for seconds in (10, 60))
"""Each entry has an agent, the axis of its limit, and the limit's true size."""


def measure(work, cases, seed):
    trial, spans = Trial(seed), {}
    for agent, axis, _ in cases:
        path = work / f"{agent.replace(':', '-')}-{axis}-{seed}.json"
        if not path.exists():
            write_atomic(path, msgspec.json.encode(trial.span(agent, axis)))
        spans[agent] = json.loads(path.read_text())
    return spans


def main(trials: int = 40, work: Path = Path("runs/span-calibration"), workers: int = 0) -> int:
    """Prints a row for each agent. Exits with 1 if a window or a capacity misses the target."""
    work.mkdir(parents=True, exist_ok=True)
    cases, met = (*LESIONS, *READERS), True
    found = list(
        map_in_processes(partial(measure, work, cases), range(1, trials + 1), workers or usable_cores())
    )
    print("| Agent | Axis | Spans measured | Within one rung | Interval holds the truth |")
    print("|---|---|---|--:|--:|")
    for agent, axis, size in cases:
        rungs, spans = AXES[axis].rungs, [trial[agent] for trial in found]
        truth = max(rung for rung in rungs if rung <= size)
        near = sum(s["value"] is not None and size / 2 <= s["value"] <= 2 * size for s in spans)
        # An agent that holds half of the facts is exactly at the threshold, so either rung is the truth.
        truths = (truth, 2 * truth) if axis == "load" else (truth,)
        inside = sum(any((s["low"] or 0) <= rung <= (s["high"] or 0) for rung in truths) for s in spans)
        counts = sorted(Counter(s["value"] or 0 for s in spans).items())
        measured = ", ".join(f"{value} in {count}" for value, count in counts)
        print(f"| `{agent}` | {axis} | {measured} | {near} of {trials} | {inside} of {trials} |")
        met &= "decay" in agent or near >= TARGET * trials
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(tyro.cli(main))
