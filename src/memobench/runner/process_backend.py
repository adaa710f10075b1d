"""Runs workers as processes on this machine. It holds both ends of the pipe to each worker.

Each worker is a fresh interpreter, started as `python -m JOB_MODULE PIPE CLOCK PARENT_PID`, where PIPE and
CLOCK are file descriptors. `multiprocessing` would run the user's script again in every worker, and could not
give the workers their own environment variables.
"""

import ctypes
import faulthandler
import gc
import io
import mmap
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import IO, Any

import msgspec

from memobench.core.time_limit import CLOCK_BYTES, CallClock, timed_by
from memobench.errors import InfrastructureError, flag_wording, option, uses_flag_wording
from memobench.process_pool import ONE_THREAD
from memobench.runner.job import Failed, Job, Reply, Request, Worker

GRACE_SECONDS = 5.0
"""Seconds that an idle worker is given to close its policy."""
STACK_SECONDS = 0.3
"""Seconds that a hung worker is given to print its stack."""
STDERR = 2
PR_SET_PDEATHSIG = 1
MALLOC_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
"""Without these, glibc returns each image's memory to the system, and the next image causes page faults."""


@dataclass
class _WorkerProcess:
    process: subprocess.Popen[bytes]
    connection: Connection
    job: Job[Any]
    clock: CallClock
    busy: bool = False
    started: bool = False
    """Whether it has replied once, which it does when its policy is loaded."""

    def send(self, request: object) -> None:
        self.busy = True
        with suppress(OSError):  # If the worker has died, `receive` reports it.
            self.connection.send_bytes(msgspec.msgpack.encode(request))

    def receive(self) -> Reply:
        self.busy = False
        with suppress(EOFError, OSError):
            if self.connection.poll():
                self.started = True
                return self.job.decode_reply(self.connection.recv_bytes())
        code = self.end(GRACE_SECONDS)
        how = f"exited with {code}"
        if code < 0:
            how = f"was ended by signal {-code} ({signal.strsignal(-code)})"
        hint = f" If memory ran out, give fewer {option('workers')}." if code == -signal.SIGKILL else ""
        return Failed("infrastructure", f"The worker {how}.{hint}", lost=True)

    def end_if_overdue(self) -> Failed | None:
        """Kills the worker if its policy has run out of time, after it has printed where it is."""
        if not (message := self.clock.overdue()):
            return None
        self.busy = False
        self.process.send_signal(signal.SIGUSR2)
        self.end(STACK_SECONDS)
        return Failed("infrastructure", message, lost=True, final=not self.started)

    def end(self, grace: float) -> int:
        """Kills the worker and its children, after `grace` seconds if it is idle. Returns its exit code."""
        self.connection.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0 if self.busy else grace)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class ProcessBackend:
    """A `Backend` of local processes."""

    def __init__(self) -> None:
        self._workers: dict[int, _WorkerProcess] = {}
        self._stopping: list[tuple[_WorkerProcess, float]] = []

    def start(self, slot: int, job: Job[Any]) -> None:
        try:
            ours, theirs = Pipe()
            with theirs, _shared_file(CLOCK_BYTES) as file:
                memory, descriptors = mmap.mmap(file.fileno(), CLOCK_BYTES), [theirs.fileno(), file.fileno()]
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", job.__module__, *map(str, descriptors), str(os.getpid())],
                    pass_fds=descriptors,
                    env=worker_variables(),
                    stdin=subprocess.DEVNULL,
                    stdout=STDERR,  # Keep what a policy prints out of the results.
                    start_new_session=True,  # Ctrl-C goes to the parent process alone.
                )
        except OSError as error:
            raise InfrastructureError(
                f"Cannot start a worker: {error}. Give fewer {option('workers')}."
            ) from error
        self._workers[slot] = _WorkerProcess(process, ours, job, CallClock(0, memory))
        self._workers[slot].send((search_path(), uses_flag_wording(), job))

    def submit(self, slot: int, request: Request) -> None:
        self._workers[slot].send(request)

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        self._reap(block=False)
        busy = {slot: worker for slot, worker in self._workers.items() if worker.busy}
        ready = wait([worker.connection for worker in busy.values()], seconds)
        replies: list[tuple[int, Reply]] = []
        for slot, worker in busy.items():
            # A process that the policy forked keeps the connection open after the worker's death.
            if worker.connection in ready or worker.process.poll() is not None:
                replies.append((slot, worker.receive()))
            elif failure := worker.end_if_overdue():
                replies.append((slot, failure))
        return replies

    def stop(self, slot: int) -> None:
        worker = self._workers.pop(slot)
        if worker.connection.closed:
            return
        worker.connection.close()
        self._stopping.append((worker, time.monotonic() + (0 if worker.busy else GRACE_SECONDS)))

    def close(self) -> None:
        for slot in list(self._workers):
            self.stop(slot)
        self._reap(block=True)

    def _reap(self, block: bool) -> None:
        for worker, deadline in list(self._stopping):
            grace = max(0.0, deadline - time.monotonic())
            if block or not grace or worker.process.poll() is not None:
                worker.end(grace)
                self._stopping.remove((worker, deadline))


def worker_variables() -> dict[str, str]:
    """Returns the environment of a worker's process."""
    return ONE_THREAD | MALLOC_SETTINGS | dict(os.environ)


def search_path() -> list[str]:
    """Returns `sys.path` for a worker. An empty entry is the working folder, which a policy may change."""
    return [str(entry) or os.path.realpath(os.curdir) for entry in sys.path]


def _shared_file(size: int) -> IO[bytes]:
    """Returns a nameless file of zeros, for two processes to map. On Linux it needs no writable folder."""
    if hasattr(os, "memfd_create"):  # conda's Python lacks it, even on Linux.
        file: IO[bytes] = os.fdopen(os.memfd_create("memobench"), "r+b")
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
    file.truncate(size)
    return file


def worker_main(job_type: type[Job[Any]]) -> None:
    """The main loop of a worker process. It reads a job, and answers requests until the pipe is closed."""
    descriptor, clock_descriptor, parent = map(int, sys.argv[1:])
    del sys.argv[1:]  # A policy may parse them.
    memory = mmap.mmap(clock_descriptor, CLOCK_BYTES)
    os.close(clock_descriptor)
    faulthandler.enable(STDERR, all_threads=False)  # A crash in a model's native code prints its stack.
    faulthandler.register(signal.SIGUSR2, STDERR)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A worker may be killed, and its prints must not be lost.
        sys.stdout.reconfigure(line_buffering=True)
    exit_with_parent(parent)
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        sys.path[:], flags, fields = msgspec.msgpack.decode(connection.recv_bytes())
        job = msgspec.convert(fields, job_type)
        clock = CallClock(job.call_timeout, memory) if job.call_timeout else None
        with flag_wording(flags), closing(job), timed_by(clock):
            worker = Worker(job)
            request = _answer(connection, worker, _answer(connection, worker, None))
            gc.collect()
            gc.freeze()  # Everything is imported by now, so the garbage collector need not scan it again.
            while True:
                request = _answer(connection, worker, request)


def _answer(connection: Connection, worker: Worker, request: Request | None) -> Request:
    """Sends the reply to one request, and returns the next request."""
    connection.send_bytes(msgspec.msgpack.encode(worker.handle(request)))
    following: Request = msgspec.msgpack.decode(connection.recv_bytes(), type=Request)
    return following


def exit_with_parent(parent: int) -> None:
    """Makes this process exit when its parent does, even if that is killed while this one is blocked."""
    if sys.platform == "linux":  # This works also while native code keeps the thread below from running.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
