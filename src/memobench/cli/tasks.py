"""`memobench tasks`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from memobench.cli.flags import Tasks

if TYPE_CHECKING:
    from memobench.envs.native.workload import Workload
    from memobench.tasks.task import Task


def main(tasks: Tasks = None, json: bool = False) -> int:
    """List the tasks and their checkpoints, and say how large a run of them is.

    Args:
        json: Print JSON, with each checkpoint's memory text at its three granularities.
    """
    from memobench.core.named_suites import DEFAULT_EPISODES, episode_count
    from memobench.core.settings import Settings
    from memobench.envs.native.workload import describe_workload, workload
    from memobench.tasks.registry import select_tasks

    selected, episodes = select_tasks(tasks), episode_count(tasks, DEFAULT_EPISODES)
    loads = [workload(task, episodes, Settings()) for task in selected]
    if json:
        _print_json(selected, loads, episodes)
    else:
        _print_table(selected)
        print(f"\nWith the default flags, {describe_workload(loads, episodes)}")
    return 0


def _print_json(tasks: Sequence["Task"], loads: Sequence["Workload"], episodes: int) -> None:
    listing = [
        {
            "name": task.name,
            "family": task.family,
            "version": task.version,
            "summary": task.summary,
            "episodes": episodes,
            "queries_per_episode": round(load.queries),
            "frames_per_episode": round(load.frames),
            "longest_seconds": round(load.longest_seconds),
            "checkpoints": [
                {"name": template.name, "operation": template.operation, "text": template.text}
                for template in task.templates()
            ],
        }
        for task, load in zip(tasks, loads, strict=True)
    ]
    print(msgspec.json.format(msgspec.json.encode(listing)).decode())


def _print_table(tasks: Sequence["Task"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        Column("Task", no_wrap=True),
        Column("Family", no_wrap=True),
        Column("Checkpoints", overflow="fold"),
        Column("What happens", overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for task in tasks:
        checkpoints = "\n".join(f"{template.name} ({template.operation})" for template in task.templates())
        table.add_row(task.name, task.family, checkpoints, task.summary)
    Console(markup=False, emoji=False, highlight=False).print(table)
