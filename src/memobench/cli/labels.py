"""`memobench labels`."""

import sys
from itertools import combinations
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.flags import Tasks
from memobench.cli.output import Format, OutFile, check_target, choose_format, emit, emit_result
from memobench.errors import UsageError


def main(
    sheets: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="SHEET...", help_behavior_hint="")] = (),
    /,
    tasks: Tasks = None,
    format: Format = None,
    out: OutFile = None,
) -> int:
    """Write a blind sheet for raters to label or, given their sheets, measure how well they agree.

    Args:
        sheets: One filled-in CSV file for each rater. Without any, the blank sheet is written.
        format: How to write the agreement. The blank sheet is always CSV.
    """
    check_target(out)
    if sheets:
        _measure([sheet.expanduser() for sheet in sheets], tasks, choose_format(format, out), out)
    elif (format or (out.suffix[1:] if out else "csv")).strip().lower() != "csv":
        raise UsageError(
            "The blank sheet is CSV, so give --out a name that ends in .csv. To measure agreement, give the "
            "raters' sheets."
        )
    else:
        _write_blank(tasks, out)
    return 0


def _write_blank(tasks: str | None, out: Path | None) -> None:
    from memobench.audit.labels.blank_sheet import GUIDE, blind_sheet
    from memobench.tasks.registry import select_tasks

    sheet = blind_sheet(select_tasks(tasks))
    if out and out.expanduser().is_file() and out.expanduser().read_bytes() not in (b"", sheet.encode()):
        raise UsageError(f"{out} exists, and may hold a rater's labels. Delete it, or give another --out.")
    emit(sheet, out)
    print(GUIDE, file=sys.stderr)


def _measure(sheets: list[Path], tasks: str | None, format: str, out: Path | None) -> None:
    from memobench.audit.labels import tables
    from memobench.audit.labels.agreement import agreement
    from memobench.audit.labels.blank_sheet import sheet_items
    from memobench.audit.labels.read_sheet import read_sheet
    from memobench.tasks.registry import earlier_versions, select_tasks

    selected = select_tasks(tasks)
    earlier = {task.name: task for task in earlier_versions(tasks, {task.name: 1 for task in selected})}
    items, old_items = sheet_items(selected), sheet_items([earlier.get(task.name, task) for task in selected])
    ids = {item.id for item in items}
    if read_sheet(sheets[0], ids | {item.id for item in old_items}).keys() - ids:
        print(f"{sheets[0]} is of version 1 of the tasks, and is scored on that.", file=sys.stderr)
        items = old_items
    labels = [read_sheet(sheet, {item.id for item in items}) for sheet in sheets]
    for first, second in combinations(sheets, 2):
        if first.samefile(second):
            raise UsageError(
                f"{second} is given twice, and a rater always agrees with themself. Give it once."
            )
    if out and out.expanduser().exists() and any(out.expanduser().samefile(sheet) for sheet in sheets):
        raise UsageError(f"--out is {out}, which is a rater's sheet. Give another file.")
    found = agreement(items, labels)
    if not found.rated:
        raise UsageError(
            "No checkpoint has a label in every sheet. Give sheets that were filled in for the same tasks."
        )
    rows, sections = tables.agreement_rows(found), tables.agreement_sections(found)
    emit_result(format, out, value=found, columns=tables.COLUMNS, rows=rows, sections=sections)
