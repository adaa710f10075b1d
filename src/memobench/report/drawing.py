"""Turns a figure into the content of a PDF, SVG or PNG file, in the style that all figures share."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from memobench.report.palette import STYLE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("pdf", "svg", "png")
PNG_DPI = 300
PAPER_STYLE = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "grid.color": "#e4e7ec",
    "grid.linewidth": 0.6,
}
"""For a figure that is printed at its own size, in a column or across the page of a two-column paper."""
COLUMN_INCHES, PAGE_INCHES = 3.25, 6.75


def render(draw: Callable[["Figure"], None], format: str, *, paper: bool = False) -> bytes:
    """Returns the file of what `draw` puts on a new figure. Equal results give equal files."""
    import matplotlib.style
    from matplotlib.figure import Figure

    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    buffer = io.BytesIO()
    # "default" undoes any matplotlibrc file. A user's name for a run is text, even with dollar signs in it.
    with matplotlib.style.context(
        ["default", STYLE, {"text.parse_math": False}, PAPER_STYLE if paper else {}]
    ):
        figure = Figure(layout="constrained")
        draw(figure)
        figure.savefig(buffer, format=format, metadata=undated, dpi=PNG_DPI)
    return buffer.getvalue()
