"""Keeps many episodes in play in one worker, each on a thread of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from msgspec.structs import replace

from memobench.core.batch_policy import BatchPolicy, HeldEpisode, interface_of
from memobench.core.batcher import Batcher
from memobench.core.episode_policy import EpisodePolicy
from memobench.process_pool import usable_cores
from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner.job import Failed, Finished, Job, Play, Played, Reply, Worker, as_failed
from memobench.runner.simulators import Simulators
from memobench.runner.turns import Turns

REPLY_SECONDS = 0.2
"""A worker replies after this long even if no episode has ended, so that it can be given more."""


class EpisodePool:
    """Starts the episodes of each `Play`, and reports those that have ended."""

    def __init__(self, job: Job[Any]) -> None:
        self._job = job
        self._turns = Turns()
        self._playing: set[EpisodeId] = set()
        self._ended: SimpleQueue[tuple[EpisodeId, Reply]] = SimpleQueue()

    def play(self, request: Play) -> Played[Any]:
        """Works until an episode ends, or for `REPLY_SECONDS`."""
        for key in request.keys:
            if key not in self._playing:
                self._playing.add(key)
                self._start(key)
        deadline, played = time.monotonic() + REPLY_SECONDS, Played[Any]([], [])
        for key, reply in self._wait(deadline):
            self._playing.remove(key)
            if isinstance(reply, Finished):
                played.finished.append(reply)
            elif isinstance(reply, Failed):
                played.failed.append((key, reply))
        return played

    def close(self) -> None:
        self._turns.stop()

    def _start(self, key: EpisodeId) -> None:
        raise NotImplementedError

    def _wait(self, deadline: float) -> list[tuple[EpisodeId, Reply]]:
        """Returns the episodes that have ended, once there is one or `deadline` has passed."""
        ended = []
        with suppress(Empty):
            ended.append(self._ended.get(timeout=max(0.0, deadline - time.monotonic())))
            while True:
                ended.append(self._ended.get_nowait())
        return ended

    def _in_thread(self, key: EpisodeId, play: Callable[[], Reply], then: Callable[[], None]) -> None:
        def run() -> None:
            try:
                reply = play()
            except Exception as error:
                reply = as_failed(error, f"Episode {key}")
            self._ended.put((key, reply))
            then()

        threading.Thread(target=run, name=f"memobench {key}", daemon=True).start()


class ClientPool(EpisodePool):
    """For a server that holds many episodes. Each episode in play has a client of its own."""

    def __init__(self, job: Job[Any]) -> None:
        super().__init__(job)
        self._idle: SimpleQueue[tuple[Job[Any], Worker]] = SimpleQueue()

    def close(self) -> None:
        super().close()
        with suppress(Empty):
            while True:
                self._idle.get_nowait()[0].close()

    def _start(self, key: EpisodeId) -> None:
        if self._idle.empty():
            self._idle.put((new := self._job.for_episode(None), Worker(new)))
        job, worker = self._idle.get()
        self._in_thread(key, partial(self._turns.play, worker, key), partial(self._idle.put, (job, worker)))


class ModelPool(EpisodePool):
    """For a `BatchPolicy` in this process. It is called on the thread that calls `play`.

    Args:
        copies: How many workers hold the model, and so share this machine's cores.
    """

    def __init__(self, job: Job[Any], setup: WorkerSetup, policy: BatchPolicy, copies: int) -> None:
        super().__init__(job)
        self._setup, self._batcher = setup, Batcher(policy, setup.batch_size)
        # A large model's Python code would have to compete with the simulator's for the interpreter.
        here = policy._memobench_small or setup.batch_size == 1
        self._simulators = None if here else Simulators(job, max(1, usable_cores() // copies))

    def close(self) -> None:
        super().close()
        if self._simulators:
            self._simulators.close()
        self._batcher.close()

    def _start(self, key: EpisodeId) -> None:
        held, interface = HeldEpisode(), interface_of(self._batcher.policy)
        send = partial(self._batcher.call, held)
        if self._simulators:
            play = self._simulators.prepare(key, interface, send)
        else:
            play = partial(
                self._turns.play, Worker(self._job.for_episode(EpisodePolicy(interface, send))), key
            )
        self._in_thread(key, play, partial(self._batcher.release, held))

    def _wait(self, deadline: float) -> list[tuple[EpisodeId, Reply]]:
        while self._batcher.wait(deadline - time.monotonic()):
            with nullcontext() if self._simulators else self._turns.lock:
                self._batcher.answer()
            if not self._ended.empty() or time.monotonic() > deadline:
                break
        return [(key, self._with_setup(reply)) for key, reply in super()._wait(0.0)]

    def _with_setup(self, reply: Reply) -> Reply:
        """Gives a result the identity of the model itself, which its episode knew only through calls."""
        if not isinstance(reply, Finished):
            return reply
        warnings = tuple({*self._setup.warnings, *reply.setup.warnings})
        self._setup = self._job.after_episode(replace(self._setup, warnings=warnings))
        return replace(reply, setup=self._setup)
