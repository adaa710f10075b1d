"""Builds the sections and the CSV rows of a comparison of two groups."""

from collections.abc import Iterator, Sequence

from memobench.metrics.comparison import SIGNIFICANCE
from memobench.metrics.group_comparison import GroupComparison, GroupDifference, GroupDifferences
from memobench.metrics.rates import rate_title
from memobench.metrics.seed_test import MIN_SEEDS, least_p
from memobench.report.group_tables import spread_cell
from memobench.report.json_csv import Cell
from memobench.report.run_tables import drop_empty
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted, listed, p_value, percent, signed

COLUMNS = (
    *("complete", "scope", "name", "measure", "a", "a_sd", "a_seeds", "b", "b_sd", "b_seeds"),
    *("value", "low", "high", "scenes", "p", "p_holm"),
)
LEGEND = (
    "Percent: mean ± standard deviation over seeds, and the difference in points with its 95% interval. The "
    "test covers seeds and scenes. Holm's p allows for the other rows."
)


def answer(comparison: GroupComparison) -> Section:
    """Returns the conclusion, with the overall differences."""
    c, seeds = comparison, (len(comparison.seeds_a), len(comparison.seeds_b))
    opening = (
        f"A is {c.a} ({counted(seeds[0], 'seed')}) and B is {c.b} ({counted(seeds[1], 'seed')}), on "
        f"{counted(c.shared, 'shared episode')}."
    )
    title, *others = _conclusions(c)
    sentences = opening, *(f"{other}." for other in others), *_limits(c), *c.notes
    return (
        Section(title, (*sentences, LEGEND), _table(None, {"": c.overall}))
        if c.overall
        else Section(title, sentences)
    )


def each_seed(comparison: GroupComparison) -> Section:
    rates = comparison.overall
    rows = tuple(
        (printable(group), printable(seed), *(percent(getattr(d, side).values[k]) for d in rates.values()))
        for side, group, seeds in (
            ("a", comparison.a, comparison.seeds_a),
            ("b", comparison.b, comparison.seeds_b),
        )
        for k, seed in enumerate(seeds)
        if rates
    )
    return Section("Each seed", (), Table(("Group", "Seed", *map(rate_title, rates)), rows, 2))


def group_comparison_sections(comparison: GroupComparison) -> list[Section]:
    caveat = "Rates also count failures of the hands, and checkpoints left unreached by an earlier failure."
    return drop_empty(
        answer(comparison),
        each_seed(comparison),
        Section("By family", (caveat,), _table("Family", comparison.families)),
        Section("By task", (), _table("Task", comparison.tasks)),
    )


def _conclusions(c: GroupComparison) -> Iterator[str]:
    if not c.overall:
        yield "No overall difference can be given yet"
    elif min(len(c.seeds_a), len(c.seeds_b)) < MIN_SEEDS:
        yield f"Too few seeds to tell whether {c.a} and {c.b} differ"
    else:
        clear = {rate_title(name): d.value for name, d in c.overall.items() if d.clear}
        for word, sign in (("higher", 1), ("lower", -1)):
            if names := [f"{name} by {percent(abs(v))} points" for name, v in clear.items() if v * sign > 0]:
                yield f"{c.b} is {word} than {c.a} in {listed(names)}"
        if unclear := [rate_title(name) for name, d in c.overall.items() if not d.clear]:
            yield f"No clear difference between {c.a} and {c.b} in {listed(unclear)}"


def _limits(c: GroupComparison) -> Iterator[str]:
    """Says what the sample cannot show."""
    seeds = len(c.seeds_a), len(c.seeds_b)
    if min(seeds) < MIN_SEEDS:
        yield (
            f"The test needs {MIN_SEEDS} training seeds of each. To compare two single checkpoints, give "
            "their runs without a name."
        )
        return
    tests = len(c.overall)
    if near := [
        rate_title(name) for name, d in c.overall.items() if (d.p or 1) < SIGNIFICANCE <= (d.p_holm or 0)
    ]:
        yield f"For {listed(near)}, p is under 0.05 only before Holm's correction. Add seeds or episodes."
    if few := [
        rate_title(name) for name, d in c.overall.items() if tests * 2.0 ** (1 - d.scenes) >= SIGNIFICANCE
    ]:
        yield f"There are too few scenes to be sure of showing a difference in {listed(few)}. Add --episodes."
    if any(d.clear and d.p == least_p(*seeds) for d in c.overall.values()):
        yield f"With {seeds[0]} and {seeds[1]} seeds, no p can be lower than {least_p(*seeds):.2g}."


def _table(scope: str | None, rows: dict[str, GroupDifferences]) -> Table:
    labels = (scope, "Rate") if scope else ("Rate",)
    cells = tuple(
        (*[printable(row)] * bool(scope), rate_title(name), *_cells(d))
        for row, differences in rows.items()
        for name, d in differences.items()
    )
    return Table((*labels, "A", "B", "B − A", "Interval", "p", "Holm's p"), cells, len(labels))


def _cells(d: GroupDifference) -> tuple[str, ...]:
    interval = NONE if d.low is None or d.high is None else f"[{signed(d.low)}, {signed(d.high)}]"
    return spread_cell(d.a), spread_cell(d.b), signed(d.value), interval, p_value(d.p), p_value(d.p_holm)


def group_comparison_rows(comparison: GroupComparison) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each difference, under `COLUMNS`."""
    scopes = {"overall": {"": comparison.overall}, "family": comparison.families, "task": comparison.tasks}
    for scope, rows in scopes.items():
        for row, differences in rows.items():
            for name, d in differences.items():
                sides = (cell for side in (d.a, d.b) for cell in (side.mean, side.sd, len(side.values)))
                result = d.value, d.low, d.high, d.scenes, d.p, d.p_holm
                yield str(comparison.complete).lower(), scope, row, name, *sides, *result
