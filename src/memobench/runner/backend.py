"""What the scheduler needs of a place to run workers, and the simplest such place."""

import time
from typing import Protocol

from memobench.core.policy import Policy
from memobench.results.plan import EpisodeId
from memobench.runner.job import Assignment, Player, Reply, player_for


class Backend(Protocol):
    """Runs workers, each known by the number of its seat, and each on one request at a time."""

    def start(self, seat: int, assignment: Assignment) -> None:
        """Start a worker. Its first reply is `Ready` or `Failed`."""

    def submit(self, seat: int, key: EpisodeId) -> None: ...

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        """The replies that come within `seconds`. A worker's death comes as a `Failed` with `lost` set."""

    def stop(self, seat: int) -> None: ...

    def close(self) -> None:
        """Stop every worker."""


class InProcessBackend:
    """One worker in the caller's own thread, for a `Policy` object."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._player: Player | None = None
        self._requests: list[tuple[int, EpisodeId | None]] = []

    def start(self, seat: int, assignment: Assignment) -> None:
        self._player = player_for(assignment, self._policy)
        self._requests.append((seat, None))

    def submit(self, seat: int, key: EpisodeId) -> None:
        self._requests.append((seat, key))

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        if self._player is None or not self._requests:
            time.sleep(seconds)
            return []
        seat, key = self._requests.pop()
        return [(seat, self._player.handle(key))]

    def stop(self, seat: int) -> None:
        self.close()

    def close(self) -> None:
        self._player = None
