"""How long a run will take, from the expert's episodes and the speeds measured here."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from memobench.analysis.doctor.trial import Trial
from memobench.policies.agents import AGENTS
from memobench.rollout.episode import Episode
from memobench.rollout.loop import run_episode
from memobench.rollout.policy import Policy
from memobench.rollout.record import EpisodeRecord
from memobench.rollout.settings import Settings
from memobench.tasks.task import Task

SAMPLED_TASKS = 4
DRAWN = 10


@dataclass(frozen=True)
class Pace:
    """The expert's mean episode, and the simulator's speed."""

    episodes: int
    successes: int
    acted: float
    watched: float
    checkpoints: float
    seconds: float
    """For one episode without images."""
    image_seconds: float


def measure_pace(tasks: Sequence[Task], settings: Settings) -> Pace:
    sample = tasks[:: -(-len(tasks) // SAMPLED_TASKS)]
    staging = Settings(split=settings.split, level=settings.level, delay=settings.delay, probe=settings.probe)
    records: list[EpisodeRecord] = []
    seconds, image_seconds = [], []
    for task in sample:
        episode = Episode(task, 0, msgspec.structs.replace(staging, resolution=settings.resolution))
        episode.frame()  # This and the first run compile what later episodes reuse.
        start = time.perf_counter()
        for _ in range(DRAWN):
            episode.advance([0.1] * 7)
            episode.frame()
        image_seconds.append((time.perf_counter() - start) / (2 * DRAWN))
        if not records:
            run_episode(task, 0, AGENTS["expert"](), staging)
        start = time.perf_counter()
        records.append(run_episode(task, 0, AGENTS["expert"](), staging)[0])
        seconds.append(time.perf_counter() - start)
    return Pace(
        episodes=len(records),
        successes=sum(record.success for record in records),
        acted=statistics.fmean(record.steps for record in records),
        watched=statistics.fmean(record.watch_steps for record in records),
        checkpoints=statistics.fmean(len(record.checkpoints) for record in records),
        seconds=statistics.fmean(seconds),
        image_seconds=statistics.fmean(image_seconds),
    )


def episode_seconds(pace: Pace, policy: Policy, trial: Trial, settings: Settings) -> tuple[float, float]:
    """The simulator's time and the policy's, for an episode as long as the expert's."""
    if not trial.latencies:
        return pace.seconds, 0.0
    stride = min(settings.replan, len(trial.chunks[0])) if trial.chunks else 0
    queries = pace.acted / stride if stride else pace.checkpoints
    watched, acted = (steps / policy.history if policy.history else 0 for steps in (pace.watched, pace.acted))
    images = queries * len(policy.cameras) + (watched + acted) * len(policy.history_cameras)
    thinking = queries * typical(trial.latencies) + watched * statistics.fmean(trial.watched[1:] or [0])
    return pace.seconds + images * pace.image_seconds, thinking


def typical(latencies: Sequence[float]) -> float:
    """The first reply may have waited for a compiler."""
    return statistics.median(latencies[1:] or latencies)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return (
        f"{seconds:.0f} s"
        if seconds >= 2
        else f"{seconds * 1000:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:.1f} s"
    )
