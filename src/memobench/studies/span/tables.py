"""Builds the sections and the CSV rows of the report on one or more span studies."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from memobench.core.look import Variation, look_sentences
from memobench.metrics.formatting import rate_cell
from memobench.report.json_csv import Cell
from memobench.sections import Section, Table
from memobench.studies.span.ladder import MemorySpan, Rung
from memobench.studies.span.summary import SpanSummary
from memobench.tasks.span.axes import AXES
from memobench.text_format import NONE, listed, percent

COLUMNS = (
    *(
        "study",
        "policy",
        "axis",
        "unit",
        "span",
        "span_low",
        "span_high",
        "capped",
        "rung",
        "verdict",
        "clear",
    ),
    *("episodes", "chance", "threshold", "accuracy", "low", "high", "n"),
)
_SPAN_LEGEND = (
    "A span is the highest rung at which, as at every lower one, choice accuracy is at least halfway from "
    "chance to 100%. In brackets are the lowest and the highest span that the rungs' 95% intervals allow. "
    "≥ marks a span at the highest rung, and none means that the lowest rung does not hold."
)
_RUNG_LEGEND = "Choice accuracy in percent, with its 95% interval over scenes and the number of choices."


def span_warnings(summaries: Sequence[SpanSummary]) -> list[str]:
    found = [
        f"Incomplete: {s.name} lacks episodes of {listed(a for a in s.ladders if a not in s.spans)}, so it "
        "has no span there. Repeat its command."
        for s in summaries
        if not s.complete
    ]
    first = summaries[0]
    for other in summaries[1:]:
        fields = first.settings.__struct_fields__
        if differing := [f for f in fields if getattr(first.settings, f) != getattr(other.settings, f)]:
            found.append(f"{first.name} and {other.name} were measured with different {listed(differing)}.")
    return found


def spans_section(summaries: Sequence[SpanSummary]) -> Section:
    """Returns the statement of each study, and a table of the spans with a row for each study."""
    axes = [axis for axis in AXES if any(axis in summary.ladders for summary in summaries)]
    header = ("Study", *(f"{axis.capitalize()} ({AXES[axis].unit})" for axis in axes))
    rows = tuple((s.name, *(_span_cell(s.spans.get(axis)) for axis in axes)) for s in summaries)
    sentences = (
        f"{summary.name}: {text}" if len(summaries) > 1 else text
        for summary in summaries
        for text in (*summary.statement, *summary.notes)
    )
    looks = look_sentences({s.name: Variation(s.settings.look, s.settings.unseen) for s in summaries})
    return Section("Memory span", (*sentences, *looks, _SPAN_LEGEND), Table(header, rows))


def rungs_section(summaries: Sequence[SpanSummary]) -> Section:
    """Returns a table with a row for each rung that any study played, and a column for each study."""
    played = [
        {(a, r.rung): r for a, rungs in summary.ladders.items() for r in rungs} for summary in summaries
    ]
    rows, alerts = list[tuple[str, ...]](), set[tuple[int, int]]()
    for axis in AXES.values():
        for rung in axis.rungs:
            found = [rungs.get((axis.name, rung)) for rungs in played]
            if (first := next(filter(None, found), None)) is not None:
                alerts |= {(len(rows), 4 + n) for n, r in enumerate(found) if r and r.verdict != "holds"}
                levels = percent(first.chance), percent(first.threshold)
                rows.append((axis.name, f"{rung:,}", *levels, *map(_rung_cell, found)))
    header = ("Axis", "Rung", "Chance", "Threshold", *(summary.name for summary in summaries))
    return Section("Rungs", (_RUNG_LEGEND,), Table(header, tuple(rows), alerts=frozenset(alerts)))


def span_rows(summaries: Sequence[SpanSummary]) -> Iterator[tuple[Cell, ...]]:
    """Yields a row of `COLUMNS` for each rung of each study."""
    for summary in summaries:
        for axis, rungs in summary.ladders.items():
            span = summary.spans.get(axis)
            of_span = (span.value, span.low, span.high, span.capped) if span else (None,) * 4
            for r in rungs:
                yield (
                    *(summary.name, summary.policy, axis, AXES[axis].unit, *of_span),
                    *(r.rung, r.verdict, r.clear, r.episodes, r.chance, r.threshold),
                    *(astuple(r.accuracy) if r.accuracy else (None,) * 4),
                )


def _span_cell(span: MemorySpan | None) -> str:
    if span is None:
        return NONE
    value, low, high = ("none" if rung is None else f"{rung:,}" for rung in (span.value, span.low, span.high))
    return f"{'≥ ' * span.capped}{value}\n[{low}, {high}]"


def _rung_cell(rung: Rung | None) -> str:
    if rung is not None and rung.verdict == "unanswered":
        return "too few choices"
    return rate_cell(rung.accuracy if rung else None)
