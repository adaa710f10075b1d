"""Plays an episode's watch segments on another timetable, as the setting `cues` asks.

Each step of a retimed segment shows a step of the original one, in the original order. So the events, the
answers and the scene at each choice stay as they were, whatever the task.
"""

import dataclasses
import random
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from memobench.core.scene import RATE, Array
from memobench.core.settings import CueTiming
from memobench.envs.native.cue_timing import needed_events
from memobench.tasks.episode_spec import TIDY_STEPS, Act, EpisodeSpec, Watch
from memobench.tasks.event_log import Cue, Event
from memobench.tasks.nominal_state import Animation, Values

SLOWDOWN = 4
"""How many times as long each cue lasts under `long`."""
GAP_STEPS = RATE // 2
"""Under `long`, this much after a cue is slowed with it, so that two flashes can still be told apart."""
TAIL_STEPS = RATE // 2
"""Under `recent` and `old`, all that follows a segment's last needed cue is played in this many steps."""
LEAST_WAIT_STEPS = 20 * RATE
MOST_OFFSET_STEPS = 4 * RATE
"""A retimed episode starts up to this much later, by scene. Otherwise a policy that keeps every n-th frame
could hit a cue in every scene of one condition, and miss it in every scene of another."""


def retime(spec: EpisodeSpec, timing: CueTiming, seed: str) -> EpisodeSpec:
    """Returns the episode with its watch segments retimed.

    `long` slows each cue, up to the last that a checkpoint needs. `recent` and `old` both hurry through what
    follows that cue, and add one wait: `recent` before the cues, and `old` after them. So those two hold the
    same frames, and differ only in the age of the cues.
    """
    if timing == "normal":
        return spec
    needed = {event for d in spec.decisions for event in d.checkpoint.evidence(d.events)}
    wait = max(LEAST_WAIT_STEPS, _longest_age(spec))
    offset = random.Random(f"{seed}/offset").randint(0, MOST_OFFSET_STEPS)
    segments: list[Watch | Act] = []
    moved: dict[Event, Event] = {}
    watch_steps = {0: 0}
    for segment in spec.segments:
        if isinstance(segment, Watch):
            steps = _timetable(segment, needed, timing, wait)
            original, segment = segment, _replayed(segment, steps if segments else [0] * offset + steps)
            moved |= zip(original.events, segment.events, strict=True)
            watch_steps[max(watch_steps) + original.steps] = max(watch_steps.values()) + segment.steps
        segments.append(segment)
    decisions = tuple(
        dataclasses.replace(
            d, events=tuple(moved.get(e, e) for e in d.events), watch_steps=watch_steps[d.watch_steps]
        )
        for d in spec.decisions
    )
    return dataclasses.replace(spec, segments=tuple(segments), decisions=decisions)


def _longest_age(spec: EpisodeSpec) -> int:
    """Returns about the most steps from a cue to a choice that needs it, at the expert's pace."""
    lengths = (s.steps if isinstance(s, Watch) else s.limit // 2 for s in spec.segments)
    starts: dict[Event, int] = {}
    longest = 0
    for segment, start in zip(spec.segments, accumulate(lengths, initial=0), strict=False):
        if isinstance(segment, Watch):
            starts |= {event: start + event.cue.start for event in segment.events if event.cue}
            continue
        for d in spec.decisions:
            if any(entry is d.checkpoint for entry in segment.entries):
                needed = needed_events(d.checkpoint, d.events)
                longest = max([longest, *(start - starts[event] for event in needed if event in starts)])
    return longest


def _timetable(watch: Watch, needed: set[Event], timing: CueTiming, wait: int) -> list[int]:
    """Returns, for each step after the tidying, which step of the original segment it shows."""
    first = TIDY_STEPS if watch.tidy_to is not None else 0
    end = max((event.cue.stop for event in watch.events if event.cue and event in needed), default=first)
    if timing == "long":
        cues = [event.cue for event in watch.events if event.cue]
        slow = {step for cue in cues for step in range(cue.start, min(cue.stop + GAP_STEPS, end))}
        return [step for step in range(first, watch.steps) for _ in range(SLOWDOWN if step in slow else 1)]
    left = watch.steps - end
    tail = sorted({end + (left * n - 1) // TAIL_STEPS for n in range(1, TAIL_STEPS + 1)}) if left else []
    steps = [*range(first, end), *tail]
    if end == first:
        return steps
    return [steps[0]] * wait + steps if timing == "recent" else steps + [steps[-1]] * wait


def _replayed(watch: Watch, timetable: Sequence[int]) -> Watch:
    """Returns the segment that shows these steps of `watch`, which must ascend to its last."""
    first = TIDY_STEPS if watch.tidy_to is not None else 0
    changes = [partial(a.at, step / a.steps) for a in watch.animations for step in range(1, a.steps + 1)]

    def catch_up(start: int, stop: int, _: float) -> Values:
        values: dict[str, Array] = {}
        for change in changes[start - first : stop - first]:
            values |= change()
        return values

    def moved(cue: Cue) -> Cue:
        start, stop = (first + bisect_left(timetable, step) for step in (cue.start, cue.stop))
        return dataclasses.replace(cue, start=start, stop=stop)

    animations = [
        Animation(1, partial(catch_up, before + 1, step + 1))
        for before, step in zip([first - 1, *timetable], timetable, strict=False)
    ]
    events = [dataclasses.replace(event, cue=event.cue and moved(event.cue)) for event in watch.events]
    return Watch(watch.tidy_to, animations, events, first + len(timetable))
