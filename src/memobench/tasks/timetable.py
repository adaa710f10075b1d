"""When each thing happens in an episode of a continuing task. The script alone decides that."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from memobench.tasks.episode_spec import Act, EpisodeSpec, Watch, nominal_steps
from memobench.tasks.event_log import Event

StepRange = tuple[int, int]
"""A first step, and the step after the last."""


@dataclass(frozen=True)
class Timetable:
    """The steps of an episode, counted from its start. They are the same for every policy."""

    starts: tuple[int, ...]
    """The step at which each segment starts, and then the latest step at which the episode ends."""
    spans: dict[Event, StepRange]
    """When each event can be seen. One that the policy makes itself is timed at the expert's pace."""
    questions: tuple[int, ...]
    """The step at which each question's act segment starts."""
    visits: tuple[int, ...]
    """The step at which the cameras come on again, for each visit but the first."""


def timetable(spec: EpisodeSpec) -> Timetable:
    starts = tuple(accumulate((segment.steps for segment in spec.segments), initial=0))
    timed = list(zip(spec.segments, starts, strict=False))
    return Timetable(
        starts=starts,
        spans={event: span for segment, start in timed for event, span in event_spans(segment, start)},
        questions=tuple(starts[decision.segment] for decision in spec.decisions),
        visits=tuple(start + step for s, start in timed if isinstance(s, Watch) for step in s.visits),
    )


def event_spans(segment: Watch | Act, start: int) -> Iterator[tuple[Event, StepRange]]:
    """Yields each event of a segment that starts at step `start`, with the steps in which it can be seen."""
    if isinstance(segment, Watch):
        for event in segment.events:
            assert event.cue is not None
            # The effect of an animation step first shows in the next frame.
            yield event, (start + event.cue.start + 1, start + event.cue.stop + 1)
        return
    first = stop = start
    for entry in segment.entries:
        if isinstance(entry, Event):
            yield entry, (first, stop)
        else:
            first, stop = stop, stop + nominal_steps(entry)
    if segment.meanwhile:
        yield from event_spans(segment.meanwhile, start)
