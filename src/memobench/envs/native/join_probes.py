"""Joins the rollouts of a probed episode, one for each checkpoint, into one record and one trace."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.trace import Span, Timeline, Trace
from memobench.spill import join_pieces, pieces_of


def join_probes(probes: Sequence[tuple[EpisodeRecord, Trace]]) -> tuple[EpisodeRecord, Trace]:
    """Concatenates the probes, where probe n tested checkpoint n. The first failure is the episode's."""
    records, traces = [record for record, _ in probes], [trace for _, trace in probes]
    starts = list(accumulate((trace.steps for trace in traces[:-1]), initial=0))
    errors = [record for record in records if record.status != "ok"]
    failures = errors or [record for record in records if record.failure_mode]
    record = msgspec.structs.replace(
        (failures or records)[0],
        success=not failures,
        steps=sum(record.steps for record in records),
        watch_steps=sum(record.watch_steps for record in records),
        checkpoints=tuple(_shifted(records[n].checkpoints[n], start) for n, start in enumerate(starts)),
    )
    parts = [(trace.timeline, start) for trace, start in zip(traces, starts, strict=True)]
    timeline = Timeline(
        scene=traces[0].timeline.scene,
        instructions=tuple(
            Span(s.start + at, s.stop + at, s.text) for part, at in parts for s in part.instructions
        ),
        cues=tuple(Span(s.start + at, s.stop + at, s.text) for part, at in parts for s in part.cues),
        queries=tuple(query + at for part, at in parts for query in part.queries),
        tidied=tuple(distance for part, _ in parts for distance in part.tidied),
        snapped=tuple(distance for part, _ in parts for distance in part.snapped),
    )
    width = max(trace.actions.shape[1] for trace in traces)
    actions = [np.pad(trace.actions, ((0, 0), (0, width - trace.actions.shape[1]))) for trace in traces]
    poses = _joined([*(trace.poses[:-1] for trace in traces), traces[-1].poses[-1:]])
    watching = np.concatenate([trace.watching for trace in traces])
    return record, Trace(timeline, poses, _joined(actions), watching)


def _joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    pieces = (piece for part in parts for piece in pieces_of(part))
    return join_pieces(pieces, parts[0].dtype, (sum(map(len, parts)), parts[0].shape[1]))


def _shifted(verdict: CheckpointRecord, steps: int) -> CheckpointRecord:
    if verdict.step is None or verdict.opened is None:
        return verdict
    return msgspec.structs.replace(verdict, step=verdict.step + steps, opened=verdict.opened + steps)
