"""Lets the episodes of one process take turns, each on a thread of its own.

Only one is simulated at a time, so the simulator's caches need no locks. An episode gives up its turn for as
long as it waits for its policy.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from memobench.core.batcher import STOPPED
from memobench.core.rollout import Stopwatch
from memobench.errors import InfrastructureError
from memobench.results.plan import EpisodeId
from memobench.runner.job import Failed, Finished, Worker
from memobench.sim.cameras import scene_kept

_T = TypeVar("_T")


class Turns:
    """Whoever holds `lock` has the turn."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stopped = False
        self.free_since = 0.0

    def stop(self) -> None:
        """Returns once no episode is being simulated. None is afterwards, so the simulator is free again."""
        self.stopped = True
        with self.lock:
            pass

    def play(self, worker: Worker, key: EpisodeId) -> Finished[Any] | Failed:
        """Plays an episode on this thread.

        The episodes' waits overlap, so the result's `policy_seconds` is only the time for which this process
        had nothing to simulate.
        """
        if isinstance(started := worker.handle(None), Failed):  # A client connects here, which may take long.
            return started
        stopwatch = _YieldingStopwatch(self)
        with scene_kept(), self.lock:
            reply = Failed("infrastructure", STOPPED) if self.stopped else worker.handle(key, stopwatch)
            self.free_since = time.perf_counter()
        if isinstance(reply, Failed):
            return reply
        assert isinstance(reply, Finished)
        simulated = reply.simulator_seconds - stopwatch.queued
        return replace(reply, policy_seconds=stopwatch.idle, simulator_seconds=simulated)


class _YieldingStopwatch(Stopwatch):
    """Gives up the turn during each call of the policy."""

    queued = idle = 0.0
    """The seconds spent waiting for the turn, and those for which nobody had it before this episode did."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns

    def time(self, function: Callable[..., _T], *arguments: object) -> _T:
        turns = self._turns
        turns.free_since = time.perf_counter()
        turns.lock.release()
        try:
            return super().time(function, *arguments)
        finally:
            answered = time.perf_counter()
            turns.lock.acquire()
            self.queued += time.perf_counter() - answered
            self.idle += max(0.0, answered - turns.free_since)
            if turns.stopped:
                raise InfrastructureError(STOPPED)
