"""Gathers all that `memobench report` can write about runs or about groups, whatever the format."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from memobench.core.suite import GoalProtocol
from memobench.errors import UsageError
from memobench.metrics.group_summary import GroupSummary, alone, summarize_groups
from memobench.metrics.summary import Summary, summarize
from memobench.report import brief, group_tables, json_csv, run_tables
from memobench.report.paper_table import paper_table
from memobench.results.groups import Group
from memobench.results.run import Run
from memobench.sections import Section

Figures = Mapping[str, Callable[[str], bytes]]
"""By name, a function from a format such as `pdf` to the figure's file. The first is the default."""


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    """A result, ready for each format. What is slow to make, or needs matplotlib, is a function."""

    complete: bool
    warnings: Sequence[str]
    value: object
    """What JSON holds."""
    columns: Sequence[str]
    rows: Iterable[Sequence[json_csv.Cell]]
    """What CSV holds."""
    brief: Sequence[Section]
    """What a terminal shows without `--full`."""
    sections: Sequence[Section]
    figures: Callable[[], Figures]
    runs: Sequence[Run]
    """The runs whose checkpoints `--format rows` lists."""
    methods: Callable[[], Sequence[GroupSummary]]
    """The rows of the paper's table."""
    page_runs: Sequence[Run]
    """The runs that the HTML page diagnoses."""
    page_sections: Callable[[], Sequence[Section]] = tuple
    """What the page has besides."""
    sections_lead: bool = False
    """Whether the page opens with those sections."""


def runs_content(runs: Sequence[Run]) -> ReportContent:
    _check_one_simulator(runs)
    summaries = [summarize(run) for run in runs]
    return ReportContent(
        complete=all(run.complete for run in runs),
        warnings=run_tables.warnings(summaries),
        value=summaries if len(summaries) > 1 else summaries[0],
        columns=json_csv.COLUMNS,
        rows=json_csv.rate_rows(summaries),
        brief=brief.brief_runs(runs, summaries),
        sections=run_tables.all_sections(summaries),
        figures=lambda: run_figures(summaries),
        runs=runs,
        methods=lambda: list(map(alone, summaries)),
        page_runs=runs,
    )


def groups_content(groups: Sequence[Group]) -> ReportContent:
    runs = list({run.folders: run for group in groups for run in group.runs}.values())
    _check_one_simulator(runs)
    report, summaries = summarize_groups(groups)
    sections = group_tables.group_sections(report.groups, summaries)

    def figures() -> Figures:
        from memobench.report.group_figures import group_figure, group_figure_names

        names = group_figure_names(report.groups)
        of_groups = {name: partial(group_figure, name, report.groups) for name in names}
        return {**of_groups, **run_figures([summary for each in summaries for summary in each])}

    def page_sections() -> list[Section]:
        found = figures()
        drawn = {group_tables.SEEDS_TITLE: found.get("seeds"), group_tables.CURVES_TITLE: found.get("curves")}
        first, *others = (with_figure(section, drawn.get(section.title)) for section in sections)
        sentences = *report.warnings, *first.sentences
        return [
            replace(first, sentences=sentences, latex=paper_table(report.groups, report.warnings)),
            *others,
        ]

    return ReportContent(
        complete=report.complete,
        warnings=report.warnings,
        value=report,
        columns=group_tables.COLUMNS,
        rows=group_tables.group_rows(report.groups),
        brief=brief.brief_groups(report.groups, summaries),
        sections=[*sections, group_tables.runs_described(summaries)],
        figures=figures,
        runs=runs,
        methods=lambda: report.groups,
        page_runs=list({run.folders: run for group in groups for run in group.finals}.values()),
        page_sections=page_sections,
        sections_lead=True,
    )


def run_figures(summaries: Sequence[Summary]) -> Figures:
    from memobench.report.run_figures import figure, figure_names

    return {name: partial(figure, name, summaries) for name in figure_names(summaries)}


def with_figure(section: Section, draw: Callable[[str], bytes] | None) -> Section:
    """Returns the section with a figure for the HTML page to show, and to offer in each format."""
    return replace(section, figure=draw("svg").decode(), draw=draw) if draw else section


def _check_one_simulator(runs: Sequence[Run]) -> None:
    simulators = {run.plan.goal_protocol is None: run.name for run in runs}
    if len(simulators) > 1:
        raise UsageError(
            f"{simulators[False]} was run on {GoalProtocol.simulator} and {simulators[True]} on memobench's "
            "own tasks, so their rates do not compare. Report them apart."
        )
