"""The sections and tables of a report, independent of its format.

They hold plain text. The writer of each format escapes it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A table of text. After a line break, a cell holds detail such as an interval, which is set smaller."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    labels: int = 1
    """How many of the first columns hold words. The others hold numbers, and are aligned right."""
    strong: frozenset[int] = frozenset()
    """The rows to emphasise, such as averages."""
    alerts: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each cell to show in red, where a format has colour."""


@dataclass(frozen=True)
class Section:
    title: str
    sentences: tuple[str, ...] = ()
    table: Table | None = None
    figure: str | None = None
    """An SVG document. Only the HTML page shows it, and as an image, so that no script in it can run."""
    draw: Callable[[str], bytes] | None = None
    """Returns that figure as a file, given `pdf`, `svg` or `png`."""
    latex: str | None = None
    """A table for a paper, which the HTML page offers in place of the LaTeX of `table`."""


def printable(text: str) -> str:
    """Returns the text on one line, with control characters and lone surrogates written as escapes.

    That keeps a user's text from acting on a terminal or reordering what is displayed.
    """
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1],
        text,
    )
