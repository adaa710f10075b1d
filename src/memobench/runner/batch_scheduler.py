"""Schedules an evaluation, and keeps many episodes in play on each worker if its policy can hold them.

An error among several episodes may be due to any of them, so it counts against none. They are played again
among ever fewer others, until an error meets one that is alone. From there the rules of `Scheduler` apply.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner.backend import Backend
from memobench.runner.job import Failed, Finished, Job, Play, Played, Reply
from memobench.runner.scene_queue import SceneQueue
from memobench.runner.scheduler import POLL_SECONDS, Retry, Scheduler, Slot

NARROWING = 4
"""After an error, the number of episodes in play is divided by this."""

_Event = WorkerSetup | Finished[Any] | Retry


def episodes_in_play(batch_size: int) -> int:
    """Returns how many episodes one model holds: a batch that is answered, and one that is simulated."""
    return 2 * batch_size if batch_size > 1 else 1


@dataclass
class _HeldModel:
    """A server, or a worker's own copy of a policy."""

    batch_size: int = 0
    narrowed: float = math.inf
    """A limit on its episodes in play, from an error until the next episode is scored."""
    has_scored: bool = False


@dataclass
class _InPlay:
    slot: Slot
    limit: int | None
    """For a suspect, the most episodes that its model may hold."""
    company: int = 1
    """The most episodes that its model has held since it began, itself included."""


class BatchScheduler(Scheduler):
    """Acts as a `Scheduler` until a worker reports that its policy plays batches.

    Args:
        twins: As for `SceneQueue`.
        clients: How many workers there may be in all if the jobs' sources are servers, and otherwise 0.
    """

    def __init__(
        self,
        keys: Sequence[EpisodeId],
        jobs: Sequence[Job[Any]],
        workers: int,
        backend: Backend,
        twins: Mapping[str, int],
        clients: int = 0,
    ) -> None:
        super().__init__(keys, jobs, workers, backend)
        self._twins, self._clients = twins, clients
        self._models: defaultdict[object, _HeldModel] = defaultdict(_HeldModel)
        self._queue = SceneQueue((), twins)
        self._in_play: dict[EpisodeId, _InPlay] = {}
        self._shared_faults: Counter[EpisodeId] = Counter()
        self._fatal: Failed | None = None
        self._batching = False

    @property
    def scenes(self) -> int:
        """Once it plays batches, how many episodes could be in play at once."""
        return self._queue.scenes

    def run(self) -> Iterator[_Event]:
        yield from super().run()
        events: list[_Event] = []
        while self._batching and (slots := [s for s in self._slots if not s.given_up][: self._workers]):
            if not self._fatal:
                self._give_work(slots)
            yield from events  # Only now, so that the model works while the results are written.
            if self._fatal:
                raise self._fatal.as_error()
            if not (self._queue or self._in_play):
                return
            replies = self._backend.wait(POLL_SECONDS)
            events = [event for number, reply in replies for event in self._read(self._slots[number], reply)]
        yield from events

    def _model(self, slot: Slot) -> _HeldModel:
        return self._models[slot.job.source if self._clients else slot.number]

    def _receive(self, slot: Slot, reply: Reply) -> _Event:
        event = super()._receive(slot, reply)
        if not isinstance(event, Retry):
            self._note_setup(slot, event.setup if isinstance(event, Finished) else event)
        return event

    def _note_setup(self, slot: Slot, setup: WorkerSetup) -> None:
        self._model(slot).batch_size = setup.batch_size
        if not setup.batch_size:
            return
        if not self._batching:
            self._batching, self._queue = True, SceneQueue(self._take_all(), self._twins)
        sources = Counter(other.job.source for other in self._slots)
        for _ in range(self._clients // len(sources) - sources[slot.job.source]):
            self._slots.append(Slot(len(self._slots), slot.job))
            self._workers += 1

    def _take_all(self) -> list[EpisodeId]:
        """Empties the queues of `Scheduler`, and returns what they held."""
        queues = [*self._batches, *(slot.batch for slot in self._slots)]
        keys = [key for queue in queues for key in queue]
        for queue in queues:
            queue.clear()
        self._batches.clear()
        return keys

    def _give_work(self, slots: Sequence[Slot]) -> None:
        self._queue.suspects |= dict.fromkeys(self._take_all(), 1)
        awake = [slot for slot in slots if time.monotonic() >= slot.paused_until]
        scenes = self._queue.scenes
        for slot in awake:
            if not slot.has_worker and self._queue and scenes > sum(other.has_worker for other in awake):
                slot.has_worker = slot.busy = True
                self._backend.start(slot.number, slot.job)
        loads = Counter(episode.slot for episode in self._in_play.values())
        starting = [slot for slot in awake if slot.busy and not loads[slot]]
        alive = [slot for slot in awake if slot.has_worker]
        open_slots = [slot for slot in alive if slot not in starting]
        while open_slots:
            slot = min(open_slots, key=loads.__getitem__)
            model = self._model(slot)
            # A worker that is still starting has its share kept for it.
            sharing = sum(self._model(other) is model for other in alive)
            share = min(episodes_in_play(model.batch_size) / sharing, scenes / len(alive))
            if loads[slot] < share and self._put_in_play(slot):
                loads[slot] += 1
            else:
                open_slots.remove(slot)
        for slot in slots:
            if loads[slot] and not slot.busy:
                slot.busy = True
                keys = tuple(key for key, episode in self._in_play.items() if episode.slot is slot)
                self._backend.submit(slot.number, Play(keys, len(slots)))

    def _put_in_play(self, slot: Slot) -> bool:
        model = self._model(slot)
        others = [episode for episode in self._in_play.values() if self._model(episode.slot) is model]
        limits = (episode.limit for episode in others if episode.limit)
        if len(others) >= min(episodes_in_play(model.batch_size), model.narrowed, *limits):
            return False
        if (taken := self._queue.take(len(others))) is None:
            return False
        self._in_play[taken[0]] = new = _InPlay(slot, taken[1])
        for episode in (*others, new):
            episode.company = max(episode.company, len(others) + 1)
        return True

    def _read(self, slot: Slot, reply: Reply) -> Iterator[_Event]:
        keys = [key for key, episode in self._in_play.items() if episode.slot is slot]
        slot.busy = False
        if isinstance(reply, Played):
            for finished in reply.finished:
                self._end(finished.key)
                self._model(slot).narrowed, self._model(slot).has_scored = math.inf, True
                yield self._receive(slot, finished)
            for key, failure in reply.failed:
                yield from self._fail(key, failure)
        elif isinstance(reply, Failed) and reply.fault != "infrastructure":
            self._fatal = reply
        elif isinstance(reply, Failed) and keys:
            for key in keys:
                yield from self._fail(key, replace(reply, lost=False))
            if slot.has_worker:
                self._stop_worker(slot)
        else:
            yield self._receive(slot, reply)

    def _end(self, key: EpisodeId) -> _InPlay:
        self._queue.ended(key)
        return self._in_play.pop(key)

    def _fail(self, key: EpisodeId, failure: Failed) -> Iterator[_Event]:
        episode = self._end(key)
        slot, model = episode.slot, self._model(episode.slot)
        if failure.fault != "infrastructure":
            self._fatal = self._fatal or failure
        elif episode.company == 1:
            self._queue.failed_alone(key)
            # Until each suspect has been tried alone, their errors do not show that the model is down.
            excused = model.has_scored and episode.limit is not None and key not in self._faults
            if excused:
                self._requeue(slot, key)
                yield Retry(key, failure.message, failure.notes)
            else:
                slot.episode = key
                yield self._receive(slot, failure)
        else:
            fewer = max(1, episode.company // NARROWING)
            model.narrowed = min(model.narrowed, fewer)
            self._shared_faults[key] += 1
            if self._shared_faults[key] == 1:
                self._queue.put_back(key)
            else:
                self._queue.suspects[key] = fewer
            yield Retry(key, failure.message, failure.notes)
