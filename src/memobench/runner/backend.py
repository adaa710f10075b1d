"""The interface through which the scheduler runs workers, and its in-process implementation."""

import time
from typing import Any, Protocol

from memobench.results.plan import EpisodeId
from memobench.runner.job import Job, Reply, Worker


class Backend(Protocol):
    """Runs workers. Each is identified by the number of its slot, and handles one request at a time."""

    def start(self, slot: int, job: Job[Any]) -> None:
        """Starts a worker. Its first reply is `WorkerSetup` or `Failed`."""

    def submit(self, slot: int, key: EpisodeId) -> None: ...

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        """Returns the replies that arrive within `seconds`. A dead worker gives `Failed(lost=True)`."""

    def stop(self, slot: int) -> None: ...

    def close(self) -> None:
        """Stops every worker."""


class InProcessBackend:
    """One worker in the caller's own thread, for a `Policy` object."""

    def __init__(self) -> None:
        self._worker: Worker | None = None
        self._requests: list[tuple[int, EpisodeId | None]] = []

    def start(self, slot: int, job: Job[Any]) -> None:
        self._worker = Worker(job)
        self._requests.append((slot, None))

    def submit(self, slot: int, key: EpisodeId) -> None:
        self._requests.append((slot, key))

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        if self._worker is None or not self._requests:
            time.sleep(seconds)
            return []
        slot, key = self._requests.pop()
        return [(slot, self._worker.handle(key))]

    def stop(self, slot: int) -> None:
        self.close()

    def close(self) -> None:
        self._worker = None
