"""The blind sheet: each checkpoint as an example, with nothing that names its operation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.vocabulary import Operation
from memobench.report.json_csv import to_csv
from memobench.tasks.task import EpisodeKey, Task

SHEET_FORMAT = 1
"""Each id opens with it, since that is the one part of a sheet that must come back unchanged."""
COLUMNS = ("id", "what happened", "instruction", "options", "what to remember", "label")
GUIDE = """\
Give each rater a copy, with these words. Under `label`, write what the choice asks of memory:
  storage      a fact that was written once
  update       a fact that has been overwritten since it was first written
  compression  a count, order, complement or net effect of several events
Work alone, and save the sheet as CSV."""


@dataclass(frozen=True)
class SheetItem:
    id: str
    task: Task
    checkpoint: str
    declared: Operation


def items_of(tasks: Sequence[Task]) -> list[SheetItem]:
    """Their checkpoints at the standard level."""
    return [
        SheetItem(_id(task, template.name), task, template.name, template.operation)
        for task in tasks
        for template in task.templates()
    ]


def blind_sheet(tasks: Sequence[Task]) -> str:
    """CSV. It has no names, and is sorted by id, because most tasks ask for the operations in one order."""
    rows = []
    for task in tasks:
        for decision in task.episode_spec(EpisodeKey(task.name, "standard", "train", 0)).decisions:
            checkpoint, events = decision.checkpoint, decision.events
            story = " ".join(event.sentence for event in events)
            memory = checkpoint.text(checkpoint.evidence(events))[1]
            options = " / ".join(checkpoint.options)
            rows.append((_id(task, checkpoint.name), story, decision.instruction, options, memory, ""))
    text = to_csv(COLUMNS, sorted(rows))
    return text if text.isascii() else "\ufeff" + text  # Excel takes CSV for UTF-8 only with the mark.


def _id(task: Task, checkpoint: str) -> str:
    """No spreadsheet takes it for a number or a date."""
    return f"v{SHEET_FORMAT}-{hashlib.sha256(f'{task.name}/{checkpoint}'.encode()).hexdigest()[:8]}"
