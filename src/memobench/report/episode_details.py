"""What the episode viewer shows of one episode's trace, and the part of it that an offline page holds."""

import base64
import gzip
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import msgspec
import numpy as np

from memobench.core.episode_log import EpisodeLog
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS, RATE
from memobench.core.trace import Span, Trace, render_changed_steps
from memobench.errors import UsageError
from memobench.report.episode_viewer import ListedEpisode
from memobench.report.note_views import QueryNotes, notes_at_choices
from memobench.results.run import Run

TIMELINE_STEPS = 3_000_000
"""A page has the timelines of episodes that last this long together, which is about 42 hours."""
RESOLUTION = 256
STEPS_PER_FRAME = 2
REAL_TIME_STEPS = 120 * RATE
"""The video of a longer episode shows only its checkpoints, its cues and evenly spaced steps."""
KEY_FRAMES, EVEN_FRAMES = 300, 60


class EpisodeDetail(msgspec.Struct):
    """The timeline of an episode. Times are in control steps."""

    acting: list[tuple[int, int]]
    """The start and stop of each stretch in which the policy drives the robot."""
    instructions: tuple[Span, ...]
    cues: list[Span]
    """The cues that began before the episode ended, in order and cut off at its end."""
    queries: tuple[int, ...]
    visits: list[tuple[int, int]]
    """The start and stop of each visit, if there are several."""
    chores: tuple[Span, ...]
    choices: dict[int, QueryNotes]
    """The policy's notes at each checkpoint, by its position."""


class EpisodeVideo(msgspec.Struct):
    video: str
    """An MP4 file in base 64."""
    steps: list[int]
    """The step that each frame shows."""
    real_time: bool


class StoredDetails(msgspec.Struct):
    """The timelines and videos of an offline page, by each episode's place in the viewer's list."""

    timelines: str
    """A map to `EpisodeDetail`, as gzipped JSON in base 64."""
    videos: dict[int, EpisodeVideo]
    unreadable: dict[int, str]
    """Why the trace of an episode could not be read."""


@dataclass(frozen=True)
class OfflineEpisodes:
    details: StoredDetails
    problem: str | None
    """Why a video or a timeline that the page should have is missing."""


def episode_detail(record: EpisodeRecord, trace: Trace, log: EpisodeLog | None) -> EpisodeDetail:
    timeline = trace.timeline
    cues = [Span(c.start, min(c.stop, trace.steps), c.text) for c in timeline.cues if c.start <= trace.steps]
    return EpisodeDetail(
        acting=trace.acts,
        instructions=timeline.instructions,
        cues=sorted(cues, key=lambda cue: cue.start),
        queries=timeline.queries,
        visits=list(pairwise([0, *timeline.visits, trace.steps])) if timeline.visits else [],
        chores=timeline.chores,
        choices=notes_at_choices(record, log.queries) if log else {},
    )


def offline_episodes(runs: Sequence[Run], episodes: Sequence[ListedEpisode], videos: int) -> OfflineEpisodes:
    """Draws the first `videos` episodes, with their notes, and reads timelines up to `TIMELINE_STEPS`."""
    timelines, drawn, unreadable = {}, dict[int, EpisodeVideo](), {}
    problem, steps = None, 0
    for place, (number, record) in enumerate(episodes):
        if steps >= TIMELINE_STEPS and len(drawn) >= videos:
            break
        steps += record.steps + record.watch_steps
        try:
            trace = runs[number].trace(record.task, record.index)
        except UsageError as error:
            problem, unreadable[place] = problem or str(error), str(error)
            continue
        log = None
        if len(drawn) < videos:
            with suppress(UsageError):  # Many runs have no logs.
                log = runs[number].log(record.task, record.index)
        timelines[place] = detail = episode_detail(record, trace, log)
        if len(drawn) < videos:
            try:
                drawn[place] = _video(trace, video_steps(record, detail))
            except UsageError as error:  # Without a renderer, the rest of the page is still made.
                problem, videos = problem or str(error), 0
    packed = base64.b64encode(gzip.compress(msgspec.json.encode(timelines), 6, mtime=0)).decode()
    return OfflineEpisodes(StoredDetails(packed, drawn, unreadable), problem)


def video_steps(record: EpisodeRecord, detail: EpisodeDetail) -> list[int]:
    """Returns the steps that an episode's video shows. Past `REAL_TIME_STEPS`, their number is bounded."""
    last = record.steps + record.watch_steps
    if last <= REAL_TIME_STEPS:
        return [min(step, last) for step in range(0, last + RATE, STEPS_PER_FRAME)]
    failed = [c for c in record.checkpoints if c.outcome != "passed"]
    by_importance: list[Iterable[int | None]] = [
        (c.step for c in record.checkpoints),
        ((start + stop) // 2 for c in failed for start, stop in c.cue_spans),
        (start for start, _ in detail.visits),
        ((cue.start + cue.stop) // 2 for cue in detail.cues),
        (c.opened for c in record.checkpoints),
    ]
    steps = set[int]()
    for wanted in by_importance:
        new = sorted({min(step, last) for step in wanted if step is not None} - steps)
        steps.update(_spread(new, KEY_FRAMES - len(steps)))
    return sorted({*steps, *_spread(range(last + 1), EVEN_FRAMES)})


def _spread(steps: Sequence[int], most: int) -> list[int]:
    return [
        steps[place] for place in np.linspace(0, len(steps) - 1, min(most, len(steps))).round().astype(int)
    ]


def _video(trace: Trace, steps: list[int]) -> EpisodeVideo:
    # Imported here, so that a page without videos does not load the simulator.
    from memobench.envs.suites import open_replay
    from memobench.report.video import encode

    with open_replay(trace, RESOLUTION) as picture:
        views = render_changed_steps(
            trace, steps, lambda step: np.hstack([picture(step, c) for c in CAMERAS])
        )
        mp4 = encode((view for _, view in views), Fraction(RATE, STEPS_PER_FRAME))
    return EpisodeVideo(base64.b64encode(mp4).decode(), steps, trace.steps <= REAL_TIME_STEPS)
