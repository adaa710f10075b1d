"""The files that can be saved from the HTML page: each table as CSV and LaTeX, and each figure."""

import base64
import re
from collections.abc import Callable, Sequence

from memobench.metrics.summary import Summary
from memobench.report import latex, run_tables
from memobench.report.drawing import FIGURE_FORMATS
from memobench.report.json_csv import Cell, to_csv
from memobench.report.paper_table import runs_table
from memobench.sections import Section, Table
from memobench.text_format import NONE

Links = dict[str, str]
"""The URL of each file, by its suffix."""

MEDIA_TYPES = {
    "csv": "text/csv",
    "tex": "text/x-tex",
    "pdf": "application/pdf",
    "svg": "image/svg+xml",
    "png": "image/png",
}
_NUMBER = r"[+−-]?\d+(?:\.\d+)?"
_INTERVAL = re.compile(rf"\[({_NUMBER}), ({_NUMBER})\](?: n=(\d+))?")


def table_files(table: Table, tabular: str | None = None) -> Links:
    """`tabular` is LaTeX to offer in place of the table's own."""
    texts = {"csv": table_csv(table), "tex": tabular or latex.table(table) + "\n"}
    return {suffix: _data_url(suffix, text.encode()) for suffix, text in texts.items()}


def paper_tables(summaries: Sequence[Summary]) -> dict[str, str]:
    """Returns the URLs of the compact `tabular` for a paper, by the width that each is for."""
    warnings = run_tables.warnings(summaries)
    return {
        name: _data_url("tex", runs_table(summaries, warnings, wide=wide).encode())
        for name, wide in (("one column", False), ("two columns", True))
    }


def section_figure(section: Section) -> Links:
    assert section.figure is not None
    svg = section.figure.encode()
    if (draw := section.draw) is None:
        return {"svg": _data_url("svg", svg)}
    return _drawn(lambda format: svg if format == "svg" else draw(format))


def embedded_figure(summaries: Sequence[Summary], name: str) -> Links:
    from memobench.report.run_figures import figure  # It loads matplotlib.

    return _drawn(lambda format: figure(name, summaries, format))


def served_figure(name: str) -> Links:
    return {format: f"figures/{name}.{format}" for format in FIGURE_FORMATS}


def _drawn(draw: Callable[[str], bytes]) -> Links:
    return {format: _data_url(format, draw(format)) for format in FIGURE_FORMATS}


def _data_url(suffix: str, content: bytes) -> str:
    return f"data:{MEDIA_TYPES[suffix]};base64,{base64.b64encode(content).decode()}"


def table_csv(table: Table) -> str:
    """Returns a table as CSV. The spread, the interval and the n of a rate get columns of their own."""
    header: list[str] = []
    columns: list[Sequence[Cell]] = []
    for number, title in enumerate(table.header):
        name = title.replace("\n", " ")
        cells = [row[number].partition("\n") for row in table.rows]
        details = [detail for _, _, detail in cells]
        means = [main.partition(" ± ") for main, _, _ in cells]
        header.append(name)
        if number < table.labels:
            columns.append([main for main, _, _ in cells])
        else:
            columns.append([_number(mean) for mean, _, _ in means])
            if any(spread for _, _, spread in means):
                header.append(f"{name} sd")
                columns.append([_number(spread) for _, _, spread in means])
        if not any(details):
            continue
        intervals = [_INTERVAL.fullmatch(detail) for detail in details]
        if all(found or not detail for found, detail in zip(intervals, details, strict=True)):
            for group, suffix in enumerate(("low", "high", "n"), 1):
                header.append(f"{name} {suffix}")
                columns.append([_number(found[group] or NONE) if found else None for found in intervals])
        else:
            header.append(f"{name} detail")
            columns.append(details)
    return to_csv(header, zip(*columns, strict=True))


def _number(text: str) -> Cell:
    if not re.fullmatch(_NUMBER, text):
        return None if text == NONE else text
    return (float if "." in text else int)(text.replace("−", "-"))
