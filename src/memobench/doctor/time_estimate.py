"""How long a run will take, from the expert's episodes and the speeds measured here."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import Policy
from memobench.core.policy_spec import load_policy
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.doctor.query_log import Trial
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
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
    watched_image_seconds: float
    """Less, since the arm stands still."""


def measure_pace(tasks: Sequence[Task], settings: Settings) -> Pace:
    sample = tasks[:: -(-len(tasks) // SAMPLED_TASKS)]
    staging = Settings(split=settings.split, level=settings.level, delay=settings.delay, probe=settings.probe)
    records: list[EpisodeRecord] = []
    seconds, acted, watched = [], [], []
    run_episode(sample[0], 0, load_policy("expert"), staging)  # This compiles what later episodes reuse.
    for task in sample:
        start = time.perf_counter()
        record, trace = run_episode(task, 0, load_policy("expert"), staging)
        seconds.append(time.perf_counter() - start)
        records.append(record)
        acted.append(_image_seconds(trace, np.flatnonzero(~trace.watching), settings.resolution))
        watched.append(_image_seconds(trace, np.flatnonzero(trace.watching), settings.resolution))
    return Pace(
        episodes=len(records),
        successes=sum(record.success for record in records),
        acted=statistics.fmean(record.steps for record in records),
        watched=statistics.fmean(record.watch_steps for record in records),
        checkpoints=statistics.fmean(len(record.checkpoints) for record in records),
        seconds=statistics.fmean(seconds),
        image_seconds=statistics.fmean(acted),
        watched_image_seconds=statistics.fmean(watched),
    )


def _image_seconds(trace: Trace, steps: NDArray[np.intp], resolution: int) -> float:
    """The mean over some of these steps. The last sets the scene up, and is not timed."""
    some = steps[:: -(-len(steps) // DRAWN)].tolist()
    for camera in CAMERAS:
        render_step(trace, some[-1], camera, resolution)
    start = time.perf_counter()
    images = [render_step(trace, step, camera, resolution) for step in some for camera in CAMERAS]
    return (time.perf_counter() - start) / len(images)


def episode_seconds(pace: Pace, policy: Policy, trial: Trial, settings: Settings) -> tuple[float, float]:
    """The simulator's time and the policy's, for an episode as long as the expert's."""
    if not trial.latencies:
        return pace.seconds, 0.0
    stride = min(settings.replan, len(trial.chunks[0])) if trial.chunks else 0
    queries = pace.acted / stride if stride else pace.checkpoints
    watched, acted = (steps / policy.history if policy.history else 0 for steps in (pace.watched, pace.acted))
    images = queries * len(policy.cameras) + acted * len(policy.history_cameras)
    drawing = images * pace.image_seconds + watched * len(policy.history_cameras) * pace.watched_image_seconds
    thinking = queries * typical(trial.latencies) + watched * statistics.fmean(trial.watched[1:] or [0])
    return pace.seconds + drawing, thinking


def typical(latencies: Sequence[float]) -> float:
    """The first reply may have waited for a compiler."""
    return statistics.median(latencies[1:] or latencies)
