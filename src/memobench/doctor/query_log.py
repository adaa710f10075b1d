"""The start of a real episode, with a note of everything that the policy returned and how long it took."""

import dataclasses
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memobench.core.actions import checked_chunk
from memobench.core.policy import Frame, Observation, Policy
from memobench.core.settings import Settings
from memobench.envs.native.run_episode import run_episode
from memobench.errors import PolicyError
from memobench.tasks.task import Task

_T = TypeVar("_T")

MAX_QUERIES = 20
_FINISHED = "Enough queries were logged."


@dataclasses.dataclass
class QueryLog:
    observations: list[Observation] = dataclasses.field(default_factory=list)
    chunks: list[NDArray[np.float64]] = dataclasses.field(default_factory=list)
    latencies: list[float] = dataclasses.field(default_factory=list)
    """Seconds for each query."""
    observe_latencies: list[float] = dataclasses.field(default_factory=list)
    """Seconds for each watched frame of history."""
    error: str | None = None
    """The policy error that ended it, if one did."""


def log_queries(policy: Policy, task: Task, settings: Settings, seconds: float) -> QueryLog:
    """It lasts about `seconds` from the first reply, and has at least one query."""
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
        # A slow model would spend the whole trial on the prompt video, so it misses the rest.
        if sum(self.log.observe_latencies[1:]) < self._seconds / 2:
            self._timed(
                lambda: self._policy.observe(frame), self.log.observe_latencies if frame.watching else []
            )

    def act(self, observation: Observation) -> ArrayLike:
        self.log.chunks.append(checked_chunk(self._query(self._policy.act, observation), self.action_mode))
        return self.log.chunks[-1]

    def choose(self, observation: Observation) -> int:
        return self._query(self._policy.choose, observation)

    def _query(self, method: Callable[[Observation], _T], observation: Observation) -> _T:
        latencies = self.log.latencies
        spent = sum(latencies[1:]) + sum(latencies[-1:]) * (len(latencies) > 1)
        if len(latencies) >= MAX_QUERIES or spent > self._seconds / 2:
            raise PolicyError(_FINISHED)  # The one way in which a policy can end an episode.
        self.log.observations.append(observation)
        return self._timed(lambda: method(observation), latencies)

    @staticmethod
    def _timed(call: Callable[[], _T], latencies: list[float]) -> _T:
        start = time.perf_counter()
        result = call()
        latencies.append(time.perf_counter() - start)
        return result
