"""Builds the sections and the CSV rows of a paired comparison."""

from collections.abc import Iterator, Sequence

import msgspec

from memobench.metrics.comparison import Comparison, Difference, Differences
from memobench.metrics.rates import rate_title
from memobench.report.json_csv import Cell
from memobench.report.run_tables import drop_empty
from memobench.sections import Section, Table, printable
from memobench.text_format import counted, listed, p_value, percent, signed

COLUMNS = ("complete", "scope", "name", "measure", *Difference.__struct_fields__)


def comparison_warnings(comparison: Comparison) -> list[str]:
    warning = "Incomplete: a run lacks some of its episodes, so there is no overall difference."
    return [] if comparison.complete else [warning]


def comparison_sections(comparison: Comparison) -> list[Section]:
    opening = (
        f"A is {comparison.a} and B is {comparison.b}. They are paired on "
        f"{counted(comparison.shared, 'shared episode')}."
    )
    legend = (
        "Percentages, and their difference in points with its 95% interval. p is from a two-sided test that "
        "exchanges the runs within whole scenes; Holm's p allows for the other rows of the same table."
    )
    return drop_empty(
        Section(title="Comparison", sentences=(opening, *_conclusions(comparison), *comparison.notes)),
        Section(title="Overall", sentences=(legend,), table=_table("Scope", {"overall": comparison.overall})),
        Section(title="By family", table=_table("Family", comparison.families)),
        Section(title="By task", table=_table("Task", comparison.tasks)),
    )


def _conclusions(comparison: Comparison) -> Iterator[str]:
    clear = {rate_title(name): d.value for name, d in comparison.overall.items() if d.clear}
    for word, sign in (("higher", 1), ("lower", -1)):
        if names := [f"{name} by {percent(abs(v))} points" for name, v in clear.items() if v * sign > 0]:
            yield f"B is {word} in {listed(names)}."
    if unclear := [rate_title(name) for name in comparison.overall if rate_title(name) not in clear]:
        yield f"There is no clear difference in {listed(unclear)}; see the intervals for what is ruled out."


def _table(title: str, groups: dict[str, Differences]) -> Table:
    rows = tuple(
        (printable(group), rate_title(name), percent(d.a), percent(d.b), *difference_cells(d))
        for group, differences in groups.items()
        for name, d in differences.items()
    )
    return Table((title, "Rate", "A", "B", "B − A", "Interval", "n", "p", "Holm's p"), rows, labels=2)


def difference_cells(d: Difference) -> tuple[str, ...]:
    """Returns the cells of a difference: its value and interval in points, n, p and Holm's p."""
    return signed(d.value), f"[{signed(d.low)}, {signed(d.high)}]", str(d.n), p_value(d.p), p_value(d.p_holm)


def comparison_rows(comparison: Comparison) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each difference, under `COLUMNS`."""
    scopes = {"overall": {"": comparison.overall}, "family": comparison.families, "task": comparison.tasks}
    for scope, groups in scopes.items():
        for group, differences in groups.items():
            for name, d in differences.items():
                yield str(comparison.complete).lower(), scope, group, name, *msgspec.structs.astuple(d)
