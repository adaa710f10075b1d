"""Writes the report as one self-contained HTML page, and the pages that `memobench view` serves."""

import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup, escape

from memobench import text_format
from memobench.errors import UsageError
from memobench.metrics.diagnosis_rules import FAULT_THRESHOLD
from memobench.metrics.formatting import ending, interval, seconds_range
from memobench.metrics.rates import RATE_NAMES
from memobench.metrics.summary import Summary, summarize
from memobench.metrics.worst_tasks import worst_tasks
from memobench.report import page_files, page_tables, run_tables
from memobench.report.episode_details import offline_episodes
from memobench.report.episode_viewer import ListedEpisode, in_display_order, viewer_data
from memobench.report.palette import CUE_COLOUR, MODE_COLOURS, OUTCOME_COLOURS
from memobench.results.run import Run
from memobench.sections import Section, printable

DEFAULT_VIDEOS = 6
SCRIPTS = (
    "dom", "address", "tables", "notes", "timeline", "offline_source", "live_source", "policy_view",
    "episode_panel", "viewer",
)  # fmt: skip
"""The files of templates/scripts, in the order in which they are joined. The last one starts the page."""


def _script(names: Sequence[str]) -> str:
    folder = files(__package__) / "templates" / "scripts"
    return '"use strict";\n' + "\n".join((folder / f"{name}.js").read_text("utf-8") for name in names)


def _policy_for(script: str) -> str:
    """Returns a content security policy under which only this script runs."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


_SCRIPT = _script(SCRIPTS)
_SHARED_POLICY = _policy_for(_SCRIPT)
_OFFLINE_POLICY = f"{_SHARED_POLICY}; img-src data:; media-src blob:"
SERVED_POLICY = f"{_SHARED_POLICY}; img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
"""The content security policy of a served page."""


@dataclass(frozen=True)
class HtmlReport:
    html: str
    summaries: list[Summary]
    warnings: list[str]
    """The page's warnings about missing episodes or videos, for a command to print as well."""


def build_page(
    runs: Sequence[Run], videos: int | None = None, extra: Sequence[Section] = (), lead: bool = False
) -> HtmlReport:
    """Builds the page.

    Args:
        runs: The runs to show side by side. They must all have the same scoring.
        videos: How many episodes get a video. The default is one for each way of ending and at least 6, or 0
            for runs that are scored by goals.
        extra: Sections to show after the diagnosis.
        lead: Whether those sections come first instead. The first one's title is then the page's heading.
    """
    summaries, episodes = [summarize(run) for run in runs], in_display_order(runs)
    if videos is None:  # Without a GPU, the simulator of goal-scored runs takes minutes to draw an episode.
        videos = 0 if summaries[0].goal_protocol else max(DEFAULT_VIDEOS, ways_of_ending(runs))
    offline = offline_episodes(runs, episodes, videos)
    problem = offline.problem and f"Some videos or timelines are missing. {offline.problem}"
    html = _report(
        runs, episodes, summaries, partial(page_files.embedded_figure, summaries), extra=extra, lead=lead,
        problem=problem, stored=_json(offline.details), content_policy=_OFFLINE_POLICY,
    )  # fmt: skip
    return HtmlReport(html, summaries, run_tables.warnings(summaries) + ([problem] if problem else []))


def sections_page(sections: Sequence[Section], warnings: Sequence[str] = ()) -> str:
    """Builds a page of sections alone, with no run behind it. The first one's title is its heading."""
    script = _script(("dom", "address", "tables")) + "address.start();\n"
    return (
        _templates()
        .get_template("sections.html")
        .render(
            sections=sections, warnings=warnings, names=[sections[0].title], episodes="null", stored=None,
            script=Markup(script), content_policy=f"{_policy_for(script)}; img-src data:",
        )
    )  # fmt: skip


def ways_of_ending(runs: Sequence[Run]) -> int:
    """Returns how many videos it takes to show each way in which an episode of these runs ended."""
    return len({ending(record) for run in runs for record in run.records})


def served_report(runs: Sequence[Run], episodes: Sequence[ListedEpisode]) -> HtmlReport:
    """Builds the report as a page that asks the server for its episodes and the files of its figures."""
    if len({run.plan.goal_protocol is None for run in runs}) > 1:
        raise UsageError(
            "These runs are on different simulators, so their rates do not compare. View them apart."
        )
    summaries = [summarize(run) for run in runs]
    html = _report(runs, episodes, summaries, page_files.served_figure, extra=(), lead=False, problem=None)
    return HtmlReport(html, summaries, run_tables.warnings(summaries))


def served_viewer(runs: Sequence[Run], episodes: Sequence[ListedEpisode]) -> str:
    """Builds a page with the episode viewer alone, which asks the server for each episode."""
    warnings = [
        f"Incomplete: {run.name} had {len(run.records):,} of its {run.planned:,} episodes when this started."
        for run in runs
        if not run.complete
    ]
    return _render("view.html", runs, episodes, warnings=warnings)


def _report(
    runs: Sequence[Run], episodes: Sequence[ListedEpisode], summaries: Sequence[Summary],
    figure_files: Callable[[str], page_files.Links], **values: object,
) -> str:  # fmt: skip
    from memobench.report.run_figures import figure_names  # It loads matplotlib.

    return _render(
        "page.html",
        runs,
        episodes,
        summaries=summaries,
        worst=[worst_tasks(run.records, s.diagnosis) for run, s in zip(runs, summaries, strict=True)],
        warnings=run_tables.warnings(summaries),
        figure_files={name: figure_files(name) for name in figure_names(summaries)},
        **values,
    )


def _render(template: str, runs: Sequence[Run], episodes: Sequence[ListedEpisode], **values: object) -> str:
    return (
        _templates()
        .get_template(template)
        .render(
            {"stored": None, "content_policy": None, "script": Markup(_SCRIPT)} | values,
            names=[run.name for run in runs],
            episodes=_json(viewer_data(runs, episodes)),
        )
    )


def _json(value: object) -> Markup:
    # Escaping "<" keeps a user's text from closing the script element that holds the data.
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


def _slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("'", "")))[:60] or "table"


def _with_commands(sentence: str) -> Markup:
    return Markup(re.sub("`(memobench [a-z ]+)`", r"<code>\1</code>", str(escape(printable(sentence)))))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {
        "percent": text_format.percent,
        "interval": interval,
        "seconds_range": seconds_range,
        "with_commands": _with_commands,
        "slug": _slug,
    }
    templates.globals |= {
        "run_tables": run_tables,
        "page_tables": page_tables,
        "page_files": page_files,
        "episodes_link": lambda **filters: "#" + urlencode(filters, errors="replace"),
        "rate_names": RATE_NAMES,
        "fault_threshold": FAULT_THRESHOLD,
        "outcome_colours": OUTCOME_COLOURS,
        "mode_colours": MODE_COLOURS,
        "cue_colour": CUE_COLOUR,
    }
    return templates
