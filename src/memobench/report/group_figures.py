"""The figures of a report on groups: each seed's rates, and the curves over training steps."""

import math
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from memobench.metrics.group_summary import GroupSummary
from memobench.report.drawing import COLUMN_INCHES, render
from memobench.report.figure_parts import dodge, finish, percent_axis, series_keys, series_style
from memobench.report.paper_table import PAPER_RATES


def group_figure_names(groups: Sequence[GroupSummary]) -> list[str]:
    """Returns the figures for which these groups have something to show."""
    has = {
        "seeds": any(group.overall for group in groups),
        "curves": any(point.overall for group in groups for point in group.curve),
    }
    return [name for name in has if has[name]]


def group_figure(name: str, groups: Sequence[GroupSummary], format: str) -> bytes:
    """Returns the figure of one of `group_figure_names` as the content of a file, one column wide."""
    draw = {"seeds": _seeds, "curves": _curves}[name]
    return render(lambda figure: draw(figure, groups), format, paper=True)


def _seeds(figure: Figure, groups: Sequence[GroupSummary]) -> None:
    axes, width = figure.subplots(), min(0.25, 0.8 / len(groups))
    rates = [rate for rate in PAPER_RATES if any(rate in group.overall for group in groups)]
    for number, group in enumerate(groups):
        style = series_style(number)
        for place, rate in enumerate(rates):
            if spread := group.overall.get(rate):
                x = place + dodge(number, len(groups), 0.8)
                axes.bar(x, 100 * spread.mean, 0.9 * width, color=style["color"], alpha=0.25, linewidth=0)
                axes.hlines(100 * spread.mean, x - 0.45 * width, x + 0.45 * width, color=style["color"])
                seeds = [100 * value for value in spread.values if value is not None]
                xs = [x + 0.75 * width * (k - (len(seeds) - 1) / 2) / len(seeds) for k in range(len(seeds))]
                axes.plot(xs, seeds, linestyle="none", markersize=2.6, markeredgewidth=0, **style)
    axes.set(
        xticks=range(len(rates)), xticklabels=[rate.upper() for rate in rates], xlim=(-0.5, len(rates) - 0.5)
    )
    axes.set_ylabel("%: mean and each seed")
    percent_axis(axes)
    finish(figure, COLUMN_INCHES, 1.8, series_keys([group.name for group in groups]))


def _curves(figure: Figure, groups: Sequence[GroupSummary]) -> None:
    """Draws a thin line for each seed, and their mean at the steps that all of them have.

    A group that has no curve, such as a baseline that is not trained, is a dashed level line.
    """
    rates = [r for r in PAPER_RATES if any(r in point.overall for group in groups for point in group.curve)]
    across = 2 if len(rates) == 4 else len(rates)
    down = math.ceil(len(rates) / across)
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False)
    for axes, rate in zip(panels.flat, rates, strict=True):
        for number, group in enumerate(groups):
            style = series_style(number)
            points = [(point.step, point.overall[rate]) for point in group.curve if rate in point.overall]
            for seed in range(len(group.seeds)):
                own = [(step, 100 * v) for step, spread in points if (v := spread.values[seed]) is not None]
                axes.plot(
                    [x for x, _ in own], [y for _, y in own], color=style["color"], linewidth=0.6, alpha=0.45,
                    marker=".", markersize=1.5,
                )  # fmt: skip
            means = [(step, 100 * spread.mean) for step, spread in points if None not in spread.values]
            axes.plot([x for x, _ in means], [y for _, y in means], markersize=3, **style)
            if not group.curve and rate in group.overall:
                axes.axhline(100 * group.overall[rate].mean, color=style["color"], linestyle="--")
        axes.set_title(rate.upper())
        axes.xaxis.set_major_locator(MaxNLocator(6 - across, steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        percent_axis(axes)
    for axes in panels[-1]:
        axes.set_xlabel("Training step")
    for axes in panels[:, 0]:
        axes.set_ylabel("%")
    finish(figure, COLUMN_INCHES, 0.45 + 1.15 * down, series_keys([group.name for group in groups]))
