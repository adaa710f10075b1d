"""Joins the takes of a probed episode, one for each checkpoint, into one record and one trace."""

from collections.abc import Sequence
from itertools import accumulate

import msgspec
import numpy as np

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.trace import Span, Timeline, Trace


def join_probes(takes: Sequence[tuple[EpisodeRecord, Trace]]) -> tuple[EpisodeRecord, Trace]:
    """Take n tested checkpoint n. They follow one another, and the first failure is the episode's."""
    records, traces = [record for record, _ in takes], [trace for _, trace in takes]
    starts = list(accumulate((trace.steps for trace in traces[:-1]), initial=0))
    errors = [record for record in records if record.status != "ok"]
    failures = errors or [record for record in records if record.failure_mode]
    record = msgspec.structs.replace(
        (failures or records)[0],
        success=not failures,
        steps=sum(record.steps for record in records),
        watch_steps=sum(record.watch_steps for record in records),
        checkpoints=tuple(_later(records[n].checkpoints[n], start) for n, start in enumerate(starts)),
    )
    lines = [(trace.timeline, start) for trace, start in zip(traces, starts, strict=True)]
    timeline = Timeline(
        scene=traces[0].timeline.scene,
        instructions=tuple(
            Span(s.start + at, s.stop + at, s.text) for line, at in lines for s in line.instructions
        ),
        cues=tuple(Span(s.start + at, s.stop + at, s.text) for line, at in lines for s in line.cues),
        queries=tuple(query + at for line, at in lines for query in line.queries),
        tidied=tuple(distance for line, _ in lines for distance in line.tidied),
        snapped=tuple(distance for line, _ in lines for distance in line.snapped),
    )
    width = max(trace.actions.shape[1] for trace in traces)
    return record, Trace(
        timeline,
        np.concatenate([*(trace.poses[:-1] for trace in traces), traces[-1].poses[-1:]]),
        np.concatenate(
            [np.pad(trace.actions, ((0, 0), (0, width - trace.actions.shape[1]))) for trace in traces]
        ),
        np.concatenate([trace.watching for trace in traces]),
    )


def _later(verdict: CheckpointRecord, by: int) -> CheckpointRecord:
    if verdict.step is None or verdict.opened is None:
        return verdict
    return msgspec.structs.replace(verdict, step=verdict.step + by, opened=verdict.opened + by)
