"""Assigns episodes to workers, retries them after infrastructure errors, and decides when to give up."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner.backend import Backend
from memobench.runner.job import Failed, Finished, Job, Reply

ATTEMPTS = 3
"""An episode is left missing after this many infrastructure errors, once every server has tried it."""
PAUSES = (1.0, 2.0, 4.0)
"""Seconds that a slot pauses after each consecutive error. One more error, and it is given up."""
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Retry:
    """An infrastructure error, after which the scheduler may try again."""

    key: EpisodeId | None
    """None if the worker was still starting."""
    message: str
    notes: tuple[str, ...] = ()
    """The traceback, if the policy raised an exception."""


@dataclass(eq=False)
class Slot:
    """A place for one worker, tied to one server. It keeps its state when its worker is replaced."""

    number: int
    job: Job[Any]
    has_worker: bool = False
    busy: bool = False
    episode: EpisodeId | None = None
    batch: deque[EpisodeId] = field(default_factory=deque)
    """Consecutive episodes, so that twins reuse the scene that the worker has already compiled."""
    faults: int = 0
    """The number of consecutive errors."""
    last_fault: str = ""
    paused_until: float = 0.0
    ended: bool = False
    """Whether the last error was one that is not worth another attempt."""

    @property
    def given_up(self) -> bool:
        return self.ended or self.faults > len(PAUSES)


class Scheduler:
    """Runs the episodes `keys`. Each job has a slot, and those after the first `workers` are spares."""

    def __init__(
        self, keys: Sequence[EpisodeId], jobs: Sequence[Job[Any]], workers: int, backend: Backend
    ) -> None:
        self._backend = backend
        self._workers = workers
        self._slots = [Slot(number, job) for number, job in enumerate(jobs)]
        self._batches = deque(deque(batch) for _, batch in groupby(keys, lambda key: key.task))
        self._faults: defaultdict[EpisodeId, list[Slot]] = defaultdict(list)
        self._abandoned: dict[EpisodeId, str] = {}
        self._started = False

    def run(self) -> Iterator[WorkerSetup | Finished[Any] | Retry]:
        """Yields events until each episode is scored or given up. A worker starts even with no episodes."""
        while slots := [slot for slot in self._slots if not slot.given_up][: self._workers]:
            if not (self._waiting() or not self._started or any(slot.episode for slot in slots)):
                return
            for slot in slots:
                self._dispatch(slot)
            replies = self._backend.wait(POLL_SECONDS)
            # Handle finished episodes first, so that an error in the same batch of replies loses none.
            for number, reply in sorted(replies, key=lambda item: isinstance(item[1], Failed)):
                yield self._receive(self._slots[number], reply)

    def notes(self) -> list[str]:
        """Returns messages on why episodes are missing, and on which servers were given up."""
        lost = {slot.job.source: slot for slot in self._slots if slot.given_up}
        notes = []
        for spec, last in lost.items():
            whole = all(slot.given_up for slot in self._slots if slot.job.source == spec)
            what = spec if whole else f"a worker of {spec}"
            when = "." if last.ended else f" after {last.faults} faults in a row. The last:"
            notes.append(f"Gave up on {what}{when} {last.last_fault}")
        by_fault = defaultdict(list)
        for key, fault in self._abandoned.items():
            by_fault[fault].append(key)
        for fault, keys in by_fault.items():
            others = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            attempts = len(self._faults[keys[0]])
            notes.append(f"Gave up on episode {keys[0]}{others} after {attempts} attempts. The last: {fault}")
        return notes

    def _waiting(self) -> int:
        return sum(map(len, self._batches)) + sum(len(slot.batch) for slot in self._slots)

    def _dispatch(self, slot: Slot) -> None:
        if slot.busy or time.monotonic() < slot.paused_until:
            return
        if not slot.has_worker:
            starting = sum(other.busy and other.episode is None for other in self._slots)
            if starting < max(self._waiting(), not self._started):
                slot.has_worker = slot.busy = True
                self._backend.start(slot.number, slot.job)
        elif (key := self._next(slot)) is not None:
            slot.episode, slot.busy = key, True
            self._backend.submit(slot.number, key)
        else:  # On a cluster, a worker that lost its machine may be waiting for this one's core.
            self._stop_worker(slot)

    def _next(self, slot: Slot) -> EpisodeId | None:
        if not slot.batch and self._batches:
            slot.batch = self._batches.popleft()
        if not slot.batch:
            longest = max((other.batch for other in self._slots), key=len)
            for _ in range((len(longest) + 1) // 2):
                slot.batch.appendleft(longest.pop())
        return slot.batch.popleft() if slot.batch else None

    def _stop_worker(self, slot: Slot) -> None:
        slot.has_worker = False
        self._backend.stop(slot.number)

    def _receive(self, slot: Slot, reply: Reply) -> WorkerSetup | Finished[Any] | Retry:
        key, slot.episode, slot.busy = slot.episode, None, False
        if isinstance(reply, WorkerSetup):
            self._started = True
            return reply
        if isinstance(reply, Finished):
            slot.faults = 0
            return reply
        assert isinstance(reply, Failed)
        if reply.fault != "infrastructure":
            raise reply.as_error()
        slot.faults += 1
        slot.ended = reply.final
        slot.last_fault = reply.message
        if key is not None:
            self._requeue(slot, key)
        if reply.lost or key is None or slot.given_up:
            self._stop_worker(slot)
        if slot.given_up:
            self._requeue_abandoned()
        else:
            slot.paused_until = time.monotonic() + PAUSES[slot.faults - 1]
        return Retry(key, reply.message, reply.notes)

    def _requeue(self, slot: Slot, key: EpisodeId) -> None:
        """Puts a failed episode back in the queue, or abandons it.

        The slot goes on with episodes of other scenes, so that a few episodes that always fail are not
        mistaken for a dead server.
        """
        batch, slot.batch = slot.batch, deque()
        batch.rotate(len(batch) // 2)
        self._faults[key].append(slot)
        if self._should_retry(key):
            batch.append(key)
        else:
            self._abandoned[key] = slot.last_fault
        if batch:
            self._batches.append(batch)

    def _should_retry(self, key: EpisodeId) -> bool:
        """Returns whether to try an episode again. Errors on a slot that was later given up do not count."""
        tried = [slot.job.source for slot in self._faults[key] if not slot.given_up]
        untried = (slot.job.source not in tried for slot in self._slots if not slot.given_up)
        return len(tried) < ATTEMPTS or any(untried)

    def _requeue_abandoned(self) -> None:
        for key in [key for key in self._abandoned if self._should_retry(key)]:
            del self._abandoned[key]
            self._batches.append(deque([key]))
