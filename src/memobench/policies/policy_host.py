"""How `memobench serve` shares its policy among connections: one episode at a time, or many in batches."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from memobench.core.batch_policy import BatchPolicy, HeldEpisode, interface_of
from memobench.core.batcher import Batcher
from memobench.core.episode_policy import EpisodePolicy
from memobench.core.policy import Policy
from memobench.core.settings_check import has_method
from memobench.policies.main_thread import MainThreadCaller
from memobench.policies.server_protocols import SharedPolicy
from memobench.policies.transport.codec import Message

POLL_SECONDS = 0.2

Caller = Callable[[Callable[[], Message]], Awaitable[Message]]
"""Runs a function that answers a request, on a thread where it may wait for the policy."""


class PolicyHost(MainThreadCaller):
    """Gives every connection the same policy, and answers their requests in turn."""

    batch_size = 0

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.shared = SharedPolicy(policy, stateful=bool(policy.history) or has_method(policy, "reset"))

    @contextmanager
    def connection(self) -> Iterator[tuple[SharedPolicy, Caller]]:
        yield self.shared, self.call


class BatchHost(PolicyHost):
    """Gives each connection an episode and a thread of its own, and batches the calls of all of them."""

    def __init__(self, policy: BatchPolicy, batch_size: int) -> None:
        super().__init__(policy)
        self.batch_size, self._batcher = batch_size, Batcher(policy, batch_size)

    @contextmanager
    def connection(self) -> Iterator[tuple[SharedPolicy, Caller]]:
        held, thread = HeldEpisode(), ThreadPoolExecutor(1, "memobench-connection")
        episode = EpisodePolicy(interface_of(self._batcher.policy), partial(self._batcher.call, held))
        try:
            yield SharedPolicy(episode, stateful=True), lambda call: asyncio.wrap_future(thread.submit(call))
        finally:
            thread.submit(self._batcher.release, held)  # After any call that is still under way.
            thread.shutdown(wait=False)

    def _answer_calls(self) -> None:
        with closing(self._batcher):
            while self._calls.empty():  # Nothing is put there but the sign that the server has ended.
                if self._batcher.wait(POLL_SECONDS):
                    self._batcher.answer()
