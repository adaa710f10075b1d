"""The report as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import msgspec
from markupsafe import Markup

from memobench import phrasing
from memobench.core.vocabulary import FAMILIES
from memobench.metrics.diagnosis_rules import SOUND
from memobench.metrics.formatting import interval
from memobench.metrics.rates import RATE_NAMES
from memobench.metrics.summary import Summary, summarize
from memobench.report import run_tables
from memobench.report.episode_viewer import build_viewer
from memobench.report.palette import CUE_COLOUR, MODE_COLOURS, OUTCOME_COLOURS
from memobench.results.run import Run
from memobench.sections import Section, printable

DEFAULT_VIDEOS = 6


@dataclass(frozen=True)
class Page:
    html: str
    summaries: list[Summary]
    warnings: list[str]
    """What the page says is missing, episodes or videos, for a command to repeat."""


def build_page(runs: Sequence[Run], videos: int | None = None, extra: Sequence[Section] = ()) -> Page:
    """The page, with `videos` episodes filmed and the `extra` sections after the diagnosis."""
    summaries = [summarize(run) for run in runs]
    if videos is None:  # LIBERO takes minutes to draw an episode without a GPU.
        videos = 0 if run_tables.on_libero(summaries) else DEFAULT_VIDEOS
    templates = _templates()
    viewer = build_viewer(runs, videos)
    script = (files(__package__) / "templates" / "viewer.js").read_text("utf-8")
    problem = viewer.problem and f"Some videos or timelines are missing. {viewer.problem}"
    html = templates.get_template("page.html").render(
        summaries=summaries,
        extra=extra,
        figures={name: _figure(templates, name, summaries) for name in ("operations", "failure_modes")},
        problem=problem,
        # With no "<" in it, no text of the user's can close the element that holds the data.
        episodes=Markup(msgspec.json.encode(viewer).decode().replace("<", "\\u003c")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Page(html, summaries, run_tables.warnings(summaries) + ([problem] if problem else []))


def _figure(templates: jinja2.Environment, name: str, summaries: Sequence[Summary]) -> str:
    return templates.get_template(f"{name}.svg").render(summaries=summaries)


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
        "percent": phrasing.percent,
        "interval": interval,
        "data_url": lambda svg: Markup(
            "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
        ),
    }
    templates.globals |= {
        "run_tables": run_tables,
        "rate_names": RATE_NAMES,
        "families": FAMILIES,
        "sound": SOUND,
        "outcome_colours": OUTCOME_COLOURS,
        "mode_colours": MODE_COLOURS,
        "cue_colour": CUE_COLOUR,
    }
    return templates
