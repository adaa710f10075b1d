"""Workers as processes on this machine.

Each is a fresh interpreter that runs its job's module. `multiprocessing` would run the user's script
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
from typing import Any

import msgspec

from memobench.errors import InfrastructureError, option, uses_flag_wording
from memobench.process_pool import ONE_THREAD
from memobench.results.plan import EpisodeId
from memobench.runner.job import Failed, Job, Reply

GRACE = 5.0
"""Seconds that an idle worker is given to close its policy."""
STDERR = 2
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
"""Or glibc gives each picture's memory back to the system, and takes page faults on the next."""


@dataclass
class _Process:
    process: subprocess.Popen[bytes]
    connection: Connection
    job: Job[Any]
    busy: bool = False

    def send(self, request: object) -> None:
        self.busy = True
        with suppress(OSError):  # `receive` reports a death.
            self.connection.send_bytes(msgspec.msgpack.encode(request))

    def receive(self) -> Reply:
        self.busy = False
        with suppress(EOFError, OSError):
            if self.connection.poll():
                return self.job.decode_reply(self.connection.recv_bytes())
        code = self.end(GRACE)
        how = (
            f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
        )
        hint = f" If memory ran out, give fewer {option('workers')}." if code == -signal.SIGKILL else ""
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
        self._workers: dict[int, _Process] = {}
        self._leaving: list[tuple[_Process, float]] = []

    def start(self, slot: int, job: Job[Any]) -> None:
        try:
            ours, theirs = Pipe()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", job.__module__, str(theirs.fileno()), str(os.getpid())],
                    pass_fds=[theirs.fileno()],
                    env=ONE_THREAD | KEEP_MEMORY | dict(os.environ),
                    stdin=subprocess.DEVNULL,
                    stdout=STDERR,  # What a policy prints is not a result.
                    start_new_session=True,  # Ctrl-C goes to the driver alone.
                )
        except OSError as error:
            raise InfrastructureError(
                f"Cannot start a worker: {error}. Give fewer {option('workers')}."
            ) from error
        self._workers[slot] = _Process(process, ours, job)
        self._workers[slot].send(([str(entry) for entry in sys.path], uses_flag_wording(), job))

    def submit(self, slot: int, key: EpisodeId) -> None:
        self._workers[slot].send(key)

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        self._reap(patient=False)
        busy = {slot: worker for slot, worker in self._workers.items() if worker.busy}
        ready = wait([worker.connection for worker in busy.values()], seconds)
        return [
            (slot, worker.receive())
            for slot, worker in busy.items()
            # A process that the policy forked keeps the connection open after the worker's death.
            if worker.connection in ready or worker.process.poll() is not None
        ]

    def stop(self, slot: int) -> None:
        worker = self._workers.pop(slot)
        if worker.connection.closed:
            return
        worker.connection.close()
        self._leaving.append((worker, time.monotonic() + (0 if worker.busy else GRACE)))

    def close(self) -> None:
        for slot in list(self._workers):
            self.stop(slot)
        self._reap(patient=True)

    def _reap(self, patient: bool) -> None:
        for worker, deadline in list(self._leaving):
            grace = max(0.0, deadline - time.monotonic())
            if patient or not grace or worker.process.poll() is not None:
                worker.end(grace)
                self._leaving.remove((worker, deadline))
