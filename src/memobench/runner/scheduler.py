"""Which worker plays which episode, what is tried again, and when to give up."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from memobench.core.spec import public_spec
from memobench.errors import BenchmarkError, UsageError
from memobench.results.plan import EpisodeId
from memobench.runner.backend import Backend
from memobench.runner.job import Assignment, Failed, Ready, Reply, Scored

ATTEMPTS = 3
"""After this many faults of the infrastructure an episode is left missing, once each server has had it."""
PAUSES = (1.0, 2.0, 4.0)
"""Seconds that a seat rests after each fault in a row. After one more fault it is given up."""
TICK = 0.2


@dataclass(frozen=True)
class Retry:
    """A fault of the infrastructure."""

    key: EpisodeId | None
    """None if the worker was still starting."""
    message: str


@dataclass(eq=False)
class _Slot:
    """A place for one worker, tied to one server. It outlasts the workers that fill it."""

    number: int
    assignment: Assignment
    filled: bool = False
    busy: bool = False
    playing: EpisodeId | None = None
    batch: deque[EpisodeId] = field(default_factory=deque)
    """Consecutive episodes, so that twins meet the scene which the worker has already compiled."""
    faults: int = 0
    """In a row."""
    last_fault: str = ""
    rests_until: float = 0.0

    @property
    def given_up(self) -> bool:
        return self.faults > len(PAUSES)


class Scheduler:
    def __init__(
        self, keys: Sequence[EpisodeId], assignments: Sequence[Assignment], workers: int, backend: Backend
    ) -> None:
        """There is a seat for each assignment. Those past the first `workers` are spares."""
        self._backend = backend
        self._workers = workers
        self._seats = [_Slot(number, assignment) for number, assignment in enumerate(assignments)]
        self._batches = deque(deque(batch) for _, batch in groupby(keys, lambda key: key.task))
        self._faults: defaultdict[EpisodeId, list[_Slot]] = defaultdict(list)
        self._left: dict[EpisodeId, str] = {}
        self._started = False

    def run(self) -> Iterator[Ready | Scored | Retry]:
        """Go on until each episode is scored or left missing. One worker starts even if there are none."""
        while seats := [seat for seat in self._seats if not seat.given_up][: self._workers]:
            if not (self._waiting() or not self._started or any(seat.playing for seat in seats)):
                return
            for seat in seats:
                self._employ(seat)
            replies = self._backend.wait(TICK)
            # Finished episodes first, so that an error beside them loses none.
            for number, reply in sorted(replies, key=lambda item: isinstance(item[1], Failed)):
                yield self._take(self._seats[number], reply)

    def notes(self) -> list[str]:
        """Why episodes are missing, and which servers were given up."""
        lost = {seat.assignment.spec: seat.last_fault for seat in self._seats if seat.given_up}
        notes = []
        for spec, fault in lost.items():
            whole = all(seat.given_up for seat in self._seats if seat.assignment.spec == spec)
            what = public_spec(spec) if whole else f"a worker of {public_spec(spec)}"
            notes.append(f"Gave up on {what} after {len(PAUSES) + 1} faults in a row. The last: {fault}")
        by_fault = defaultdict(list)
        for key, fault in self._left.items():
            by_fault[fault].append(key)
        for fault, keys in by_fault.items():
            others = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            attempts = len(self._faults[keys[0]])
            notes.append(f"Gave up on episode {keys[0]}{others} after {attempts} attempts. The last: {fault}")
        return notes

    def _waiting(self) -> int:
        return sum(map(len, self._batches)) + sum(len(seat.batch) for seat in self._seats)

    def _employ(self, seat: _Slot) -> None:
        if seat.busy or time.monotonic() < seat.rests_until:
            return
        if not seat.filled:
            starting = sum(other.busy and other.playing is None for other in self._seats)
            if starting < max(self._waiting(), not self._started):
                seat.filled = seat.busy = True
                self._backend.start(seat.number, seat.assignment)
        elif (key := self._next(seat)) is not None:
            seat.playing, seat.busy = key, True
            self._backend.submit(seat.number, key)
        else:  # On a cluster, a worker that lost its machine may be waiting for this one's core.
            self._vacate(seat)

    def _next(self, seat: _Slot) -> EpisodeId | None:
        if not seat.batch and self._batches:
            seat.batch = self._batches.popleft()
        if not seat.batch:
            longest = max((other.batch for other in self._seats), key=len)
            for _ in range((len(longest) + 1) // 2):
                seat.batch.appendleft(longest.pop())
        return seat.batch.popleft() if seat.batch else None

    def _vacate(self, seat: _Slot) -> None:
        seat.filled = False
        self._backend.stop(seat.number)

    def _take(self, seat: _Slot, reply: Reply) -> Ready | Scored | Retry:
        key, seat.playing, seat.busy = seat.playing, None, False
        if isinstance(reply, Ready):
            self._started = True
            return reply
        if isinstance(reply, Scored):
            seat.faults = 0
            return reply
        if reply.fault != "infrastructure":
            raise (UsageError if reply.fault == "usage" else BenchmarkError)(reply.message)
        seat.faults += 1
        seat.last_fault = reply.message
        if key is not None:
            self._put_back(seat, key)
        if reply.lost or key is None or seat.given_up:
            self._vacate(seat)
        if seat.given_up:
            self._forgive()
        else:
            seat.rests_until = time.monotonic() + PAUSES[seat.faults - 1]
        return Retry(key, reply.message)

    def _put_back(self, seat: _Slot, key: EpisodeId) -> None:
        """Unlike episodes come next, so that a few which always fail are not taken for a dead server."""
        batch, seat.batch = seat.batch, deque()
        batch.rotate(len(batch) // 2)
        self._faults[key].append(seat)
        if self._deserves_retry(key):
            batch.append(key)
        else:
            self._left[key] = seat.last_fault
        if batch:
            self._batches.append(batch)

    def _deserves_retry(self, key: EpisodeId) -> bool:
        """A fault on a seat that was later given up says nothing about the episode."""
        tried = [seat.assignment.spec for seat in self._faults[key] if not seat.given_up]
        untried = (seat.assignment.spec not in tried for seat in self._seats if not seat.given_up)
        return len(tried) < ATTEMPTS or any(untried)

    def _forgive(self) -> None:
        for key in [key for key in self._left if self._deserves_retry(key)]:
            del self._left[key]
            self._batches.append(deque([key]))
