"""Estimates how long a run will take, from the expert's episodes and the speeds measured on this machine."""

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
from memobench.doctor.trial_episode import QueryLog
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.task import Task

SAMPLED_TASKS = 4
TIMED_STEPS = 10


@dataclass(frozen=True)
class SimulatorSpeed:
    """The mean length of the expert's episodes, and the simulator's speed."""

    episodes: int
    successes: int
    acted_steps: float
    watched_steps: float
    checkpoints: float
    seconds: float
    """The time for one episode without images."""
    image_seconds: float
    watched_image_seconds: float
    """The time for one image of a watched step. It is below `image_seconds`, since the arm stands still."""


def measure_speed(tasks: Sequence[Task], settings: Settings) -> SimulatorSpeed:
    """Times the expert, and the rendering, on one episode of each of up to `SAMPLED_TASKS` tasks."""
    sample = tasks[:: -(-len(tasks) // SAMPLED_TASKS)]
    basic = Settings(
        split=settings.split,
        level=settings.level,
        delay=settings.delay,
        probe=settings.probe,
        cues=settings.cues,
        look=settings.look,
        unseen=settings.unseen,
    )
    records: list[EpisodeRecord] = []
    seconds, acted, watched = [], [], []
    run_episode(sample[0], 0, load_policy("expert"), basic)  # This compiles what later episodes reuse.
    for task in sample:
        start = time.perf_counter()
        record, trace = run_episode(task, 0, load_policy("expert"), basic)
        seconds.append(time.perf_counter() - start)
        records.append(record)
        acted.append(_image_seconds(trace, np.flatnonzero(~trace.watching), settings.resolution))
        watched.append(_image_seconds(trace, np.flatnonzero(trace.watching), settings.resolution))
    return SimulatorSpeed(
        episodes=len(records),
        successes=sum(record.success for record in records),
        acted_steps=statistics.fmean(record.steps for record in records),
        watched_steps=statistics.fmean(record.watch_steps for record in records),
        checkpoints=statistics.fmean(len(record.checkpoints) for record in records),
        seconds=statistics.fmean(seconds),
        image_seconds=statistics.fmean(acted),
        watched_image_seconds=statistics.fmean(watched),
    )


def _image_seconds(trace: Trace, steps: NDArray[np.intp], resolution: int) -> float:
    """Returns the mean time for an image, over a sample of `steps`. Setting up the scene is not timed."""
    some = steps[:: -(-len(steps) // TIMED_STEPS)].tolist()
    for camera in CAMERAS:
        render_step(trace, some[-1], camera, resolution)
    start = time.perf_counter()
    images = [render_step(trace, step, camera, resolution) for step in some for camera in CAMERAS]
    return (time.perf_counter() - start) / len(images)


def episode_seconds(
    speed: SimulatorSpeed, policy: Policy, log: QueryLog, settings: Settings
) -> tuple[float, float]:
    """Returns the simulator's and the policy's seconds for an episode as long as the expert's."""
    if not log.latencies:
        return speed.seconds, 0.0
    stride = min(settings.replan, len(log.chunks[0])) if log.chunks else 0
    queries = speed.acted_steps / stride if stride else speed.checkpoints
    share = 1 / policy.history if policy.history else 0
    watched, cameras = share * speed.watched_steps, len(policy.history_cameras)
    images = queries * len(policy.cameras) + share * speed.acted_steps * cameras
    rendering = images * speed.image_seconds + watched * cameras * speed.watched_image_seconds
    observing = watched * statistics.fmean(log.observe_latencies[1:] or [0])
    return speed.seconds + rendering, queries * median_latency(log.latencies) + observing


def median_latency(latencies: Sequence[float]) -> float:
    """Returns the median without the first reply, for which the model may have had to compile."""
    return statistics.median(latencies[1:] or latencies)
