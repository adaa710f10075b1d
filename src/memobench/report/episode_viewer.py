"""What the page's episode viewer shows: every verdict, some timelines and a few videos."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import TypeVar

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.core.trace import Span, Trace
from memobench.errors import UsageError
from memobench.metrics.formatting import ending, memory_of
from memobench.results.run import Run

TIMELINES = 100
"""How many episodes have their trace read, unless more are filmed."""
RESOLUTION = 256
EVERY = 2

T = TypeVar("T")


class Detail(msgspec.Struct):
    """The part of an episode that only its trace knows."""

    steps: int
    acting: list[tuple[int, int]]
    instructions: tuple[Span, ...]
    cues: tuple[Span, ...]
    queries: tuple[int, ...]
    video: str | None = None
    """An MP4 file in base 64."""


class CheckpointView(msgspec.Struct, array_like=True):
    """A checkpoint. Its words are places in `Viewer.words`, since episodes repeat them."""

    name: int
    operation: int
    outcome: int
    memory: int
    expected: int
    chosen: int
    opened: int | None
    step: int | None
    cue_shown: bool | None


class Shown(msgspec.Struct, array_like=True):
    run: int
    task: int
    number: int
    ending: int
    error: int
    steps: int
    checkpoints: list[CheckpointView]
    detail: Detail | None


class Viewer(msgspec.Struct):
    runs: list[str]
    words: list[str]
    episodes: list[Shown]
    """Those with a video or a timeline come first."""
    problem: str | None
    """Why a video or a timeline is missing."""


def telling_first(records: Sequence[EpisodeRecord]) -> list[EpisodeRecord]:
    """One episode for each way of ending, the commonest failure first and success last; then the same again.

    Each way of ending takes its episodes from the tasks in turn, starting where it is commonest.
    """
    groups: dict[str, dict[str, list[EpisodeRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        groups[ending(record)][record.task].append(record)
    queues = {
        end: list(_in_turn(sorted(tasks.values(), key=len, reverse=True))) for end, tasks in groups.items()
    }
    counts = Counter(map(ending, records))
    return list(
        _in_turn([queues[end] for end in sorted(counts, key=lambda end: (end == "success", -counts[end]))])
    )


def _in_turn(queues: Sequence[Sequence[T]]) -> Iterator[T]:
    return (item for items in zip_longest(*queues) for item in items if item is not None)


def build_viewer(runs: Sequence[Run], videos: int) -> Viewer:
    words: dict[str, int] = {}

    def place(text: str | None) -> int:
        return words.setdefault(text or "", len(words))

    def show(number: int, record: EpisodeRecord, detail: Detail | None) -> Shown:
        checkpoints = [
            CheckpointView(
                name=place(c.name),
                operation=place(c.operation),
                outcome=place(c.outcome),
                memory=place(memory_of(c)),
                expected=place(" or ".join(c.expected)),
                chosen=place(c.chosen),
                opened=c.opened,
                step=c.step,
                cue_shown=c.cue_shown,
            )
            for c in record.checkpoints
        ]
        names = place(record.task), record.index, place(ending(record)), place(record.error)
        return Shown(number, *names, record.steps + record.watch_steps, checkpoints, detail)

    # Runs with a failure to show go first, since they may get the only videos.
    order = sorted(range(len(runs)), key=lambda number: all(r.success for r in runs[number].records))
    queues = [[(number, record) for record in telling_first(runs[number].records)] for number in order]
    details: dict[tuple[int, str, int], Detail] = {}
    episodes, problem = [], None
    for number, record in islice(_in_turn(queues), max(videos, TIMELINES)):
        try:
            trace = runs[number].trace(record.task, record.index)
            detail = details[number, record.task, record.index] = _detail(trace)
            episodes.append(show(number, record, detail))
            if videos:
                videos -= 1
                detail.video = _video(trace)
        except UsageError as error:  # A lost trace, or no way to draw: the numbers still stand.
            problem = problem or str(error)
    for number, run in enumerate(runs):
        episodes += [show(number, r, None) for r in run.records if (number, r.task, r.index) not in details]
    return Viewer([run.name for run in runs], list(words), episodes, problem)


def _detail(trace: Trace) -> Detail:
    timeline = trace.timeline
    return Detail(trace.steps, trace.acts, timeline.instructions, timeline.cues, timeline.queries)


def _video(trace: Trace) -> str:
    from memobench.report.video import (
        episode_video,  # Loads the simulator, which a page without videos is spared.
    )

    return base64.b64encode(episode_video(trace, RESOLUTION, EVERY)).decode()
