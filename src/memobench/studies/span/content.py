"""Gathers all that `memobench report` can write about one span study, or about several side by side."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NoReturn

from memobench.errors import UsageError
from memobench.report.content import Figures, ReportContent, with_figure
from memobench.report.drawing import render
from memobench.studies.folder import Study
from memobench.studies.span import tables
from memobench.studies.span.summary import summarize_span


def span_content(studies: Mapping[Path, Study]) -> ReportContent:
    """Returns the report on span studies, which are given by their folders."""
    names = [folder.resolve().name for folder in studies]
    names = names if len(set(names)) == len(names) else list(map(str, studies))
    summaries = list(map(summarize_span, studies.values(), names))
    spans, rungs = tables.spans_section(summaries), tables.rungs_section(summaries)
    runs = [run for study in studies.values() for run in study.runs.values()]

    def figures() -> Figures:
        from memobench.studies.span.plot import draw_spans

        scored = any(ladder for summary in summaries for ladder in summary.ladders.values())
        return {"study": partial(render, partial(draw_spans, summaries=summaries))} if scored else {}

    return ReportContent(
        complete=all(summary.complete for summary in summaries),
        warnings=tables.span_warnings(summaries),
        value=summaries if len(summaries) > 1 else summaries[0],
        columns=tables.COLUMNS,
        rows=tables.span_rows(summaries),
        brief=[spans],
        sections=[spans, rungs],
        figures=figures,
        runs=runs,
        methods=_no_table_of_rates,
        page_runs=runs[:1],
        page_sections=lambda: [with_figure(spans, figures().get("study")), rungs],
        sections_lead=True,
    )


def _no_table_of_rates() -> NoReturn:
    raise UsageError("A span study has no rates by family. For its table of spans, give --format latex.")
