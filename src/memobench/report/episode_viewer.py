"""Collects the data of the HTML page's episode viewer: all outcomes, some timelines and a few videos."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeVar

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.core.trace import Span, Trace
from memobench.errors import UsageError
from memobench.metrics.formatting import ending, memory_text
from memobench.results.run import Run

TIMELINES = 100
"""How many episodes get a timeline, which needs their trace. Every episode with a video gets one too."""
RESOLUTION = 256
STEPS_PER_FRAME = 2

T = TypeVar("T")


class TraceView(msgspec.Struct):
    """The timeline of an episode, from its trace. Times are in control steps."""

    steps: int
    acting: list[tuple[int, int]]
    """The start and stop of each stretch in which the policy drives the robot."""
    instructions: tuple[Span, ...]
    cues: tuple[Span, ...]
    queries: tuple[int, ...]
    video: str | None = None
    """An MP4 file in base 64."""


class CheckpointView(msgspec.Struct, array_like=True):
    """A checkpoint. Its texts are indices into `ViewerData.words`, since episodes repeat them."""

    name: int
    operation: int
    outcome: int
    memory: int
    expected: int
    chosen: int
    opened: int | None
    step: int | None
    cue_shown: bool | None


class EpisodeView(msgspec.Struct, array_like=True):
    """An episode. `run` indexes `ViewerData.runs`; `task`, `ending` and `error` index its `words`."""

    run: int
    task: int
    number: int
    ending: int
    error: int
    steps: int
    checkpoints: list[CheckpointView]
    detail: TraceView | None


class ViewerData(msgspec.Struct):
    """What the page embeds as JSON for `viewer.js`."""

    runs: list[str]
    words: list[str]
    episodes: list[EpisodeView]
    """All episodes. Those with a video or a timeline come first."""
    problem: str | None
    """Why a video or a timeline is missing."""


def in_display_order(records: Sequence[EpisodeRecord]) -> list[EpisodeRecord]:
    """Orders episodes so that the first few show every way of ending.

    The order cycles through the endings, with the commonest failure first and success last. Within an
    ending it cycles through the tasks, starting with the task in which that ending is commonest.
    """
    groups: dict[str, dict[str, list[EpisodeRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        groups[ending(record)][record.task].append(record)
    queues = {end: _round_robin(sorted(g.values(), key=len, reverse=True)) for end, g in groups.items()}
    order = sorted(queues, key=lambda end: (end == "success", -len(queues[end])))
    return _round_robin([queues[end] for end in order])


def _round_robin(queues: Sequence[Sequence[T]]) -> list[T]:
    return [item for items in zip_longest(*queues) for item in items if item is not None]


def build_viewer(runs: Sequence[Run], videos: int) -> ViewerData:
    """Returns the viewer's data for `runs`, with a video for the first `videos` episodes."""
    words: dict[str, int] = {}

    def word_id(text: str | None) -> int:
        return words.setdefault(text or "", len(words))

    def view(number: int, record: EpisodeRecord, detail: TraceView | None) -> EpisodeView:
        checkpoints = [
            CheckpointView(
                name=word_id(c.name),
                operation=word_id(c.operation),
                outcome=word_id(c.outcome),
                memory=word_id(memory_text(c)),
                expected=word_id(" or ".join(c.expected)),
                chosen=word_id(c.chosen),
                opened=c.opened,
                step=c.step,
                cue_shown=c.cue_shown,
            )
            for c in record.checkpoints
        ]
        names = word_id(record.task), record.index, word_id(ending(record)), word_id(record.error)
        return EpisodeView(number, *names, record.steps + record.watch_steps, checkpoints, detail)

    # Runs with a failure to show go first, since they may get the only videos.
    order = sorted(range(len(runs)), key=lambda number: all(r.success for r in runs[number].records))
    queues = [[(number, record) for record in in_display_order(runs[number].records)] for number in order]
    details: dict[tuple[int, str, int], TraceView] = {}
    episodes, problem = [], None
    for number, record in _round_robin(queues)[: max(videos, TIMELINES)]:
        try:
            trace = runs[number].trace(record.task, record.index)
            detail = details[number, record.task, record.index] = _trace_view(trace)
            episodes.append(view(number, record, detail))
            if videos:
                videos -= 1
                detail.video = _video(trace)
        except UsageError as error:  # Without a trace or a renderer, the rest of the page is still made.
            problem = problem or str(error)
    for number, run in enumerate(runs):
        episodes += [view(number, r, None) for r in run.records if (number, r.task, r.index) not in details]
    return ViewerData([run.name for run in runs], list(words), episodes, problem)


def _trace_view(trace: Trace) -> TraceView:
    timeline = trace.timeline
    return TraceView(trace.steps, trace.acts, timeline.instructions, timeline.cues, timeline.queries)


def _video(trace: Trace) -> str:
    # Imported here, so that a page without videos does not load the simulator.
    from memobench.report.video import episode_video

    return base64.b64encode(episode_video(trace, RESOLUTION, STEPS_PER_FRAME)).decode()
