"""How well raters agree with each other, with the declared labels and with those that the lesions earn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

import msgspec

from memobench.audit.labels.blank_sheet import SheetItem
from memobench.audit.operation_labels import earned_labels
from memobench.core.vocabulary import OPERATIONS, Operation

AGREEMENT_FORMAT = 1


class Labelled(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    task: str
    checkpoint: str
    declared: Operation
    earned: Operation | None
    """None where the lesions' results fit no operation."""
    votes: dict[Operation, int]

    @property
    def majority(self) -> Operation | None:
        """The label of more than half of the votes."""
        return next(
            (name for name, count in self.votes.items() if 2 * count > sum(self.votes.values())), None
        )


class Agreement(msgspec.Struct, frozen=True, kw_only=True):
    """Every figure is of the checkpoints that all raters labelled."""

    format_version: int = AGREEMENT_FORMAT
    raters: int
    rated: int
    left_out: int
    """Checkpoints that some sheet lists and some rater did not label."""
    kappa: float | None
    unanimous: int
    disputed: dict[str, int]
    """For each pair of operations, as `update/compression`: how many checkpoints got both."""
    majority_as_earned: int
    majority_as_declared: int
    checkpoints: tuple[Labelled, ...]


def fleiss_kappa(counts: Sequence[Sequence[int]]) -> float | None:
    """From each item's votes by category. None with one rater, or where all votes are for one category."""
    totals = [sum(column) for column in zip(*counts, strict=True)]
    if sum(map(bool, totals)) < 2 or (raters := sum(counts[0])) < 2:
        return None
    observed = sum(n * (n - 1) for item in counts for n in item) / (len(counts) * raters * (raters - 1))
    expected = sum((total / sum(totals)) ** 2 for total in totals)
    return (observed - expected) / (1 - expected)


def agreement(items: Sequence[SheetItem], sheets: Sequence[Mapping[str, Operation | None]]) -> Agreement:
    listed = [item for item in items if any(item.id in sheet for sheet in sheets)]
    rated = [item for item in listed if all(sheet.get(item.id) for sheet in sheets)]
    earned = {task: earned_labels(task) for task in {item.task for item in rated}}
    found = []
    for item in rated:
        votes = Counter(sheet[item.id] for sheet in sheets)
        found.append(
            Labelled(
                id=item.id,
                task=item.task.name,
                checkpoint=item.checkpoint,
                declared=item.declared,
                earned=earned[item.task].get(item.checkpoint),
                votes={name: votes[name] for name in OPERATIONS},
            )
        )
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
        majority_as_earned=sum(one.earned is not None and one.majority == one.earned for one in found),
        majority_as_declared=sum(one.majority == one.declared for one in found),
        checkpoints=tuple(found),
    )
