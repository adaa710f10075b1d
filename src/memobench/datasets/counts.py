"""Counts the demonstrations, steps and checkpoints of a collection, by task family."""

from collections import Counter
from collections.abc import Sequence

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.sections import Table

_HEADER = ("Family", "Tasks", "Demos", "Mean steps", "Longest", "Watched", *map(str.capitalize, OPERATIONS))


def counts_table(records: Sequence[EpisodeRecord]) -> Table:
    """Returns a row for each family and a total, for one or more records.

    The last three columns count checkpoint instances.
    """
    families = {family: [record for record in records if record.family == family] for family in FAMILIES}
    rows = (*(_row(family, some) for family, some in families.items() if some), _row("all", records))
    return Table(_HEADER, rows, strong=frozenset({len(rows) - 1}))


def _row(name: str, records: Sequence[EpisodeRecord]) -> tuple[str, ...]:
    lengths = [record.steps + record.watch_steps for record in records]
    operations = Counter(checkpoint.operation for record in records for checkpoint in record.checkpoints)
    return (
        name,
        f"{len({record.task for record in records})}",
        f"{len(records):,}",
        f"{sum(lengths) / len(records):,.0f}",
        f"{max(lengths):,}",
        f"{sum(record.watch_steps for record in records) / sum(lengths):.0%}",
        *(f"{operations[operation]:,}" for operation in OPERATIONS),
    )
