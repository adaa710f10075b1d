"""Measures how far a reader gets that understands every frame perfectly, but keeps only some of them.

It works on scripts, with no physics and no rendering, and errs in the readers' favour. docs/audit.md lists
how.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from statistics import fmean, stdev

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes, chance, kind_of
from memobench.audit.shortcuts.video import Frames, Video
from memobench.core.audit_result import CheckResult, Shortcut
from memobench.core.scene import RATE
from memobench.tasks.episode_spec import AFTER_ACT_STEPS, TIDY_STEPS, Act, Decision, EpisodeSpec
from memobench.tasks.event_log import Event
from memobench.tasks.timetable import StepRange, Timetable, timetable

WINDOW_SECONDS, KEPT_FRAMES = 45, 48
_MARGIN = RATE // 2
"""A frame this many steps before or after a cue still counts as showing it."""

_Attempt = tuple[Hashable, tuple[float, float, float]]
_Reader = Callable[[int, Frames], Frames]
"""Takes a question's step, and the steps, a second apart, that show a change. Returns the steps it keeps."""

READERS: dict[str, _Reader] = {
    f"the last {WINDOW_SECONDS} seconds": lambda now, _: np.arange(now - WINDOW_SECONDS * RATE, now + 1),
    f"{KEPT_FRAMES} evenly spaced frames": lambda now, _: np.linspace(0, now, KEPT_FRAMES).astype(np.intp),
    f"the last {KEPT_FRAMES} changed frames": lambda now, changed: changed[changed <= now][-KEPT_FRAMES:],
}


def measure_limited_readers(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    if not sample.task.continuing:
        return
    attempts = [_attempts(spec) for spec in sample.of_scenes(sample.settings.split, range(sample.scripts))]
    level = fmean(chance(decision) for spec in sample.specs for decision in spec.decisions)
    for reader in READERS:
        totals: defaultdict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(3))
        for situation, results in (attempt for script in attempts for attempt in script[reader]):
            totals[situation] += results
        means = [
            fmean(results[totals[situation].argmax()] for situation, results in script[reader])
            for script in attempts
        ]
        margin = 3 * stdev(means) / math.sqrt(len(means))
        found = Shortcut(reader, fmean(means), level, margin, len(means))
        detail = f"it is right {found.accuracy:.0%} of the time, against {level:.0%} by chance"
        yield CheckResult(
            "shortcuts", None, f"a reader of {reader} is measured", True, detail, shortcut=found
        )


def _attempts(spec: EpisodeSpec) -> dict[str, list[_Attempt]]:
    """Returns, for each reader and question, what the reader knows of its situation, and how it can do."""
    table = timetable(spec)
    spans, changed = _readable_spans(spec, table), _changed_steps(spec, table)
    evidence = [decision.checkpoint.evidence(decision.events) for decision in spec.decisions]
    acts = [_act_span(spec, table, decision.segment) for decision in spec.decisions]
    revealed = [
        _decisive(decision, events) for decision, events in zip(spec.decisions, evidence, strict=True)
    ]
    attempts: dict[str, list[_Attempt]] = {name: [] for name in READERS}
    for name, reader in READERS.items():
        for number, (decision, now) in enumerate(zip(spec.decisions, table.questions, strict=True)):
            kept = reader(now, changed)
            known = {event for n in range(number) if _caught(kept, acts[n]) for event in revealed[n]}
            seen = [event for event in evidence[number] if event in known or _caught(kept, spans[event])]
            age = (now - table.spans[seen[-1]][0]) // RATE if seen else 0
            answer = decision.checkpoint.answer(seen)
            situation = kind_of(decision.checkpoint.name), min(len(seen), 3), age.bit_length(), len(answer)
            attempts[name].append((situation, _results(decision, answer)))
    return attempts


def _results(decision: Decision, answer: Sequence[str]) -> tuple[float, float, float]:
    """Returns the expected accuracy of trusting an answer, of avoiding it, and of a uniform guess."""
    options = list(decision.checkpoint.options)

    def among(labels: Sequence[str]) -> float:
        return fmean(label in decision.right for label in labels or options)

    trusted = [label for label in options if label in answer]
    return among(trusted), among([label for label in options if label not in answer]), chance(decision)


def _caught(kept: Frames, span: StepRange) -> bool:
    first, stop = np.searchsorted(kept, span)
    return bool(stop > first)


def _decisive(decision: Decision, evidence: Sequence[Event]) -> Sequence[Event]:
    """Returns the events that a question reveals to whoever sees it answered."""
    checkpoint = decision.checkpoint
    if checkpoint.operation != "compression":
        return evidence
    return [
        event
        for n, event in enumerate(evidence)
        if checkpoint.answer([*evidence[:n], *evidence[n + 1 :]]) != decision.right
    ]


def _act_span(spec: EpisodeSpec, table: Timetable, segment: int) -> StepRange:
    """Returns the steps that show what the robot did in an act.

    A question's result stays on the table until the helper's next move, so those run to the end of that.
    """
    act, start = spec.segments[segment], table.starts[segment]
    assert isinstance(act, Act)
    stop = start + act.limit + AFTER_ACT_STEPS + 2 * RATE
    return start, start + act.nominal_steps + TIDY_STEPS if act.is_chore else stop


def _readable_spans(spec: EpisodeSpec, table: Timetable) -> dict[Event, StepRange]:
    """Returns the steps from whose frames each event can be read.

    They are those of its cue with a margin, or of the robot's whole act. If the cue shows an item that is
    hidden when a question needs it, they go on until the item is out of sight.
    """
    spans = {
        event: (first - _MARGIN, stop + _MARGIN) for event, (first, stop) in table.spans.items() if event.cue
    }
    for number, segment in enumerate(spec.segments):
        if isinstance(segment, Act):
            own = (entry for entry in segment.entries if isinstance(entry, Event))
            spans |= dict.fromkeys(own, _act_span(spec, table, number))
    lingering = {
        (event, item)
        for decision in spec.decisions
        for event in decision.checkpoint.evidence(decision.events)
        for item in decision.hidden.intersection(event.cue.visible if event.cue else ())
    }
    if lingering:
        video = Video(spec)
        items = [body.name for body in spec.scene.bodies if body.mass]
        unseen = {
            item: np.flatnonzero(~video.items[2][video.frame_at, items.index(item)]) for _, item in lingering
        }
        for event, item in lingering:
            later = unseen[item][unseen[item] >= table.spans[event][1]]
            spans[event] = spans[event][0], max(spans[event][1], int(later[0]) if len(later) else 0)
    return spans


def _changed_steps(spec: EpisodeSpec, table: Timetable) -> Frames:
    """Returns the steps, a second apart, whose frames differ from that of a second before."""
    moving = np.ones(table.starts[-1], bool)
    for segment, start in zip(spec.segments, table.starts, strict=False):
        if isinstance(segment, Act):
            continue
        step = start + (0 if segment.tidy_to is None else TIDY_STEPS)
        for animation in segment.animations:
            early, last = animation.at(0.4), animation.at(1.0)
            if early.keys() == last.keys() and all((early[name] == last[name]).all() for name in last):
                moving[step + bool(last) : step + animation.steps] = False
            step += animation.steps
    seconds = len(moving) // RATE
    return (np.flatnonzero(moving[: seconds * RATE].reshape(seconds, RATE).any(axis=1)) + 1) * RATE
