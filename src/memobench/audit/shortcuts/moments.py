"""The rules by which a reader picks the one frame that it keeps."""

from collections.abc import Iterator, Sequence

import numpy as np

from memobench.audit.shortcuts.video import Frames, Mask, Segment, Video
from memobench.core.scene import RATE
from memobench.sim.watch_props import CARD, SCREEN

_LOOK_BACK = 3 * RATE // 2
"""How many steps before a landmark the kept frame may be."""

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
