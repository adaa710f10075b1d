"""Trains a pixel policy under each look, and runs `study generalization` on both.

    python benchmarks/pixel_policies.py [--work build/pixel-policies] [--split val]

It prints the tables of docs/generalization.md, and exits with 1 if the policy with the pretrained encoder
misses its target in unseen rooms. It resumes.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

import tyro

from memobench.core.taxonomy import OPERATIONS
from memobench.metrics import rates
from memobench.metrics.formatting import interval
from memobench.process_pool import ONE_THREAD
from memobench.studies.folder import load_study
from memobench.text_format import percent

TARGET = 0.8
TASKS = ("lamp-order@2", "moved-between-drawers@2", "pointed-out@2", "trace-route@2")
"""One of each family: temporal, spatial, object and procedural."""
DEMONSTRATIONS, EPISODES = 192, 48
ENCODER = ("--encoder", "microsoft/resnet-18", "--encoder-layer", 1, "--encoder-size", 128)
TRAINING = {"plain": ("--steps", 2000), "varied": ("--steps", 800, *ENCODER)}


def memobench(*arguments: object) -> None:
    """Runs a command on one thread, which makes a training repeatable. Its own tables go to stderr."""
    command = [sys.executable, "-m", "memobench", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | ONE_THREAD)


def train_and_study(look: str, folder: Path, split: str, workers: tuple[object, ...]) -> None:
    scenes = "--tasks", ",".join(TASKS), "--look", look, *workers
    demos, policy = folder / "demos", folder / "policy"
    memobench("collect", *scenes, "--episodes", DEMONSTRATIONS, "--actions", "delta", "--out", demos)
    memobench("train", demos, "--every", 20, *TRAINING[look], *workers, "--out", policy)
    playing = "--policy", policy, "--hands", "scripted", "--split", split, "--episodes", EPISODES
    memobench("study", "generalization", *scenes, *playing, "--out", folder / split)


def cell(found: rates.ChoiceStats | None) -> str:
    return f"{percent(found.accuracy.value)} {interval(found.accuracy)}" if found else "–"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def main(
    work: Path = Path(__file__).parents[1] / "build" / "pixel-policies",
    split: Literal["val", "test"] = "test",
    looks: tuple[Literal["plain", "varied"], ...] = ("plain", "varied"),
    workers: int | None = None,
) -> int:
    """Prints choice accuracy by task and by operation.

    Args:
        work: Where demonstrations, policies and studies are kept.
        split: The split that is played. Tune on val.
        looks: The policies to train and study.
        workers: How many episodes run at once. By default, one for each core.
    """
    records = {}
    for look in looks:
        train_and_study(look, work / look, split, ("--workers", workers) if workers else ())
        study = load_study(work / look / split)
        for condition, run in study.runs.items():
            changed = study.plan.swaps.get(condition)  # A task that it leaves as it is would say nothing.
            records[look, condition] = [r for r in run.records if changed is None or r.task in changed]
    names = [task.partition("@")[0] for task in TASKS]
    by_task = {
        key: [rates.choices([r for r in found if r.task == name]) for name in names]
        for key, found in records.items()
    }
    by_operation = {
        key: [
            *(rates.choices(found, lambda c, o=o: c.operation == o) for o in OPERATIONS),
            rates.choices(found),
        ]
        for key, found in records.items()
    }
    for columns, table in ((names, by_task), ([*map(str.capitalize, OPERATIONS), "All"], by_operation)):
        print_row("Trained on", "Condition", *columns)
        print_row("---", "---", *["---:"] * len(columns))
        for (look, condition), row in table.items():
            print_row(look, condition.replace("-", " "), *map(cell, row))
        print()
    unseen = by_task.get(("varied", "unseen-rooms"), [])
    return int(not all(found and found.accuracy.value >= TARGET for found in unseen))


if __name__ == "__main__":
    sys.exit(tyro.cli(main))
