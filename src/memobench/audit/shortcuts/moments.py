"""The rules by which a reader picks the one frame that it keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from memobench.audit.shortcuts.video import Frames, Mask, Segment, Video
from memobench.core.scene import RATE
from memobench.sim.watch_props import CARD, SCREEN
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.timetable import timetable

_LOOK_BACK = 3 * RATE // 2
"""How many steps before a landmark the kept frame may be."""
_LANDMARKS, _AROUND = 6, 60 * RATE
"""In a continuing episode: how many landmarks of each kind count, and how many steps on either side."""

Moments = Iterator[tuple[str, Frames]]
"""Each rule's description, and its frame for each value of the number `{n}` in that description, from 0."""


def timed_moments(video: Video, segments: Sequence[Segment]) -> Moments:
    """Yields the rules that keep a fixed step, or a frame shortly before a landmark."""
    yield "watched step {n} of the episode", np.concatenate([segment.frames for segment in segments])
    screen, card = video.in_scene(SCREEN.name), video.in_scene(CARD.name)
    landmarks = {
        "the screen comes in": screen,
        "a card comes in": card,
        "the hand leaves": ~(video.hands[1].any(axis=1) | screen | card),
    }
    for number, segment in enumerate(segments, start=1):
        where = f"watch segment {number}"
        yield f"step {{n}} of {where}", segment.frames
        yield f"the frame {{n}} steps before the end of {where}", segment.frames[::-1]
        for landmark, holds in landmarks.items():
            onsets = np.flatnonzero(holds[segment.frames][1:] & ~holds[segment.frames][:-1])
            for which, step in zip(("first", "last"), (*onsets[:1], *onsets[-1:]), strict=False):
                yield (
                    f"the frame {{n}} steps before {landmark} for the {which} time in {where}",
                    segment.frames[step::-1][: _LOOK_BACK + 1],
                )


def event_moments(named: Mask, segments: Sequence[Segment]) -> Moments:
    """Yields the rules that keep the first frame in which a reading names a choice, or the latest one.

    Args:
        named: The reading, (F, C).
        segments: The watch segments before the decision.
    """
    found = np.flatnonzero(named.any(axis=1))
    spans = {"the episode": (0, segments[-1].frames[-1])}
    spans |= {f"watch segment {n}": (s.frames[0], s.frames[-1]) for n, s in enumerate(segments, start=1)}
    for where, (first, last) in spans.items():
        within = found[(found >= first) & (found <= last)]
        yield f"the first frame of {where} that has one", within[:1]
        yield f"the latest frame of {where} that has one", within[-1:]


class QuestionMoments:
    """The rules for one question of a continuing episode.

    Its watch segments differ in number from scene to scene, so landmarks are counted back from the question.
    """

    def __init__(self, spec: EpisodeSpec, video: Video) -> None:
        table = timetable(spec)
        starts = zip(spec.segments, table.starts, strict=False)

        def arrivals(body: str) -> Sequence[int]:
            return list(np.flatnonzero(np.diff(video.in_scene(body)[video.frame_at].astype(int)) > 0))

        self._frame_at, self._questions = video.frame_at, table.questions
        self._landmarks = {
            "question": table.questions,
            "chore": [start for act, start in starts if isinstance(act, Act) and act.is_chore],
            "visit": table.visits,
            "card": arrivals(CARD.name),
            "screen": arrivals(SCREEN.name),
        }

    def timed(self, number: int) -> Moments:
        """Yields the rules that keep a fixed step, from the start, the question or a landmark."""
        frames = self._frame_at[: self._questions[number] + 1]
        yield "step {n} of the episode", frames
        yield "the frame {n} steps before the question", frames[::-1]
        for landmark, step in self._latest(number, _LANDMARKS):
            yield f"the frame {{n}} steps after {landmark}", frames[step:][:_AROUND]
            yield f"the frame {{n}} steps before {landmark}", frames[step::-1][:_AROUND]

    def by_events(self, number: int, named: Mask) -> Moments:
        """Yields the rules that keep the first or the latest frame in which a reading names a choice."""
        found = np.flatnonzero(named[: self._frame_at[self._questions[number]] + 1].any(axis=1))
        yield "the first frame of the episode that has one", found[:1]
        yield "the latest frame of the episode that has one", found[-1:]
        for landmark, step in self._latest(number, 2):
            split = np.searchsorted(found, self._frame_at[step], side="right")
            yield f"the first frame after {landmark} that has one", found[split:][:1]
            yield f"the latest frame before {landmark} that has one", found[:split][-1:]

    def _latest(self, number: int, count: int) -> Iterator[tuple[str, int]]:
        """Yields the description and the step of the latest `count` landmarks of each kind."""
        for kind, steps in self._landmarks.items():
            before = [step for step in steps if step < self._questions[number]]
            for back, step in enumerate(before[::-1][:count], start=1):
                yield f"the {kind} that is {back} back", step
