"""Plays the start of a real episode, and logs what the policy returned and how long it took."""

import copy
import dataclasses
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Frame, Observation, Policy
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.envs.native.run_episode import run_episode
from memobench.errors import PolicyError
from memobench.tasks.task import Task

_T = TypeVar("_T")

MAX_QUERIES = 20
_FINISHED = "Enough queries were logged."


@dataclasses.dataclass
class QueryLog:
    """The observation, the chunk and the latency of each query. A policy that chooses has no chunks."""

    observations: list[Observation] = dataclasses.field(default_factory=list)
    chunks: list[NDArray[np.float64]] = dataclasses.field(default_factory=list)
    latencies: list[float] = dataclasses.field(default_factory=list)
    """Seconds for each query."""
    observe_latencies: list[float] = dataclasses.field(default_factory=list)
    """Seconds for each watched frame of history."""
    error: str | None = None
    """The policy error that ended the episode, if one did."""


def log_queries(policy: Policy, task: Task, settings: Settings, seconds: float) -> QueryLog:
    """Plays for about `seconds` from the first reply, with at least one query, and returns the log."""
    logging_policy = _LoggingPolicy(policy, seconds)
    record, _ = run_episode(task, 0, logging_policy, settings)
    return dataclasses.replace(logging_policy.log, error=None if record.error == _FINISHED else record.error)


class _LoggingPolicy(Policy):
    def __init__(self, policy: Policy, seconds: float) -> None:
        for name in ("history", "cameras", "history_cameras", "action_mode", "stepwise"):
            setattr(self, name, getattr(policy, name))
        self.log = QueryLog()
        self._policy, self._seconds = policy, seconds

    def reset(self) -> None:
        self._policy.reset()

    def observe(self, frame: Frame) -> None:
        # A slow model would spend all the time on the prompt video, so the remaining frames are skipped.
        if sum(self.log.observe_latencies[1:]) < self._seconds / 2:
            _timed(self._policy.observe, frame, self.log.observe_latencies if frame.watching else [])

    def act(self, observation: Observation) -> ArrayLike:
        self.log.chunks.append(checked_chunk(self._query(self._policy.act, observation), self.action_mode))
        return self.log.chunks[-1]

    def choose(self, observation: Observation) -> int:
        return self._query(self._policy.choose, observation)

    def _query(self, method: Callable[[Observation], _T], observation: Observation) -> _T:
        latencies = self.log.latencies
        spent = sum(latencies[1:]) + sum(latencies[-1:]) * (len(latencies) > 1)
        if len(latencies) >= MAX_QUERIES or spent > self._seconds / 2:
            raise PolicyError(_FINISHED)  # This is the only way for a policy to end an episode.
        self.log.observations.append(copy.deepcopy(observation))  # The policy may change its arrays.
        return _timed(method, observation, latencies)


def _timed(method: Callable[..., _T], frame: Frame, latencies: list[float]) -> _T:
    stopwatch = Stopwatch()
    result = stopwatch.time(method, frame)
    latencies.append(stopwatch.seconds)
    return result
