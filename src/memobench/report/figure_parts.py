"""What the figures of runs and of groups share: a colour and a marker for each, and the legend."""

import math
from collections.abc import Sequence
from typing import TypedDict

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from memobench.sections import printable

SERIES_COLOURS = ("#1f5fa8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2128", "#8a8f98")
SERIES_MARKERS = "os^DvPX"
MAX_LABEL = 40
LINE_INCHES, KEY_INCHES, LETTER_INCHES = 0.16, 0.36, 0.064
"""In a legend: the height of a line, and the width of an entry's sample and of each of its letters."""


class SeriesStyle(TypedDict):
    color: str
    marker: str


def series_style(number: int) -> SeriesStyle:
    """Returns the look of a run or group. The markers tell them apart in grey print, and past eight."""
    colour, marker = (
        SERIES_COLOURS[number % len(SERIES_COLOURS)],
        SERIES_MARKERS[number % len(SERIES_MARKERS)],
    )
    return SeriesStyle(color=colour, marker=marker)


def short_label(name: str) -> str:
    """Returns a name for a figure. A long one loses its middle, since runs' names differ at either end."""
    name = printable(name)
    return name if len(name) <= MAX_LABEL else f"{name[: MAX_LABEL // 2]}…{name[1 - MAX_LABEL // 2 :]}"


def series_keys(names: Sequence[str]) -> list[tuple[str, Artist]]:
    return [(short_label(name), Line2D([], [], **series_style(n))) for n, name in enumerate(names)]


def finish(figure: Figure, width: float, height: float, keys: Sequence[tuple[str, Artist]]) -> None:
    """Sets the size in inches, and adds the height of a legend of `keys` below."""
    widths = [KEY_INCHES + LETTER_INCHES * len(name) for name, _ in keys]
    columns = max(1, len(keys) if sum(widths) <= width else int(width / max(widths)))
    figure.set_size_inches(width, height + LINE_INCHES * math.ceil(len(keys) / columns))
    if keys:
        legend = figure.legend(
            [key for _, key in keys], ["" for _ in keys], loc="outside lower center", ncols=columns,
            columnspacing=1, handlelength=1.6, handletextpad=0.5, borderpad=0,
        )  # fmt: skip
        for text, (name, _) in zip(legend.get_texts(), keys, strict=True):
            text.set_text(name)  # Given as a label, a name that starts with "_" would be left out.


def percent_axis(axes: Axes, axis: str = "y") -> None:
    axes.set(**{f"{axis}lim": (-5, 105), f"{axis}ticks": range(0, 101, 25)})
    axes.grid(axis="y" if axis == "y" else "x")


def dodge(number: int, count: int, room: float = 0.7) -> float:
    """Returns how far to shift one of several series, so that none hides another."""
    return (number - (count - 1) / 2) * min(0.25, room / count)
