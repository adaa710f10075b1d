"""Rates and episode records as text for a report."""

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.metrics.intervals import Rate
from memobench.phrasing import NONE, percent


def interval(rate: Rate) -> str:
    return f"[{percent(rate.low)}, {percent(rate.high)}]"


def cell(rate: Rate | None) -> str:
    """A rate for a table: the value, and on a second line its interval and n."""
    return NONE if rate is None else f"{percent(rate.value)}\n{interval(rate)} n={rate.n}"


def ending(record: EpisodeRecord) -> str:
    """`success`, or the failure mode in words."""
    if record.status == "policy_error":
        return "policy error"
    return (record.failure_mode or ("success" if record.success else "failure")).replace("_", " ")


def memory_of(checkpoint: CheckpointRecord) -> str:
    """The true memory at medium granularity, or at the only one there is."""
    return checkpoint.memory[len(checkpoint.memory) // 2] if checkpoint.memory else ""
