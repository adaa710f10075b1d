"""Formats rates and episode records as text for a report."""

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.metrics.cue_timing import CueBin
from memobench.metrics.intervals import Rate
from memobench.text_format import NONE, percent


def interval(rate: Rate) -> str:
    """Returns the 95% interval in percent, such as `[82.1, 100.0]`."""
    return f"[{percent(rate.low)}, {percent(rate.high)}]"


def rate_cell(rate: Rate | None) -> str:
    """Returns a table cell: the rate in percent, and on a second line its interval and n."""
    return NONE if rate is None else f"{percent(rate.value)}\n{interval(rate)} n={rate.n}"


def seconds_range(found: CueBin) -> str:
    """Returns a range in words, such as `5 to 10 s`."""
    if found.stop is None:
        return f"{found.start:g} s or more"
    return f"{found.start:g} to {found.stop:g} s" if found.start else f"under {found.stop:g} s"


def ending(record: EpisodeRecord) -> str:
    """Returns how the episode ended: `success`, or its failure mode in words."""
    if record.status == "policy_error":
        return "policy error"
    return (record.failure_mode or ("success" if record.success else "failure")).replace("_", " ")


def memory_text(checkpoint: CheckpointRecord) -> str:
    """Returns the true memory in words, at medium granularity or at the only one that the task has."""
    return checkpoint.memory[len(checkpoint.memory) // 2] if checkpoint.memory else ""
