"""Estimates a run's queries and frames, and its longest episode, from the tasks' scripts alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from memobench.core.scene import RATE
from memobench.core.settings import Modes, Settings
from memobench.envs.native.retiming import retime
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.task import EpisodeKey, Task
from memobench.text_format import counted, duration

SAMPLED_EPISODES = 6
EXPERT_SHARE = 0.9
"""The share of an act's nominal steps that the expert takes, on average over `core`."""


@dataclass(frozen=True)
class Workload:
    """The mean size of a task's episodes, for a policy that succeeds at the expert's pace."""

    task: str
    queries: float
    most_queries: float
    """The queries of a policy that succeeds only at each step limit."""
    frames: float
    """The frames of history, at one for each step. Those that are sent again count again."""
    longest_seconds: float
    """The length of its longest sampled episode, if the policy uses every step."""


def workload(task: Task, episodes: int, settings: Settings, stride: int | None = None) -> Workload:
    """Returns the task's workload from a sample of its first `episodes`.

    Args:
        stride: The steps between queries, if that is not `settings.replan`.
    """
    count, sizes = min(episodes, 1 if task.continuing else SAMPLED_EPISODES), []
    for number in range(count):
        key = EpisodeKey.of(task.name, number * episodes // count, settings)
        spec = retime(task.episode_spec(key, settings.delay), settings.cues, task.scene_seed(key))
        sizes.append(_size(spec, Modes.of(settings), settings.probe, stride or settings.replan))
    queries, most, frames, steps = zip(*sizes, strict=True)
    return Workload(task.name, fmean(queries), fmean(most), fmean(frames), max(steps) / RATE)


def _size(spec: EpisodeSpec, modes: Modes, probe: bool, stride: int) -> tuple[int, int, float, int]:
    queries = most = 0
    frames = resent = 0.0
    for number, segment in enumerate(spec.segments):
        resent += frames * sum(decision.segment == number for decision in spec.decisions)
        if not isinstance(segment, Act):
            frames += segment.steps
            continue
        frames += segment.steps if spec.continuing else EXPERT_SHARE * segment.nominal_steps
        if not (spec.continuing and segment.is_chore) or modes.own_chores:
            queries += math.ceil(EXPERT_SHARE * segment.nominal_steps / stride)
            most += math.ceil(segment.limit / stride)
    if modes.scripted_hands:
        queries = most = len(spec.decisions)
    if modes.history_change == "wiped":
        frames = queries
    elif probe or modes.history_change:  # All that came before is sent again at each checkpoint.
        frames = resent + EXPERT_SHARE * sum(s.nominal_steps for s in spec.segments if isinstance(s, Act))
    return queries, most, frames, sum(segment.steps for segment in spec.segments)


def describe_workload(tasks: Iterable[Workload], episodes: int, history: int | None = None) -> str:
    """Returns the size of a run in words. `history` is that of its policy, or None if there is none."""
    loads = list(tasks)
    queries, most = (
        episodes * sum(getattr(one, name) for one in loads) for name in ("queries", "most_queries")
    )
    steps, longest = (
        episodes * sum(one.frames for one in loads),
        max(loads, key=lambda one: one.longest_seconds),
    )
    frames = f"{_rounded(steps)} frames at {RATE} Hz"
    if history is not None:
        frames = f"{_rounded(steps / history)} frames of history" if history else "no frames of history"
    seconds = longest.longest_seconds
    length = f"{_rounded(seconds)} s" if seconds < 600 else duration(seconds)
    limit = f", or {_rounded(most)} queries at every step limit" if most > queries else ""
    return (
        f"{counted(len(loads) * episodes, 'episode')} at the expert's pace: about {_rounded(queries)} "
        f"queries and {frames}{limit}. The longest episode lasts up to about {length} ({longest.task})."
    )


def _rounded(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
