"""The interface through which the scheduler runs workers, and its in-process implementation."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from memobench.core.time_limit import TICK_SECONDS, CallClock, interrupted_when_overdue
from memobench.runner.job import Job, Reply, Request, Worker


class Backend(Protocol):
    """Runs workers. Each is identified by the number of its slot, and handles one request at a time."""

    def start(self, slot: int, job: Job[Any]) -> None:
        """Starts a worker. Its first reply is `WorkerSetup` or `Failed`."""

    def submit(self, slot: int, request: Request) -> None: ...

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        """Returns the replies that arrive within `seconds`. A dead worker gives `Failed(lost=True)`."""

    def stop(self, slot: int) -> None: ...

    def close(self) -> None:
        """Stops every worker."""


def next_reply(backend: Backend) -> Reply:
    """Waits for the reply of a backend's only worker."""
    while not (replies := backend.wait(TICK_SECONDS)):
        pass
    return replies[0][1]


class InProcessBackend:
    """One worker in the caller's own thread, for a `Policy` object."""

    def __init__(self) -> None:
        self._job: Job[Any] | None = None
        self._worker: Worker | None = None
        self._clock: CallClock | None = None
        self._policy_folder: Path | None = None
        self._requests: list[tuple[int, Request | None]] = []

    def start(self, slot: int, job: Job[Any]) -> None:
        self._job, self._worker = job, Worker(job)
        self._clock = CallClock(job.call_timeout) if job.call_timeout else None
        self._requests.append((slot, None))

    def submit(self, slot: int, request: Request) -> None:
        self._requests.append((slot, request))

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        if self._worker is None or not self._requests:
            time.sleep(seconds)
            return []
        slot, request = self._requests.pop()
        with self._own_folder(), interrupted_when_overdue(self._clock) if self._clock else nullcontext():
            return [(slot, self._worker.handle(request))]

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """Keeps a policy's `os.chdir` for the policy, and away from the caller's relative paths."""
        try:
            ours = Path.cwd()
        except FileNotFoundError:  # The working folder was deleted, so no relative path can be in use.
            ours = Path(os.sep)
        with suppress(OSError):
            os.chdir(self._policy_folder or ours)
        try:
            yield
        finally:
            with suppress(OSError):
                self._policy_folder = Path.cwd()
            with suppress(OSError):
                os.chdir(ours)

    def stop(self, slot: int) -> None:
        self.close()

    def close(self) -> None:
        job, self._job, self._worker = self._job, None, None
        if job is not None:
            with self._own_folder():
                job.stop_playing()
