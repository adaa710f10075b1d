"""Writes the sheet that raters fill in: an example of each checkpoint, with no hint of its operation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.taxonomy import Operation
from memobench.report.json_csv import to_csv
from memobench.tasks.registry import all_versions
from memobench.tasks.task import EpisodeKey, Task

SHEET_FORMAT = 1
"""Each id starts with this version, since the ids are the only part of a sheet that must come back
unchanged."""
COLUMNS = ("id", "what happened", "instruction", "options", "what to remember", "label")
GUIDE = """\
Give each rater a copy, with these words. Under `label`, write what the choice asks of memory:
  storage      a fact that was written once
  update       a fact that has been overwritten since it was first written
  compression  a count, order, complement or net effect of several events
Work alone, and save the sheet as CSV."""


@dataclass(frozen=True)
class SheetItem:
    """The checkpoint behind one row of the sheet, and the operation that its task declares."""

    id: str
    task: Task
    checkpoint: str
    declared: Operation


def sheet_items(tasks: Sequence[Task]) -> list[SheetItem]:
    """Returns the tasks' checkpoints at the standard level."""
    return [
        SheetItem(_id(task, template.name), task, template.name, template.operation)
        for task in tasks
        for template in task.templates()
    ]


def blind_sheet(tasks: Sequence[Task]) -> str:
    """Returns the blank sheet as CSV.

    It names no task or checkpoint. It is sorted by id, because most tasks test the operations in the same
    order, which would give the labels away.
    """
    rows = []
    for task in tasks:
        for decision in task.episode_spec(EpisodeKey(task.name, "standard", "train", 0)).decisions:
            checkpoint, events = decision.checkpoint, decision.events
            history = " ".join(event.sentence for event in events)
            memory = checkpoint.text(checkpoint.evidence(events))[1]
            options = " / ".join(checkpoint.options)
            rows.append((_id(task, checkpoint.name), history, decision.instruction, options, memory, ""))
    text = to_csv(COLUMNS, sorted(rows))
    return text if text.isascii() else "\ufeff" + text  # Excel reads CSV as UTF-8 only if it has a BOM.


def _id(task: Task, checkpoint: str) -> str:
    """Returns a row's id, in a form that no spreadsheet converts to a number or a date."""
    # A later version of a built-in task gets ids of its own, since its checkpoints may have other labels.
    name = task.name if task is all_versions(task)[0] else f"{task.name}@{task.version}"
    return f"v{SHEET_FORMAT}-{hashlib.sha256(f'{name}/{checkpoint}'.encode()).hexdigest()[:8]}"
