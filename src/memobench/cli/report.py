"""`memobench report`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from memobench.cli.flags import optional
from memobench.cli.output import (
    FORMATS,
    MORE,
    By,
    OutFile,
    check_target,
    choose_format,
    emit,
    emit_result,
    format_flag,
    warn,
)
from memobench.core.suite import GoalProtocol
from memobench.errors import UsageError, unknown
from memobench.report.drawing import FIGURE_FORMATS
from memobench.text_format import listed

if TYPE_CHECKING:
    from memobench.report.content import ReportContent

REPORT_FORMATS = (*FORMATS, "html", "tabular", "rows", "card", *FIGURE_FORMATS)
MAX_VIDEOS = 200
VIDEOS_HINT = f"(default: at least 6, and 0 on {GoalProtocol.simulator})"


def main(
    runs: Annotated[tuple[str, ...], tyro.conf.arg(metavar="RUN...", help_behavior_hint="(required)")],
    /,
    by: By = (),
    format: Annotated[str | None, format_flag(REPORT_FORMATS)] = None,
    out: OutFile = None,
    full: bool = False,
    figure: Annotated[str | None, optional("NAME", "seeds for groups, study for a study, else rates")] = None,
    videos: Annotated[int | None, tyro.conf.arg(metavar="N", help_behavior_hint=VIDEOS_HINT)] = None,
    check: Annotated[Path | None, optional("CARD", "none")] = None,
) -> int:
    """Show results: of one run, of runs side by side, or of methods over their training seeds.

    Args:
        runs: Folders made by `memobench eval`, folders of those, or one made by `memobench study`. NAME=GLOB,
            as in 'gru=runs/gru-*', takes runs as the training seeds of one method. Results cards, or a
            folder of them, give a leaderboard.
        format: tabular is one compact LaTeX table for a paper, rows is CSV with a row for each checkpoint of
            each episode, and pdf, svg and png are a figure. At a terminal, html goes to report.html in the
            first RUN unless --out is given. card, or an --out that ends in .card.json, is the results card of
            one run and of its causes and span studies.
        full: Show every table in the terminal. With tabular, give all four rates of every family.
        figure: Which figure to write: seeds, curves, study, rates, operations, cue_timing, failure_modes or
            funnels.
        videos: How many episodes the HTML page has a video of. Each takes a few seconds to draw.
        check: Check this results card against its run and its studies, and name each difference.
    """
    if not runs:
        raise UsageError("There is no RUN to report. Give a folder that `memobench eval --out` made.")
    if check is not None:
        _refuse_with(
            "--check", by=by, format=format, out=out, full=full, figure=figure, videos=videos is not None
        )
        return _check_card(check, runs)
    named_card = out is not None and out.name.lower().endswith(".card.json")
    format = choose_format(format or ("card" if named_card else None), out, REPORT_FORMATS)
    if videos is not None and format != "html":
        raise UsageError(
            f"--videos has no effect on the format {format}. Add --format html, or leave it out."
        )
    if not 0 <= (videos or 0) <= MAX_VIDEOS:
        raise UsageError(f"--videos is {videos}. Give a count from 0 to {MAX_VIDEOS}.")
    if figure is not None and format not in FIGURE_FORMATS:
        raise UsageError("--figure needs a file for it. Give --out a name that ends in .pdf, .svg or .png.")
    if format in ("pdf", "png") and out is None and sys.stdout.isatty():
        raise UsageError(f"A terminal cannot show a figure. Add --out figure.{format}.")
    check_target(out)
    if format == "card":
        _refuse_with("the format card", by=by, full=full)
        return _write_card(runs, out)
    content = _content(runs, by)
    if not content.runs and (format == "rows" or videos is not None):
        what = "--format rows" if format == "rows" else "--videos"
        raise UsageError(f"{what} needs episodes, and a card holds none. Give the runs' folders.")
    if format == "html":
        if out is None and sys.stdout.isatty():
            first = Path(runs[0]).expanduser()
            beside = content.runs[0].folders[0] if content.runs else Path()
            out = (first if first.is_dir() else beside) / "report.html"
        _write_page(content, out, videos)
    elif format in FIGURE_FORMATS:
        _write_figure(content, figure, format, out)
    else:
        _write_text(content, format, out, full)
    return 0 if content.complete else 1


def _refuse_with(what: str, **flags: object) -> None:
    if given := [name for name, value in flags.items() if value]:
        raise UsageError(f"--{given[0]} has no effect with {what}. Leave it out.")


def _write_card(words: tuple[str, ...], out: Path | None) -> int:
    from memobench.cards.card import card_text
    from memobench.cards.making import card_of

    emit(card_text(card_of(words)), out)
    return 0


def _check_card(card: Path, words: tuple[str, ...]) -> int:
    from memobench.cards.checking import check_card

    if problems := check_card(card, words):
        print(f"{card} does not match.", *problems, sep="\n")
        return 1
    print(f"{card} matches: every field was computed again from the records.")
    return 0


def _content(words: tuple[str, ...], by: tuple[str, ...]) -> "ReportContent":
    from memobench.cards.content import asks_for_cards, cards_content
    from memobench.report.content import groups_content, runs_content
    from memobench.results.groups import asks_for_groups, select_groups
    from memobench.results.selection import select_runs, study_folders

    if asks_for_cards(words):
        _refuse_with("cards, which are grouped by their tag method", by=by)
        return cards_content(words)
    if asks_for_groups(words, by):
        return groups_content(select_groups(words, by))
    if all(studies := [study_folders(word) for word in words]):
        return _study_content(list(dict.fromkeys(folder for found in studies for folder in found)))
    return runs_content(select_runs(words))


def _study_content(folders: list[Path]) -> "ReportContent":
    from memobench.studies.content import study_content
    from memobench.studies.folder import load_studies
    from memobench.studies.span.content import span_content

    studies = load_studies(folders)
    for folder, study in studies.items():
        if not study.runs:
            raise UsageError(
                f"The study in {folder} has no scored episode. Repeat its `memobench study` command."
            )
    if all(study.plan.study == "span" for study in studies.values()):
        return span_content(studies)
    if len(studies) > 1:
        raise UsageError("Only span studies can be set side by side. Report each of these on its own.")
    return study_content(next(iter(studies.values())))


def _write_page(content: "ReportContent", out: Path | None, videos: int | None) -> None:
    from memobench.report.html import build_page, sections_page

    if not content.page_runs:
        emit(sections_page(content.page_sections(), content.warnings), out)
        warn(content.warnings)
        return
    page = build_page(content.page_runs, videos, content.page_sections(), content.sections_lead)
    emit(page.html, out)
    warn(list(dict.fromkeys([*content.warnings, *page.warnings])))


def _write_figure(content: "ReportContent", given: str | None, format: str, out: Path | None) -> None:
    if not (figures := content.figures()):
        raise UsageError("No episode is scored, so there is nothing to draw. Finish the run first.")
    name = next(iter(figures)) if given is None else given.strip().lower().replace("-", "_")
    if name == "curves" and name not in figures:
        raise UsageError(
            "There are no curves to draw. They need groups, whose runs are complete and tagged with several "
            "training steps, as by `memobench eval --tag step=500`."
        )
    if name not in figures:
        raise unknown("figure for these runs:", name, figures)
    emit(figures[name](format), out)
    if given is None and (others := [other for other in figures if other != name]):
        print(f"That is the figure {name}. --figure gives {listed(others)}.", file=sys.stderr)
    warn(content.warnings)


def _write_text(content: "ReportContent", format: str, out: Path | None, full: bool) -> None:
    from memobench.report import json_csv
    from memobench.report.paper_table import paper_table

    if format == "tabular":
        methods = content.methods()
        if not any(spreads for method in methods for spreads in method.families.values()):
            raise UsageError(
                "No family has all its episodes, so the table would be empty. Finish the runs first."
            )
        emit(paper_table(methods, content.warnings, wide=full), out)
        warn([*content.warnings, *dict.fromkeys(note for method in methods for note in method.notes)])
    elif format == "rows":
        emit(json_csv.to_csv(*json_csv.checkpoint_rows(content.runs)), out)
        warn(content.warnings)
    else:
        short = format == "table" and not full and content.brief != content.sections
        emit_result(
            format, out, value=content.value, columns=content.columns, rows=content.rows,
            sections=content.brief if short else content.sections, warnings=content.warnings,
            footer=MORE if short else None,
        )  # fmt: skip
