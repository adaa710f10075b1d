"""The tables and sentences that only the HTML page has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memobench.core.taxonomy import FAMILIES
from memobench.metrics.diagnosis_rules import FAULT_THRESHOLD, clearly_poor
from memobench.metrics.rates import RATE_NAMES, Scores
from memobench.metrics.summary import Summary
from memobench.report import run_tables
from memobench.sections import Section, Table, printable
from memobench.text_format import percent


def ranked_tasks(summaries: Sequence[Summary]) -> list[tuple[str, Summary]]:
    """Returns the tasks of each run in turn, the one with the lowest rates first."""

    def rates(scores: Scores) -> list[float]:
        return [rate.value for rate in scores.rates if rate]

    return [
        (name, summary)
        for summary in summaries
        for name in sorted(summary.tasks, key=lambda name: rates(summary.tasks[name]) or [1.0])
    ]


def task_rates(summaries: Sequence[Summary]) -> Section:
    """Returns the rates by task in the order of `ranked_tasks`, with each clearly poor rate marked."""
    table, ranked = run_tables.tasks(summaries).table, ranked_tasks(summaries)
    assert table is not None
    rows = {
        (name, id(summary)): row
        for (name, summary), row in zip(run_tables.each_task(summaries), table.rows, strict=True)
    }
    alerts = frozenset(
        (row, column)
        for row, (name, summary) in enumerate(ranked)
        for column, rate in enumerate(summary.tasks[name].rates, table.labels)
        if clearly_poor(rate)
    )
    legend = (
        f"A run's worst task comes first. A rate is marked if its whole interval lies below "
        f"{percent(FAULT_THRESHOLD, 0)}%. A task's name leads to its episodes."
    )
    ordered = tuple(rows[name, id(summary)] for name, summary in ranked)
    return Section("Rates by task", (legend,), replace(table, rows=ordered, alerts=alerts))


def has_failure(scores: Scores) -> bool:
    return any(rate and rate.value < 1 for rate in scores.rates)


def leaderboard(summaries: Sequence[Summary]) -> dict[str, list[Scores]]:
    """Returns the scores of every run, for each family that any of them has and overall."""
    shown = [family for family in FAMILIES if any(family in summary.families for summary in summaries)]
    columns: dict[str, list[Scores]] = {f: [s.families.get(f, Scores()) for s in summaries] for f in shown}
    return columns | {"overall": [summary.overall for summary in summaries]}


def leaderboard_table(summaries: Sequence[Summary]) -> Table:
    columns = leaderboard(summaries)
    header = (f"{name.capitalize()} {rate}" for name in columns for rate in run_tables.RATES)
    rows = (
        (
            printable(summary.name),
            *(percent(r.value if r else None) for scores in columns.values() for r in scores[row].rates),
        )
        for row, summary in enumerate(summaries)
    )
    return Table(("Run", *header), tuple(rows))


def low_rates_explained(summaries: Sequence[Summary]) -> Iterator[str]:
    """Yields a sentence for each run that has a low rate at an operation in which no fault was found."""
    for summary in summaries:
        for operation, finding in summary.diagnosis.operations.items():
            rate, stats = summary.overall.of(operation), summary.overall.operations.get(operation)
            if finding.verdict == "holds" and finding.choices and stats and rate and clearly_poor(rate):
                lost = (f"{n:,} {name}" for name, n in stats.outcomes.items() if n and name != "passed")
                yield (
                    f"{summary.name} has an {RATE_NAMES[operation]} of {percent(rate.value)}, yet no fault "
                    f"was found in its {operation}: {percent(finding.choices.accuracy.value, 0)}% of the "
                    f"choices that could be judged were right. Its other {operation} checkpoints were "
                    f"{', '.join(lost)}."
                )
                break
