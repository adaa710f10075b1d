"""`memobench study`, and `memobench report` of a study's folder."""

import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.flags import LIBERO, STAGING, WORK, Episodes, Libero, PolicySpec, Staging, Tasks, Work
from memobench.cli.output import emit, emit_sections, save, warn
from memobench.errors import UsageError, unknown


def main(
    study: Annotated[str, tyro.conf.arg(metavar="{replan,oracle,order,forgetting}")],
    /,
    policy: PolicySpec,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    tasks: Tasks = None,
    episodes: Episodes = 50,
    at: Annotated[
        str | None,
        tyro.conf.arg(metavar="LIST", help_behavior_hint="(default: 5,20,35,50 and 0,5,15,30,60,120)"),
    ] = None,
    staging: Staging = STAGING,
    work: Work = WORK,
    libero: Libero = LIBERO,
) -> int:
    """Run a whole experiment, with its table and plot. The same command again resumes.

    Args:
        study: replan varies how much of a chunk is executed, oracle tells the policy the true memory, order
            shuffles, wipes and swaps its history, and forgetting varies the delay and the level.
        out: The folder for the study. Each condition is an ordinary run inside it.
        at: The counts of the replan study, or the forgetting study's delays in seconds.
    """
    settings, values, out = staging.settings(), _numbers(at), out.expanduser()

    from memobench.analysis.studies.design import KINDS

    kind = next((kind for kind in KINDS if kind == study.strip().lower()), None)
    if kind is None:
        raise unknown("study", study, KINDS)

    from memobench.analysis.studies.conduct import conduct
    from memobench.analysis.studies.outcome import assess
    from memobench.analysis.studies.plots import plot
    from memobench.analysis.studies.tables import study_sections, study_warnings

    done = conduct(
        kind, policy, out, tasks=tasks, episodes=episodes, settings=settings, at=values, **work.options(),
        **libero.options(),
    )  # fmt: skip
    outcome = assess(done)
    emit_sections(study_sections(outcome), study_warnings(outcome), "table", None)
    sys.stdout.flush()
    if not outcome.complete:
        warn(["Episodes are missing. Repeat the command to run only those."])
        return 1
    for format in ("svg", "pdf"):
        save(out / f"plot.{format}", plot(outcome, format))
    print(f"The plot is in {out / 'plot.svg'} and plot.pdf.", file=sys.stderr)
    return 0


def report_study(folder: Path, format: str, out: Path | None, videos: int | None) -> int:
    """The arguments are those of `memobench report`, already checked."""
    from memobench.analysis.report import data
    from memobench.analysis.studies import tables
    from memobench.analysis.studies.folder import load_study
    from memobench.analysis.studies.outcome import assess

    study = load_study(folder.expanduser())
    if not study.runs:
        raise UsageError(
            f"The study in {folder} has no scored episode. Repeat its `memobench study` command."
        )
    outcome = assess(study)
    warnings = tables.study_warnings(outcome)
    if format == "html":
        from memobench.analysis.report.html import build_page
        from memobench.analysis.studies.plots import plot

        figure = plot(outcome, "svg").decode() if outcome.complete else None
        sections = tables.study_sections(outcome, figure)
        # The baseline alone is diagnosed: a fault under a swapped history is the study's own doing.
        page = build_page(list(study.runs.values())[:1], videos, sections)
        emit(page.html, out)
        warnings += page.warnings
    elif format == "json":
        emit(data.to_json(outcome), out)
    elif format == "csv":
        emit(data.to_csv(tables.COLUMNS, tables.study_rows(outcome)), out)
    else:
        emit_sections(tables.study_sections(outcome), warnings, format, out)
    if out or format != "table":
        warn(warnings)
    return 0 if outcome.complete else 1


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in text.split(",") if word.strip()]
    except ValueError as error:
        raise UsageError(f"--at is {text!r}. Give numbers separated by commas, as in 5,10,20.") from error
