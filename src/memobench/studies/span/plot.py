"""Draws one small curve for each axis, with chance, the threshold and each study's span."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from memobench.report.palette import COLOURS, MODE_COLOURS, OUTCOME_COLOURS
from memobench.sections import printable
from memobench.studies.span.summary import SpanSummary
from memobench.tasks.span.axes import AXES, Axis

_COLOURS = (*COLOURS, MODE_COLOURS["compression_collapse"], MODE_COLOURS["reference_drift"])
_MARKERS = "os^DvP<"
_CHANCE: dict[str, Any] = {"color": OUTCOME_COLOURS["wrong"], "linestyle": "--", "linewidth": 1}
_THRESHOLD: dict[str, Any] = {"color": OUTCOME_COLOURS["idle"], "linestyle": ":", "linewidth": 1.2}
_SPAN: dict[str, Any] = {"linestyle": "none", "marker": "o", "markersize": 11, "markerfacecolor": "none"}


def draw_spans(figure: Figure, summaries: Sequence[SpanSummary]) -> None:
    """Fills an empty figure. Each study has a colour, and a ring marks its span."""
    axes = [axis for axis in AXES.values() if any(s.ladders.get(axis.name) for s in summaries)]
    widths = [1.3 + 0.2 * len(axis.rungs) for axis in axes]
    figure.set_size_inches(max(5.5, 0.5 + sum(widths)), 3.1 + 0.2 * (len(summaries) // 4))
    panels = figure.subplots(1, len(axes), width_ratios=widths, sharey=True, squeeze=False)[0]
    for panel, axis in zip(panels, axes, strict=True):
        _panel(panel, axis, summaries)
    panels[0].set(ylabel="Choice accuracy (%)")
    handles = [Line2D([], [], **_style(number)) for number in range(len(summaries))]
    handles += [
        Line2D([], [], color=COLOURS[0], **_SPAN),
        Line2D([], [], **_THRESHOLD),
        Line2D([], [], **_CHANCE),
    ]
    labels = [*(printable(summary.name) for summary in summaries), "Span", "Threshold", "Chance"]
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 2 + 2 * len(axes)))


def _panel(panel: Axes, axis: Axis, summaries: Sequence[SpanSummary]) -> None:
    for number, summary in enumerate(summaries):
        scored = [(r, r.accuracy) for r in summary.ladders.get(axis.name, ()) if r.accuracy]
        shift, style = 0.1 * (number - (len(summaries) - 1) / 2), _style(number)
        xs = [axis.rungs.index(rung.rung) + shift for rung, _ in scored]
        panel.plot(xs, [100 * accuracy.value for _, accuracy in scored], **style)
        span = summary.spans.get(axis.name)
        for x, (rung, accuracy) in zip(xs, scored, strict=True):
            panel.plot(
                [x, x],
                [100 * accuracy.low, 100 * accuracy.high],
                color=style["color"],
                alpha=0.45,
                linewidth=1,
            )
            if span and rung.rung == span.value:
                panel.plot(x, 100 * accuracy.value, color=style["color"], **_SPAN)
    first = next(rung for summary in summaries for rung in summary.ladders.get(axis.name, ()))
    panel.axhline(100 * first.chance, **_CHANCE)
    panel.axhline(100 * first.threshold, **_THRESHOLD)
    every = 1 + (len(axis.rungs) > 8)
    panel.set_xticks(range(0, len(axis.rungs), every), [f"{rung:,}" for rung in axis.rungs[::every]])
    panel.set(
        title=axis.name.capitalize(), xlabel=axis.meaning, xlim=(-0.6, len(axis.rungs) - 0.4), ylim=(-3, 107)
    )


def _style(number: int) -> dict[str, Any]:
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.4}
