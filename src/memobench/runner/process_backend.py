"""Workers as processes on this machine.

Each is a fresh interpreter that runs `memobench.runner.worker`. `multiprocessing` would run the user's script
again in every worker, and could not give them an environment of their own.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path

import msgspec

from memobench.errors import InfrastructureError
from memobench.results.plan import EpisodeId
from memobench.runner.job import ONE_THREAD, Assignment, Failed, Reply

WORKER = (sys.executable, "-P", "-m", "memobench.runner.worker")
GRACE = 5.0
"""Seconds that an idle worker is given to close its policy."""
STDERR = 2
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
"""Or glibc gives each picture's memory back to the system, and takes page faults on the next."""


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # The quota reads `max` where there is none.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


@dataclass
class _Worker:
    process: subprocess.Popen[bytes]
    connection: Connection
    busy: bool = False

    def send(self, request: object) -> None:
        self.busy = True
        with suppress(OSError):  # `receive` reports a death.
            self.connection.send_bytes(msgspec.msgpack.encode(request))

    def receive(self) -> Reply:
        self.busy = False
        with suppress(EOFError, OSError):
            if self.connection.poll():
                reply: Reply = msgspec.msgpack.decode(self.connection.recv_bytes(), type=Reply)
                return reply
        code = self.end(GRACE)
        how = (
            f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        )
        hint = " If memory ran out, give fewer --workers." if code == -signal.SIGKILL else ""
        return Failed("infrastructure", f"The worker {how}.{hint}", lost=True)

    def end(self, grace: float) -> int:
        """End the process, and whatever its policy started."""
        self.connection.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0 if self.busy else grace)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


class ProcessBackend:
    def __init__(self) -> None:
        self._workers: dict[int, _Worker] = {}
        self._leaving: list[tuple[_Worker, float]] = []

    def start(self, seat: int, assignment: Assignment) -> None:
        try:
            ours, theirs = Pipe()
            with theirs:
                process = subprocess.Popen(
                    [*WORKER, str(theirs.fileno()), str(os.getpid())],
                    pass_fds=[theirs.fileno()],
                    env=ONE_THREAD | KEEP_MEMORY | dict(os.environ),
                    stdin=subprocess.DEVNULL,
                    stdout=STDERR,  # What a policy prints is not a result.
                    start_new_session=True,  # Ctrl-C goes to the driver alone.
                )
        except OSError as error:
            raise InfrastructureError(f"Cannot start a worker: {error}. Give fewer --workers.") from error
        self._workers[seat] = _Worker(process, ours)
        self._workers[seat].send(([str(entry) for entry in sys.path], assignment))

    def submit(self, seat: int, key: EpisodeId) -> None:
        self._workers[seat].send(key)

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        self._reap(patient=False)
        busy = {seat: worker for seat, worker in self._workers.items() if worker.busy}
        ready = wait([worker.connection for worker in busy.values()], seconds)
        return [
            (seat, worker.receive())
            for seat, worker in busy.items()
            # A process that the policy forked keeps the connection open after the worker's death.
            if worker.connection in ready or worker.process.poll() is not None
        ]

    def stop(self, seat: int) -> None:
        worker = self._workers.pop(seat)
        if worker.connection.closed:
            return
        worker.connection.close()
        self._leaving.append((worker, time.monotonic() + (0 if worker.busy else GRACE)))

    def close(self) -> None:
        for seat in list(self._workers):
            self.stop(seat)
        self._reap(patient=True)

    def _reap(self, patient: bool) -> None:
        for worker, deadline in list(self._leaving):
            grace = max(0.0, deadline - time.monotonic())
            if patient or not grace or worker.process.poll() is not None:
                worker.end(grace)
                self._leaving.remove((worker, deadline))
