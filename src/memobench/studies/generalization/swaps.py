"""Fits a generalization study to its tasks: it finds what each condition changes in them."""

from collections.abc import Sequence

from memobench.errors import UsageError, option
from memobench.studies.conditions import Design
from memobench.tasks.swapped_checkpoints import UNCHANGED, swapped_checkpoints
from memobench.tasks.task import Task

Swaps = dict[str, dict[str, tuple[str, ...]]]
"""By condition and task, the names of the checkpoints that the condition changes."""


def find_swaps(design: Design, tasks: Sequence[Task]) -> tuple[Design, Swaps]:
    """Returns the design without the conditions that change none of the tasks, and what the others change."""
    conditions, notes, swaps = dict(design.conditions), list(design.notes), Swaps()
    for name, settings in design.conditions.items():
        for held_out in settings.unseen:
            found = {task.name: swapped_checkpoints(task, settings, held_out) for task in tasks}
            if any(found.values()):
                swaps[name] = {task: names for task, names in found.items() if names}
            else:
                del conditions[name]
                notes.append(
                    f"Unseen {held_out} were not tested in these tasks, since {UNCHANGED[held_out]}."
                )
    if not swaps:
        raise UsageError(f"There is nothing to compare. {' '.join(notes)} Give other {option('tasks')}.")
    return Design(conditions, tuple(notes)), swaps
