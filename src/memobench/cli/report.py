"""`memobench report`."""

import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.output import (
    FORMATS,
    OutFile,
    check_target,
    choose_format,
    emit,
    emit_result,
    format_flag,
    warn,
)
from memobench.core.suite import GoalProtocol
from memobench.errors import UsageError

REPORT_FORMATS = (*FORMATS, "html")
MAX_VIDEOS = 200
VIDEOS_HINT = f"(default: 6, and 0 on {GoalProtocol.simulator})"


def main(
    runs: Annotated[tuple[Path, ...], tyro.conf.arg(metavar="RUN...", help_behavior_hint="(required)")],
    /,
    format: Annotated[str | None, format_flag(REPORT_FORMATS)] = None,
    out: OutFile = None,
    videos: Annotated[int | None, tyro.conf.arg(metavar="N", help_behavior_hint=VIDEOS_HINT)] = None,
) -> int:
    """Show results: of one run, of its shards, or of runs side by side.

    Args:
        runs: Folders made by `memobench eval`, or one made by `memobench study`.
        format: At a terminal, html goes to report.html in the first RUN unless --out is given.
        videos: How many episodes the HTML page has a video of. Each takes a few seconds to draw.
    """
    format = choose_format(format, out, REPORT_FORMATS)
    if not runs:
        raise UsageError("There is no RUN to report. Give a folder that `memobench eval --out` made.")
    if videos is not None and format != "html":
        raise UsageError(
            f"--videos has no effect on the format {format}. Add --format html, or leave it out."
        )
    if not 0 <= (videos or 0) <= MAX_VIDEOS:
        raise UsageError(f"--videos is {videos}. Give a count from 0 to {MAX_VIDEOS}.")
    if format == "html" and out is None and sys.stdout.isatty():
        out = runs[0] / "report.html"
    check_target(out)
    if len(runs) == 1 and (runs[0].expanduser() / "study.json").exists():
        return _report_study(runs[0], format, out, videos)
    return _report_runs(runs, format, out, videos)


def _report_runs(runs: tuple[Path, ...], format: str, out: Path | None, videos: int | None) -> int:
    from memobench.metrics.summary import summarize
    from memobench.report import json_csv, run_tables
    from memobench.results.run import load_runs

    loaded = load_runs(runs)
    simulators = {run.plan.goal_protocol is None: run.name for run in loaded}
    if len(simulators) > 1:
        raise UsageError(
            f"{simulators[False]} was run on {GoalProtocol.simulator} and {simulators[True]} on memobench's "
            "own tasks, so their rates do not compare. Report them apart."
        )
    if format == "html":
        from memobench.report.html import build_page

        page = build_page(loaded, videos)
        emit(page.html, out)
        warn(page.warnings)
    else:
        summaries = [summarize(run) for run in loaded]
        sections = run_tables.terminal_sections if format == "table" else run_tables.all_sections
        emit_result(
            format, out, value=summaries if len(summaries) > 1 else summaries[0], columns=json_csv.COLUMNS,
            rows=json_csv.rate_rows(summaries), warnings=run_tables.warnings(summaries),
            sections=sections(summaries),
        )  # fmt: skip
    return 0 if all(run.complete for run in loaded) else 1


def _report_study(folder: Path, format: str, out: Path | None, videos: int | None) -> int:
    from memobench.studies import tables
    from memobench.studies.folder import load_study
    from memobench.studies.summary import summarize_study

    study = load_study(folder.expanduser())
    if not study.runs:
        raise UsageError(
            f"The study in {folder} has no scored episode. Repeat its `memobench study` command."
        )
    summary = summarize_study(study)
    warnings = tables.study_warnings(summary)
    if format == "html":
        from memobench.report.html import build_page
        from memobench.studies.plots import plot

        figure = plot(summary, "svg").decode() if summary.complete else None
        # Only the baseline is diagnosed, since the other conditions may cause faults on purpose.
        page = build_page(list(study.runs.values())[:1], videos, tables.study_sections(summary, figure))
        emit(page.html, out)
        warn(warnings + page.warnings)
    else:
        emit_result(
            format, out, value=summary, columns=tables.COLUMNS, rows=tables.study_rows(summary),
            sections=tables.study_sections(summary), warnings=warnings,
        )  # fmt: skip
    return 0 if summary.complete else 1
