"""Measures how well raters agree with each other, with the declared labels and with the lesions' results."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import msgspec

from memobench.audit.labels.blank_sheet import SheetItem
from memobench.audit.operation_labels import inferred_operations
from memobench.core.taxonomy import OPERATIONS, Operation

AGREEMENT_FORMAT = 1


class CheckpointVotes(msgspec.Struct, frozen=True, kw_only=True):
    """The labels of one checkpoint: the task's own, the one inferred from the lesions, and the raters'."""

    id: str
    task: str
    checkpoint: str
    declared: Operation
    inferred: Operation | None = msgspec.field(name="earned")
    """The operation that the lesions show it to test. None if their answers fit no operation."""
    votes: dict[Operation, int]

    @property
    def majority(self) -> Operation | None:
        """The label that has more than half of the votes, if there is one."""
        total = sum(self.votes.values())
        return next((name for name, count in self.votes.items() if 2 * count > total), None)


class Agreement(msgspec.Struct, frozen=True, kw_only=True):
    """How well the raters agree. Every figure covers only the checkpoints that all of them labelled."""

    format_version: int = AGREEMENT_FORMAT
    raters: int
    rated: int
    left_out: int
    """The number of checkpoints that some sheet lists and some rater did not label."""
    kappa: float | None
    unanimous: int
    disputed: dict[str, int]
    """For each pair of operations, such as `update/compression`, how many checkpoints got votes for both."""
    majority_as_inferred: int = msgspec.field(name="majority_as_earned")
    majority_as_declared: int
    checkpoints: tuple[CheckpointVotes, ...]


def fleiss_kappa(counts: Sequence[Sequence[int]]) -> float | None:
    """Returns Fleiss' kappa from each item's number of votes for each category.

    Returns None with one rater, or if all votes are for one category.
    """
    totals = [sum(column) for column in zip(*counts, strict=True)]
    if sum(map(bool, totals)) < 2 or (raters := sum(counts[0])) < 2:
        return None
    observed = sum(n * (n - 1) for item in counts for n in item) / (len(counts) * raters * (raters - 1))
    expected = sum((total / sum(totals)) ** 2 for total in totals)
    return (observed - expected) / (1 - expected)


def agreement(items: Sequence[SheetItem], sheets: Sequence[Mapping[str, Operation | None]]) -> Agreement:
    listed = [item for item in items if any(item.id in sheet for sheet in sheets)]
    rated = [item for item in listed if all(sheet.get(item.id) for sheet in sheets)]
    inferred = {task: inferred_operations(task) for task in {item.task for item in rated}}
    found = [
        CheckpointVotes(
            id=item.id,
            task=item.task.name,
            checkpoint=item.checkpoint,
            declared=item.declared,
            inferred=inferred[item.task].get(item.checkpoint),
            votes={name: sum(sheet[item.id] == name for sheet in sheets) for name in OPERATIONS},
        )
        for item in rated
    ]
    return Agreement(
        raters=len(sheets),
        rated=len(found),
        left_out=len(listed) - len(found),
        kappa=fleiss_kappa([list(one.votes.values()) for one in found]),
        unanimous=sum(len(sheets) in one.votes.values() for one in found),
        disputed={
            f"{a}/{b}": sum(bool(one.votes[a] and one.votes[b]) for one in found)
            for a, b in combinations(OPERATIONS, 2)
        },
        majority_as_inferred=sum(one.majority == one.inferred for one in found if one.inferred),
        majority_as_declared=sum(one.majority == one.declared for one in found),
        checkpoints=tuple(found),
    )
