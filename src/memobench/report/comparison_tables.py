"""Builds the sections and the CSV rows of a paired comparison."""

from collections.abc import Iterator, Sequence

import msgspec

from memobench.metrics.comparison import ComparedRate, Comparison, Difference, Differences
from memobench.metrics.rates import RATE_NAMES, rate_title
from memobench.report.json_csv import Cell
from memobench.report.run_tables import drop_empty
from memobench.sections import Section, Table, printable
from memobench.text_format import NONE, counted, listed, p_value, percent, signed

COLUMNS = ("complete", "scope", "name", "measure", *ComparedRate.__struct_fields__)
ONE_SEED = (
    "This holds for these two checkpoints, and another training seed may reverse it. To compare methods, "
    "give several seeds of each as NAME=GLOB."
)


def comparison_warnings(complete: bool) -> list[str]:
    warning = "Incomplete: a run lacks some of its episodes, so there is no overall difference."
    return [] if complete else [warning]


def _opening(comparison: Comparison) -> str:
    return (
        f"A is {comparison.a} and B is {comparison.b}. They are paired on "
        f"{counted(comparison.shared, 'shared episode')}."
    )


def brief_comparison(comparison: Comparison) -> list[Section]:
    """Returns what a terminal shows: the conclusions, and the overall differences."""
    title, *others = [*_conclusions(comparison)] or ["No overall difference can be given yet."]
    rates = {rate_title(name): d for name, d in comparison.overall.items()}
    if accuracy := comparison.choice_accuracy.get("overall"):
        rates["Choice accuracy"] = accuracy
    rows = tuple((name, percent(d.a), percent(d.b), *difference_cells(d)) for name, d in rates.items())
    table = Table(("Rate", "A", "B", "B − A", "Interval", "n", "p", "Holm's p"), rows) if rows else None
    sentences = _opening(comparison), *others, *comparison.notes, ONE_SEED
    return [Section(title, sentences, table)]


def comparison_sections(comparison: Comparison) -> list[Section]:
    legend = (
        "Percentages, and their difference in points with its 95% interval. p is from a two-sided test that "
        "exchanges the runs within whole scenes; Holm's p allows for the other rows of the same table."
    )
    choices = (
        "The share of right choices, over the checkpoints at which both runs made one. Neither the hands nor "
        "an earlier failure counts against it."
    )
    return drop_empty(
        Section("Comparison", (_opening(comparison), *_conclusions(comparison), *comparison.notes, ONE_SEED)),
        _section("Overall", "Scope", {"overall": comparison.overall}, legend),
        _section("Paired choice accuracy", "Checkpoints", _by_operation(comparison), choices),
        _section("By family", "Family", comparison.families),
        _section("By task", "Task", comparison.tasks),
    )


def _by_operation(comparison: Comparison) -> dict[str, Differences]:
    return {name: {"choice_accuracy": d} for name, d in comparison.choice_accuracy.items()}


def _conclusions(comparison: Comparison) -> Iterator[str]:
    yield from _conclude({rate_title(name): d for name, d in comparison.overall.items()})
    choices = comparison.choice_accuracy
    yield from _conclude({f"{name} choice accuracy": d for name, d in choices.items()})
    unexplained = [
        name
        for operation, name in RATE_NAMES.items()
        if choices
        and (rate := comparison.overall.get(name.lower()))
        and rate.clear
        and not (operation in choices and choices[operation].clear)
    ]
    if unexplained:
        yield (
            f"The difference in {listed(unexplained)} does not show in choice accuracy. Those rates also "
            "count failures of the hands, and checkpoints that an earlier failure left unreached."
        )


def _conclude(rates: Differences) -> Iterator[str]:
    clear = {name: d.value for name, d in rates.items() if d.clear}
    for word, sign in (("higher", 1), ("lower", -1)):
        if names := [f"{name} by {percent(abs(v))} points" for name, v in clear.items() if v * sign > 0]:
            yield f"B is {word} in {listed(names)}."
    if small := {name: d for name, d in rates.items() if d.episodes_needed}:
        scenes = max(d.scenes for d in small.values())
        yield (
            f"The sample is too small to show any difference in {listed(small)}: the test takes scenes as "
            f"its units, and has no more than {scenes}. Evaluate both runs with --episodes "
            f"{max(d.episodes_needed or 0 for d in small.values())} or more, which is enough only if they "
            "differ in every scene."
        )
    if unclear := [name for name in rates if name not in clear and name not in small]:
        yield f"There is no clear difference in {listed(unclear)}; see the intervals for what is ruled out."


def _section(title: str, scope: str, groups: dict[str, Differences], legend: str | None = None) -> Section:
    """Returns one table. It has a column of the episodes needed if any row's sample is too small."""
    found = [(group, name, d) for group, differences in groups.items() for name, d in differences.items()]
    header = scope, "Rate", "A", "B", "B − A", "Interval", "n", "p", "Holm's p"
    rows = tuple(
        (
            printable(group),
            "Accuracy" if name == "choice_accuracy" else rate_title(name),
            percent(d.a),
            percent(d.b),
            *difference_cells(d),
        )
        for group, name, d in found
    )
    sentences = (legend,) if legend else ()
    if not any(d.episodes_needed for *_, d in found):
        return Section(title, sentences, Table(header, rows, labels=2))
    rows = tuple((*row, str(d.episodes_needed or NONE)) for row, (*_, d) in zip(rows, found, strict=True))
    needs = (
        "A row with a number under Needs has too few scenes to show any difference. It needs that many "
        "episodes of each task, and more for a difference that is not in every scene."
    )
    return Section(title, (*sentences, needs), Table((*header, "Needs"), rows, labels=2))


def difference_cells(d: Difference) -> tuple[str, ...]:
    """Returns the cells of a difference: its value and interval in points, n, p and Holm's p."""
    return signed(d.value), f"[{signed(d.low)}, {signed(d.high)}]", str(d.n), p_value(d.p), p_value(d.p_holm)


def comparison_rows(comparison: Comparison) -> Iterator[Sequence[Cell]]:
    """Yields one CSV row for each difference, under `COLUMNS`."""
    scopes = {
        "overall": {"": comparison.overall},
        "family": comparison.families,
        "task": comparison.tasks,
        "choices": _by_operation(comparison),
    }
    for scope, groups in scopes.items():
        for group, differences in groups.items():
            for name, d in differences.items():
                yield str(comparison.complete).lower(), scope, group, name, *msgspec.structs.astuple(d)
