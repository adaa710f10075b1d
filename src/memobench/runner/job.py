"""The work that a worker does for each episode, and the replies that it sends."""

import time
from typing import Any, ClassVar, Generic, Literal, TypeVar

import msgspec

from memobench.core.policy import Policy
from memobench.core.policy_call import traceback_text
from memobench.core.record import EpisodeRecord
from memobench.core.rollout import Stopwatch
from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, UsageError, notes_of
from memobench.results.plan import EpisodeId, WorkerSetup

Result = TypeVar("Result")
StoredEpisode = tuple[EpisodeRecord, bytes]
"""A record, and the content of the `.npz` file that goes beside it."""
LoggedEpisode = tuple[EpisodeRecord, bytes, bytes | None]
"""A record, its trace and its log, if it has one."""


class Finished(msgspec.Struct, Generic[Result], frozen=True, tag=True):
    """The result of a job for one episode."""

    key: EpisodeId
    result: Result
    policy_seconds: float
    simulator_seconds: float
    setup: WorkerSetup
    """Sent again, because Ray may move a worker to another machine unannounced."""


class Failed(msgspec.Struct, frozen=True, tag=True):
    """An error in a worker, classed as in `memobench.errors`."""

    fault: Literal["infrastructure", "usage", "benchmark"]
    message: str
    lost: bool = False
    """Whether the worker is gone."""
    field: str | None = None
    notes: tuple[str, ...] = ()
    """The traceback, if the fault is an exception in the policy's code."""
    final: bool = False
    """Whether trying again would only cost time, as after a policy took too long to load."""

    def as_error(self) -> MemobenchError:
        kind = InfrastructureError if self.fault == "infrastructure" else BenchmarkError
        error = UsageError(self.message, field=self.field) if self.fault == "usage" else kind(self.message)
        for note in self.notes:
            error.add_note(note)
        return error


class Play(msgspec.Struct, frozen=True, tag=True):
    """Asks a worker whose policy plays batches to go on until one of its episodes ends."""

    keys: tuple[EpisodeId, ...]
    """All its episodes in play, so that a worker that Ray has restarted begins them again."""
    workers: int
    """How many workers the run has."""


class Played(msgspec.Struct, Generic[Result], frozen=True, tag=True):
    """The episodes that have ended since the last `Play`, which may be none."""

    finished: list[Finished[Result]]
    failed: list[tuple[EpisodeId, Failed]]


Request = EpisodeId | Play
Reply = WorkerSetup | Finished[Any] | Played[Any] | Failed


class Job(msgspec.Struct, Generic[Result], dict=True):
    """A function of an episode, with the data that it needs. Each worker is sent a copy of the fields.

    A local worker runs the subclass's module as its program, so that module must call `worker_main`.
    """

    result_type: ClassVar[Any]

    @property
    def source(self) -> str:
        """The name of what answers this job, such as a server. A failed episode is tried at each source."""
        raise NotImplementedError

    @property
    def call_timeout(self) -> float | None:
        """Seconds for each call of a local policy, or None for no limit."""
        return None

    def start(self) -> WorkerSetup:
        """Loads what the episodes need."""
        raise NotImplementedError

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> Result:
        """Does one episode. Calls of a policy go through `stopwatch`."""
        raise NotImplementedError

    def play(self, request: Play, setup: WorkerSetup) -> Played[Result]:
        """Does many episodes at once. Only a job whose setup has a `batch_size` is asked to."""
        raise NotImplementedError

    def for_episode(self, policy: Policy | None) -> "Job[Result]":
        """Returns a copy for one episode of a `Play`, which is given `policy` or else loads its own."""
        raise NotImplementedError

    def stop_playing(self) -> None:
        """Breaks off the episodes that `play` has left under way."""

    def after_episode(self, setup: WorkerSetup) -> WorkerSetup:
        """Returns the setup with whatever the last episode has shown about it."""
        return setup

    def close(self) -> None:
        """Releases what `start` loaded."""

    def decode_reply(self, data: bytes) -> Reply:
        generic: Any = Finished, Played
        finished, played = (kind[self.result_type] for kind in generic)
        reply: Reply = msgspec.msgpack.decode(data, type=WorkerSetup | finished | played | Failed)
        return reply


class Worker:
    """Runs a job for one request after another, and turns its errors into replies."""

    def __init__(self, job: Job[Any]) -> None:
        self._job = job
        self._setup: WorkerSetup | None = None

    def handle(self, request: Request | None, stopwatch: Stopwatch | None = None) -> Reply:
        """Does an episode or a `Play` or, for None, only starts the job."""
        try:
            self._setup = self._setup or self._job.start()
            if request is None:
                return self._setup
            if isinstance(request, Play):
                return self._job.play(request, self._setup)
            start, stopwatch = time.perf_counter(), stopwatch or Stopwatch()
            result = self._job.run(request, stopwatch)
            rest = time.perf_counter() - start - stopwatch.seconds
            self._setup = self._job.after_episode(self._setup)
            return Finished(request, result, stopwatch.seconds, rest, self._setup)
        except Exception as error:
            doing = f"Episode {request}" if isinstance(request, EpisodeId) else "A batch of episodes"
            return as_failed(error, doing if request else "Starting a worker")


def as_failed(error: Exception, doing: str) -> Failed:
    """Returns the reply for an error. `doing` says what raised it, for an error that is not memobench's."""
    if isinstance(error, UsageError):
        return Failed("usage", str(error), field=error.field, notes=notes_of(error))
    if isinstance(error, InfrastructureError):
        return Failed("infrastructure", str(error), notes=notes_of(error))
    if isinstance(error, BenchmarkError):
        return Failed("benchmark", str(error))
    message = f"{doing} raised {type(error).__name__}: {error}"
    return Failed("benchmark", message, notes=(traceback_text(error),))
