"""`memobench compare`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from memobench.cli.output import MORE, By, Format, OutFile, check_target, choose_format, emit_result
from memobench.errors import UsageError
from memobench.text_format import counted

if TYPE_CHECKING:
    from memobench.results.run import Run


def main(
    run_a: Annotated[str, tyro.conf.arg(metavar="RUN_A")],
    run_b: Annotated[tuple[str, ...], tyro.conf.arg(metavar="RUN_B", help_behavior_hint="")] = (),
    /,
    by: By = (),
    format: Format = None,
    out: OutFile = None,
    full: bool = False,
) -> int:
    """Give the differences between two runs, or between two methods over their training seeds.

    Args:
        run_a: The baseline: a run, a pattern in quotes for its shards, or NAME=GLOB for a method's training
            seeds, as in 'gru=runs/gru-*'. With --by, a folder that holds the runs of both methods will do.
        run_b: The other run or method. Differences are B minus A.
        format: How to write the result.
        full: Show every table in the terminal.
    """
    format = choose_format(format, out)
    check_target(out)

    from memobench.results.groups import asks_for_groups

    words, short = (run_a, *run_b), format == "table" and not full
    if asks_for_groups(words, by):
        return _compare_groups(words, by, format, out, short)
    if len(words) != 2:
        raise UsageError(
            f"There must be two runs to compare, not {len(words)}. Put a pattern for shards in quotes. For "
            "methods with several training seeds, give NAME=GLOB twice, or add --by method."
        )
    return _compare_runs(words, format, out, short)


def _compare_runs(words: Sequence[str], format: str, out: Path | None, short: bool) -> int:
    from memobench.metrics.comparison import compare
    from memobench.report import comparison_tables as tables

    a, b = map(_load, words)
    if a.name == b.name:
        a, b = replace(a, name=str(Path(words[0]))), replace(b, name=str(Path(words[1])))
    result = compare(a, b)
    emit_result(
        format, out, value=result, columns=tables.COLUMNS, rows=tables.comparison_rows(result),
        sections=tables.brief_comparison(result) if short else tables.comparison_sections(result),
        warnings=tables.comparison_warnings(result.complete), footer=MORE if short else None,
    )  # fmt: skip
    return 0 if result.complete else 1


def _load(pattern: str) -> "Run":
    from memobench.results.selection import select_runs

    runs = select_runs([pattern])
    if len(runs) > 1:
        names = ", ".join(run.name for run in runs)
        raise UsageError(
            f"{pattern} matches several runs: {names}. Give one run, or the shards of one. If they are "
            f"training seeds of one method, give it a name: 'NAME={pattern}'."
        )
    return runs[0]


def _compare_groups(
    words: Sequence[str], by: Sequence[str], format: str, out: Path | None, short: bool
) -> int:
    from memobench.metrics.group_comparison import compare_groups
    from memobench.report import group_comparison_tables as tables
    from memobench.report.brief import shortened
    from memobench.report.comparison_tables import comparison_warnings
    from memobench.report.run_tables import drop_empty
    from memobench.results.groups import select_groups

    groups = select_groups(words, by)
    if len(groups) != 2:
        remedy = f"Pick them, as in --by {by[0].partition('=')[0]}=A,B" if by else "Give NAME=GLOB for each"
        raise UsageError(
            f"These runs make {counted(len(groups), 'group')} ({'; '.join(group.name for group in groups)}), "
            f"and a comparison takes two. {remedy}."
        )
    result = compare_groups(*groups)
    brief = drop_empty(tables.answer(result), shortened(tables.each_seed(result)))
    emit_result(
        format, out, value=result, columns=tables.COLUMNS, rows=tables.group_comparison_rows(result),
        sections=brief if short else tables.group_comparison_sections(result),
        warnings=comparison_warnings(result.complete), footer=MORE if short else None,
    )  # fmt: skip
    return 0 if result.complete else 1
