"""Gathers all that `memobench report` can write about a study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from memobench.metrics.group_summary import alone
from memobench.metrics.summary import summarize
from memobench.report.content import Figures, ReportContent, run_figures, with_figure
from memobench.sections import Section, Table
from memobench.studies import tables
from memobench.studies.folder import Study
from memobench.studies.generalization.tables import BY_TASK_TITLE
from memobench.studies.summary import StudySummary, summarize_study


def study_content(study: Study) -> ReportContent:
    summary, runs = summarize_study(study), list(study.runs.values())
    sections = tables.study_sections(summary)

    def plots() -> Figures:
        from memobench.studies.plots import plot

        return {"study": partial(plot, summary)} if summary.complete else {}

    return ReportContent(
        complete=summary.complete,
        warnings=tables.study_warnings(summary),
        value=summary,
        columns=tables.COLUMNS,
        rows=tables.study_rows(summary),
        brief=brief_study(summary, sections),
        sections=sections,
        figures=lambda: {**plots(), **run_figures([summarize(run) for run in runs])},
        runs=runs,
        methods=lambda: [alone(summarize(run)) for run in runs],
        page_runs=runs[:1],  # Only the baseline is diagnosed, since the others may have faults on purpose.
        page_sections=lambda: [with_figure(sections[0], plots().get("study")), *sections[1:]],
    )


def brief_study(summary: StudySummary, sections: Sequence[Section]) -> Sequence[Section]:
    """Returns what a terminal shows of a study's sections: the findings, and the rates without intervals."""
    if not summary.complete:
        return sections
    about, *findings = sections[0].sentences
    answer, *others = (*summary.statement, *findings) or [sections[0].title]
    tables_only = [
        Section(section.title, table=_first_lines(section.table))
        for section in sections
        if section.table and section.title not in (tables.CHANGES_TITLE, BY_TASK_TITLE)
    ]
    unit = "Choice accuracy is" if summary.study in ("forgetting", "causes") else "Rates are"
    return [Section(answer, (*others, f"{sections[0].title}. {about} {unit} in percent.")), *tables_only]


def _first_lines(table: Table) -> Table:
    return replace(table, rows=tuple(tuple(cell.partition("\n")[0] for cell in row) for row in table.rows))
