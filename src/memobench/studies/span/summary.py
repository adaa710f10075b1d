"""Computes every number that a span study reports."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from memobench.core.settings import Settings
from memobench.studies.folder import Study
from memobench.studies.span.ladder import Ladder, MemorySpan, Rung
from memobench.studies.span.statement import statement
from memobench.tasks.span.axes import AXES, AxisName, rung_name

SPAN_FORMAT = 1


class SpanSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The results of a span study. Encoded as JSON, it is what `report --format json` prints for it."""

    complete: bool
    format_version: int = SPAN_FORMAT
    study: Literal["span"] = "span"
    name: str
    """The name of the study's folder."""
    policy: str
    settings: Settings
    spans: dict[AxisName, MemorySpan]
    """The span of each axis whose ladder has ended."""
    ladders: dict[AxisName, tuple[Rung, ...]]
    """For each axis, the rungs that have their verdict."""
    statement: tuple[str, ...] = ()
    """The result in words: a headline, and then its caveats. Empty while no ladder has ended."""
    notes: tuple[str, ...] = ()


def ladders_of(study: Study) -> dict[AxisName, Ladder]:
    """Returns the ladder of each axis that the study has."""
    found = {}
    for axis in AXES.values():
        names = {n: name for n in axis.rungs if (name := rung_name(axis.name, n)) in study.plan.conditions}
        records = {rung: study.runs[name].records for rung, name in names.items() if name in study.runs}
        if names:
            found[axis.name] = Ladder.of(list(names), records, study.plan.most_episodes)
    return found


def summarize_span(study: Study, name: str) -> SpanSummary:
    ladders = ladders_of(study)
    spans = {axis: ladder.span(AXES[axis].unit) for axis, ladder in ladders.items() if not ladder.next_stage}
    summary = SpanSummary(
        complete=spans.keys() == ladders.keys(),
        name=name,
        policy=study.plan.policy,
        settings=next(iter(study.plan.conditions.values())),
        spans=spans,
        ladders={axis: ladder.rungs for axis, ladder in ladders.items()},
        notes=tuple(dict.fromkeys(note for run in study.runs.values() for note in run.notes)),
    )
    return replace(summary, statement=tuple(statement(spans, summary.ladders))) if spans else summary
