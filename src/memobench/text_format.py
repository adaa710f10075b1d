"""Formats numbers, durations and lists as text for a reader."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

NONE = "–"
"""What a table shows in place of a missing value."""


def percent(share: float | None, digits: int = 1) -> str:
    """Formats a share from 0 to 1 as a percentage, without the percent sign.

    A half rounds up, even if its floating-point value falls just short of the half.
    """
    if share is None:
        return NONE
    rounded = Decimal(f"{100 * share:.9f}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return str(rounded or abs(rounded))


def signed(share: float) -> str:
    """Formats a difference of shares in percentage points, with a plus or minus sign unless it is zero."""
    text = percent(share)
    return f"+{text}" if float(text) > 0 else text.replace("-", "−")


def p_value(p: float | None) -> str:
    if p is None:
        return NONE
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.{int(seconds < 2)}f} s"


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as `1 task` or `1,500 episodes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str]) -> str:
    """Joins one or more words as `a, b and c`."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last
