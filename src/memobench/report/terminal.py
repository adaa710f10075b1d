"""Prints report sections to the terminal."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from memobench.metrics.summary import summarize
from memobench.report import run_tables
from memobench.report.brief import brief_runs
from memobench.results.run import Run
from memobench.sections import Section, Table, printable

PIPE_WIDTH = 120
DASHES = str.maketrans("–−", "--") | {ord("±"): "+-"}


def print_table(runs: Sequence[Run]) -> None:
    """Prints the short report of the runs to stdout, and the command that gives the full one."""
    summaries = [summarize(run) for run in runs]
    footer = full_report_hint([folder for run in runs for folder in run.folders])
    print_sections(brief_runs(runs, summaries), run_tables.warnings(summaries), footer=footer)


def full_report_hint(folders: Sequence[Path]) -> str | None:
    """Returns the last line of a command's short report on these folders."""
    words = "memobench", "report", *map(str, folders), "--full"
    return f"The rest: {shlex.join(words)}" if folders else None


def print_sections(
    sections: Iterable[Section],
    warnings: Iterable[str] = (),
    file: IO[str] | None = None,
    footer: str | None = None,
) -> None:
    """Prints sections without their figures. Text is wrapped in `Text`, so rich never reads it as markup."""
    console = Console(file=file)
    if not console.is_terminal:
        console.width = max(console.width, PIPE_WIDTH)
    with console.capture() as captured:
        for warning in warnings:
            console.print(Text(printable(warning), "bold red"), soft_wrap=True)
        for section in sections:
            _print_section(console, section)
        if footer:
            console.print(Text(printable(footer), "dim"), soft_wrap=True)
    text = captured.get()
    if not console.encoding.startswith("utf"):
        text = text.translate(DASHES).encode(console.encoding, "replace").decode(console.encoding)
    console.file.write(text)


def _print_section(console: Console, section: Section) -> None:
    console.print(Text(printable(section.title), "bold"), soft_wrap=True)
    if section.table:
        console.print(_grid(section.table))
    for sentence in section.sentences:
        style = "dim" if section.table else ""
        console.print(Text(printable(sentence), style), soft_wrap=not console.is_terminal)
    console.print()


def _grid(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(table.header):
        grid.add_column(_text(title), justify="left" if number < table.labels else "right", overflow="fold")
    for number, row in enumerate(table.rows):
        cells = (_text(cell, (number, column) in table.alerts) for column, cell in enumerate(row))
        grid.add_row(*cells, style="bold" if number in table.strong else None)
    return grid


def _text(cell: str, alert: bool = False) -> Text:
    main, _, detail = cell.partition("\n")
    first = printable(main), "bold red" if alert else ""
    return Text.assemble(first, *[("\n" + printable(detail), "dim")] * bool(detail))
