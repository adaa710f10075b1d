"""Timeouts for a server's replies."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memobench.errors import InfrastructureError, option
from memobench.policies.transport.endpoint import Endpoint

FRAMES_PER_TIMEOUT = 64


class ReplyTimeout:
    """The time allowed for a reply. It is longer for the first, since a model may have to compile."""

    def __init__(self, endpoint: Endpoint, timeout: float, first_timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._first_timeout = first_timeout
        self._frames = 0
        self.first = True

    @property
    def seconds(self) -> float:
        for_history = self._timeout * self._frames / FRAMES_PER_TIMEOUT
        return max(self._first_timeout if self.first else self._timeout, for_history)

    @contextmanager
    def for_history(self, frames: int) -> Iterator[None]:
        """Within this, a reply is allowed the timeout once for every `FRAMES_PER_TIMEOUT` frames."""
        self._frames = frames
        try:
            yield
        finally:
            self._frames = 0

    def expired(self) -> InfrastructureError:
        """Returns the timeout error.

        A server that has hung does not get the first reply's long wait again.
        """
        waited, self.first = self.seconds, False
        return self._endpoint.error(
            f"did not reply within {waited:g} s. Restart it if it has hung, "
            f"or raise {option('timeout')} if it is slow."
        )


class Watchdog:
    """Interrupts a call that has no deadline of its own. One thread serves every call until `stop`."""

    TICK = 0.1

    def __init__(self, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._deadline: float | None = None
        self._expired = False
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Interrupts the block after `seconds`, and raises `TimeoutError` in place of any other error."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = None
            if self._expired:
                raise TimeoutError

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        while not self._stopped.wait(self.TICK):
            if (deadline := self._deadline) is not None and time.monotonic() > deadline:
                self._expired = True
                self._interrupt()
                return
