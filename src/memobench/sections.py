"""The parts of a report, apart from any format. All their text is plain, and the writers escape it."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A cell may hold a line break: what follows it is detail, such as an interval, and is set smaller."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    labels: int = 1
    """How many of the first columns hold words. The others hold numbers."""
    strong: frozenset[int] = frozenset()
    """The rows to emphasise, such as averages."""
    alerts: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each cell to show in red, where a format has colour."""


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    sentences: tuple[str, ...] = ()
    table: Table | None = None
    figure: str | None = None
    """An SVG document. Only the HTML page shows it, as an image, so nothing in it can run."""


def printable(text: str) -> str:
    """One line, with control characters and broken surrogates spelt out, so that they cannot act."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: " " if match[0].isspace() else ascii(match[0])[1:-1],
        text,
    )
