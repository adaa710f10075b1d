"""Gathers the calls that episodes make on their own threads, and answers them in batches on the model's."""

import copy
import threading
from concurrent.futures import Future
from itertools import islice
from typing import Any

from memobench.core.batch_policy import BatchPolicy, HeldEpisode, answer_calls, forget
from memobench.core.episode_policy import EpisodeCall
from memobench.errors import InfrastructureError, MemobenchError, warn

STOPPED = "The policy was stopped."


class Batcher:
    """Any thread may `call` and `release`. The model's thread alternates `wait` and `answer`.

    It never waits for a batch to fill, since the calls that arrive while the model works fill the next one.

    Args:
        size: The most episodes in one call of the policy.
    """

    def __init__(self, policy: BatchPolicy, size: int) -> None:
        self.policy, self.size = policy, size
        self._changed = threading.Condition()
        self._waiting: dict[HeldEpisode, tuple[EpisodeCall, Future[Any]]] = {}
        self._released: list[HeldEpisode] = []
        self._held: set[HeldEpisode] = set()
        self._closed = self._warned = False

    def call(self, episode: HeldEpisode, call: EpisodeCall) -> Any:
        """Waits for the reply to an episode's call, and returns it or raises its error."""
        result: Future[Any] = Future()
        with self._changed:
            if self._closed:
                raise InfrastructureError(STOPPED)
            self._waiting[episode] = call, result
            self._changed.notify()
        if isinstance(reply := result.result(), MemobenchError):
            raise copy.copy(reply)  # The other episodes of the batch may have the same error.
        return reply

    def release(self, episode: HeldEpisode) -> None:
        """Has the episode's memory freed. It must have no call under way."""
        with self._changed:
            self._released.append(episode)
            self._changed.notify()

    def wait(self, seconds: float) -> bool:
        """Returns whether there is anything for `answer` to do within `seconds`."""
        with self._changed:
            return bool(self._changed.wait_for(lambda: self._waiting or self._released, seconds))

    def answer(self) -> None:
        """Frees the released memories. Then answers a batch of calls without a query, and one with."""
        with self._changed:
            released, self._released = self._released, []
        for episode in released:
            self._forget(episode)
        for queries in (False, True):
            with self._changed:
                found = ((e, call) for e, (call, _) in self._waiting.items() if bool(call.method) == queries)
                calls = dict(islice(found, self.size))
            self._held.update(calls)
            for episode, reply in answer_calls(self.policy, calls).items():
                with self._changed:
                    self._waiting.pop(episode)[1].set_result(reply)

    def close(self) -> None:
        """Fails every call, now and later, and frees every memory. Call it on the model's thread."""
        with self._changed:
            self._closed = True
            while self._waiting:
                self._waiting.popitem()[1][1].set_result(InfrastructureError(STOPPED))
        for episode in list(self._held):
            self._forget(episode)

    def _forget(self, episode: HeldEpisode) -> None:
        self._held.discard(episode)
        try:
            forget(self.policy, episode)
        except MemobenchError as error:
            if not self._warned:
                self._warned = True
                warn(f"`forget_episode` failed, which changes no score. {error}")
