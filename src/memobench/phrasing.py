"""Numbers and verdicts as a reader sees them."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.metrics.intervals import Rate

NONE = "–"


def percent(share: float | None, digits: int = 1) -> str:
    """Out of 100, with no sign. A half rounds up, as by hand, even if floating point fell just short."""
    if share is None:
        return NONE
    rounded = Decimal(f"{100 * share:.9f}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return str(rounded or abs(rounded))


def signed(share: float) -> str:
    text = percent(share)
    return f"+{text}" if float(text) > 0 else text.replace("-", "−")


def interval(rate: Rate) -> str:
    return f"[{percent(rate.low)}, {percent(rate.high)}]"


def cell(rate: Rate | None) -> str:
    """A rate for a table: the value, and on a second line its interval and n."""
    return NONE if rate is None else f"{percent(rate.value)}\n{interval(rate)} n={rate.n}"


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
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str]) -> str:
    """`a, b and c`."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def ending(record: EpisodeRecord) -> str:
    """`success`, or the failure mode in words."""
    if record.status == "policy_error":
        return "policy error"
    return (record.failure_mode or ("success" if record.success else "failure")).replace("_", " ")


def memory_of(checkpoint: CheckpointRecord) -> str:
    """The true memory at medium granularity, or at the only one there is."""
    return checkpoint.memory[len(checkpoint.memory) // 2] if checkpoint.memory else ""
