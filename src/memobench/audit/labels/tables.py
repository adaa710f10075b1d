"""Builds the sections and the CSV rows of a report on label agreement."""

from collections.abc import Iterator, Sequence

from memobench.audit.labels.agreement import Agreement
from memobench.core.taxonomy import OPERATIONS
from memobench.report.json_csv import Cell
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted

COLUMNS = ("id", "task", "checkpoint", "declared", "earned", "majority", *OPERATIONS)


def agreement_sections(found: Agreement) -> list[Section]:
    pairs = tuple((pair.replace("/", " and "), str(count)) for pair, count in found.disputed.items())
    rows, doubtful = [], set()
    for number, one in enumerate(found.checkpoints):
        labels = one.task, printable(one.checkpoint), one.inferred or NONE, one.majority or NONE
        rows.append((*labels, *map(str, one.votes.values())))
        if not one.inferred or one.votes[one.inferred] < found.raters:
            doubtful.add(number)
    header = ("Task", "Checkpoint", "Earned", "Majority", *(name.capitalize() for name in OPERATIONS))
    legend = "The label that the lesions earn, and the votes. In bold, some rater gave another."
    disputed = Section(title="Disputed pairs", table=Table(("Labels given together", "Checkpoints"), pairs))
    return [
        Section(title="Label agreement", sentences=tuple(_sentences(found))),
        *[disputed] * (found.raters > 1),
        Section("By checkpoint", (legend,), Table(header, tuple(rows), labels=4, strong=frozenset(doubtful))),
    ]


def _sentences(found: Agreement) -> Iterator[str]:
    yield f"{counted(found.raters, 'rater')} labelled {counted(found.rated, 'checkpoint')}."
    if found.left_out:
        yield f"Left out: {counted(found.left_out, 'checkpoint')} that some rater did not label."
    if found.raters < 2:
        yield "Agreement between raters needs two sheets or more."
    else:
        kappa = "undefined, since all labels are the same" if found.kappa is None else f"{found.kappa:.3f}"
        yield f"Fleiss' kappa is {kappa}. {found.unanimous} of {found.rated} are unanimous."
    yield (
        f"The majority gives the label that the lesions earn for {found.majority_as_inferred} of "
        f"{found.rated}, and the declared label for {found.majority_as_declared}."
    )


def agreement_rows(found: Agreement) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each checkpoint, under `COLUMNS`."""
    for one in found.checkpoints:
        yield one.id, one.task, one.checkpoint, one.declared, one.inferred, one.majority, *one.votes.values()
