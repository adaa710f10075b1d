"""Agents that read the event log, replayed on the expert's episodes without physics.

Up to its first wrong choice or slip, such an agent moves as the expert does, and there its episode ends.
"""

import math
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memobench import Settings, load_policy
from memobench.core.scene import RATE
from memobench.datasets.collection import load_collection
from memobench.envs.native.expert import SLIP_CHANCE, choice_from_log
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event
from memobench.tasks.registry import find_task
from memobench.tasks.task import EpisodeKey

FRAME_STEPS = RATE // 2
"""The planted faults are sent a frame this often."""


@dataclass(frozen=True)
class Question:
    key: EpisodeKey
    seed: str
    checkpoint: Checkpoint
    events: list[Event]
    spans: dict[Event, tuple[int, int]]
    step: int
    right: tuple[str, ...]
    right_places: tuple[int, ...]
    """Where the right options stand, from the left."""
    places: int


class Episode(NamedTuple):
    task: str
    index: int
    queries: int
    """How many queries the expert's motions take at the default replan."""
    questions: list[Question]


class Result(NamedTuple):
    success: bool
    made: int
    right: int


def read_episodes(folder: Path) -> list[Episode]:
    collection, episodes = load_collection([folder]), []
    for record in collection.demonstrations:
        demo, task = collection.trajectory(record), find_task(record.task)
        key, cues = EpisodeKey.of(task.name, record.index, Settings()), demo.trace.timeline.cues
        questions = []
        for decision, point in zip(task.episode_spec(key).decisions, demo.labels.choice_points, strict=True):
            events = list(decision.events)
            if [event.sentence for event in events] != [cue.text for cue in cues[: len(events)]]:
                raise SystemExit(
                    f"The stored episode {key} is not that of the present task. Delete {folder}."
                )
            spans = {event: (cue.start, cue.stop) for event, cue in zip(events, cues, strict=False)}
            known = decision.checkpoint, events, spans, point.step, decision.right
            questions.append(Question(key, task.scene_seed(key), *known, point.right, len(point.options)))
        queries = sum(math.ceil((stop - start) / Settings().replan) for start, stop in demo.trace.acts)
        episodes.append(Episode(task.name, record.index, queries, questions))
    return episodes


def played(choices, slips=()) -> Result:
    """Returns the result of an episode that ends at its first wrong choice or slip."""
    made, slips = 0, iter(slips)
    for made, right in enumerate(choices, 1):
        if not right or next(slips, False):
            return Result(False, made, made - (not right))
    return Result(True, made, made)


def lesion(spec: str) -> Callable[[Episode], Result]:
    """Returns the replay of a built-in agent, which makes the choices and slips of the real one."""
    agent = load_policy(spec)._builtin_agent

    def chooses_right(q: Question) -> bool:
        events, last_seen = q.events, {event: stop for event, (_, stop) in q.spans.items()}
        events = agent.limit.kept(events, last_seen, q.step, q.seed) if agent.limit else events
        return choice_from_log(q.checkpoint, events, agent.lesion, q.seed) in q.right

    return lambda episode: played(
        map(chooses_right, episode.questions), _slips(episode, SLIP_CHANCE * agent.clumsy)
    )


def _slips(episode: Episode, chance: float):
    return (random.Random(f"{q.key}/{q.checkpoint.name}/slip").random() < chance for q in episode.questions)


def planted(name: str, strength: float, seed: int) -> Callable[[Episode], Result]:
    """Returns a fault of benchmarks/causes. Those read the frames of three tasks, and this any task's log."""
    if name == "slips":
        return lambda episode: played([True] * len(episode.questions), _slips(episode, strength))

    def chooses_right(q: Question) -> bool:
        rng = random.Random(f"{name}/{strength}/{seed}/{q.key}/{q.step}")
        if name in _PLACES:
            return _PLACES[name](q, strength, rng) in q.right_places
        known = q.checkpoint.answer(_LOGS[name](q, strength, rng))
        return rng.choice(known or list(q.checkpoint.options)) in q.right

    return lambda episode: played(map(chooses_right, episode.questions))


def _neighbour(q, strength, rng):
    place = q.right_places[0]
    beside = [other for other in (place - 1, place + 1) if 0 <= other < q.places]
    return rng.choice(beside) if rng.random() < strength else place


def _in_frames(pick, q, strength, rng):
    """Keeps each event that one of the picked frames shows."""
    steps = pick(np.arange(0, q.step + 1, FRAME_STEPS), strength, rng)
    return [event for event, (start, stop) in q.spans.items() if any(start <= step < stop for step in steps)]


def _one_value(pick, q, strength, rng):
    """At some update checkpoints, keeps one value of each fact."""
    if q.checkpoint.operation != "update" or rng.random() >= strength:
        return q.events
    facts = dict.fromkeys(event.fact for event in q.events)
    return [pick([event for event in q.events if event.fact == fact], rng) for fact in facts]


def _latest_only(q, strength, rng):
    if q.checkpoint.operation != "compression" or rng.random() >= strength:
        return q.events
    return list({event.fact: event for event in q.events}.values())


def _garbled(q, strength, rng):
    """Gives some events another value that the log has for their fact, and loses them if it has none."""
    counts, events = Counter(event.fact for event in q.events), []
    for event in q.events:
        if rng.random() >= strength:
            events.append(event)
        elif counts[event.fact] > 1:
            events.append(
                replace(event, value=rng.choice([e.value for e in q.events if e.fact == event.fact]))
            )
    return events


_PLACES = {
    "neighbour": _neighbour,
    "left_bias": lambda q, strength, rng: 0 if rng.random() < strength else q.right_places[0],
}
_LOGS = {
    "even_frames": partial(
        _in_frames, lambda s, n, rng: s[np.linspace(0, len(s) - 1, n).round().astype(int)]
    ),
    "stride": partial(_in_frames, lambda steps, seconds, rng: steps[:: round(seconds * RATE / FRAME_STEPS)]),
    "dropped_frames": partial(
        _in_frames, lambda steps, share, rng: [s for s in steps if rng.random() >= share]
    ),
    "window": partial(_in_frames, lambda steps, seconds, rng: steps[-round(seconds * RATE / FRAME_STEPS) :]),
    "decay": lambda q, half_life, rng: [
        event
        for event, (_, stop) in q.spans.items()
        if rng.random() < 0.5 ** ((q.step - stop) / RATE / half_life)
    ],
    "lost_cues": lambda q, share, rng: [event for event in q.events if rng.random() >= share],
    "garbled_cues": _garbled,
    "keeps_first": partial(_one_value, lambda events, rng: events[0]),
    "unordered": partial(_one_value, lambda events, rng: rng.choice(events)),
    "latest_only": _latest_only,
    "skips_when_counting": lambda q, share, rng: [
        event for event in q.events if q.checkpoint.operation != "compression" or rng.random() >= share
    ],
}
