"""Writes the report as one self-contained HTML page."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from memobench import text_format
from memobench.core.taxonomy import FAMILIES
from memobench.metrics.diagnosis_rules import FAULT_THRESHOLD
from memobench.metrics.formatting import interval, seconds_range
from memobench.metrics.rates import RATE_NAMES
from memobench.metrics.summary import Summary, summarize
from memobench.report import run_tables
from memobench.report.episode_viewer import build_viewer
from memobench.report.palette import CUE_COLOUR, MODE_COLOURS, OUTCOME_COLOURS
from memobench.results.run import Run
from memobench.sections import Section, printable

DEFAULT_VIDEOS = 6
FIGURES = ("operations", "cue_timing", "failure_modes")


@dataclass(frozen=True)
class HtmlReport:
    html: str
    summaries: list[Summary]
    warnings: list[str]
    """The page's warnings about missing episodes or videos, for a command to print as well."""


def build_page(runs: Sequence[Run], videos: int | None = None, extra: Sequence[Section] = ()) -> HtmlReport:
    """Builds the page.

    Args:
        runs: The runs to show side by side. They must all have the same scoring.
        videos: How many episodes get a video. The default is 6, or 0 for runs that are scored by goals.
        extra: Sections to show after the diagnosis.
    """
    summaries = [summarize(run) for run in runs]
    if videos is None:  # Without a GPU, the simulator of goal-scored runs takes minutes to draw an episode.
        videos = 0 if summaries[0].goal_protocol else DEFAULT_VIDEOS
    templates = _templates()
    viewer = build_viewer(runs, videos)
    script = (files(__package__) / "templates" / "viewer.js").read_text("utf-8")
    problem = viewer.problem and f"Some videos or timelines are missing. {viewer.problem}"
    html = templates.get_template("page.html").render(
        summaries=summaries,
        extra=extra,
        figures={name: templates.get_template(f"{name}.svg").render(summaries=summaries) for name in FIGURES},
        problem=problem,
        # Escaping "<" keeps a user's text from closing the script element that holds the data.
        episodes=Markup(msgspec.json.encode(viewer).decode().replace("<", "\\u003c")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return HtmlReport(html, summaries, run_tables.warnings(summaries) + ([problem] if problem else []))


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
        "data_url": lambda svg: Markup(
            "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
        ),
    }
    templates.globals |= {
        "run_tables": run_tables,
        "rate_names": RATE_NAMES,
        "families": FAMILIES,
        "fault_threshold": FAULT_THRESHOLD,
        "outcome_colours": OUTCOME_COLOURS,
        "mode_colours": MODE_COLOURS,
        "cue_colour": CUE_COLOUR,
    }
    return templates
