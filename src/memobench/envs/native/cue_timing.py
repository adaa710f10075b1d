"""How old and how brief the cues of a checkpoint are when its choice comes up."""

from collections.abc import Mapping, Sequence

import msgspec

from memobench.core.record import CheckpointRecord
from memobench.core.scene import RATE
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event


def needed_events(checkpoint: Checkpoint, events: Sequence[Event]) -> list[Event]:
    """Returns the events that the answer needs. Outside compression, only a fact's latest value is needed."""
    evidence = checkpoint.evidence(events)
    if checkpoint.operation == "compression":
        return evidence
    return list({event.fact: event for event in evidence}.values())


def with_cue_timing(
    record: CheckpointRecord,
    checkpoint: Checkpoint,
    events: Sequence[Event],
    spans: Mapping[Event, tuple[int, int]],
) -> CheckpointRecord:
    """Returns the record with its `cue_age` and `cue_length`.

    Args:
        events: The event log at the checkpoint.
        spans: The steps in which each event could be seen. An event that has not yet happened has none.
    """
    needed = needed_events(checkpoint, events)
    if record.opened is None or not needed or not all(event in spans for event in needed):
        return record
    return msgspec.structs.replace(
        record,
        cue_age=max(0, record.opened - min(spans[event][1] for event in needed)) / RATE,
        cue_length=min(spans[event][1] - spans[event][0] for event in needed) / RATE,
    )
