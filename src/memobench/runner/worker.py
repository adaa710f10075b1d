"""The main loop of a local worker process: `python -m JOB_MODULE CHANNEL DRIVER_PID`."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from memobench.errors import flag_wording
from memobench.results.plan import EpisodeId
from memobench.runner.job import Job, Worker

PR_SET_PDEATHSIG = 1


def main(job_type: type[Job[Any]]) -> None:
    """Reads a job and then requests from the driver, and answers each until the driver closes the pipe."""
    channel, driver = map(int, sys.argv[1:])
    _die_with(driver)
    os.set_inheritable(channel, False)
    connection = Connection(channel)
    with suppress(EOFError, ConnectionError):
        sys.path[:], flags, fields = msgspec.msgpack.decode(connection.recv_bytes())
        with flag_wording(flags), closing(msgspec.convert(fields, job_type)) as job:
            worker = Worker(job)
            key = _answer(connection, worker, _answer(connection, worker, None))
            gc.collect()
            gc.freeze()  # All is imported after one episode, and the collector need not walk it again.
            while True:
                key = _answer(connection, worker, key)


def _answer(connection: Connection, worker: Worker, key: EpisodeId | None) -> EpisodeId:
    """Sends the reply to one request, and returns the next request."""
    connection.send_bytes(msgspec.msgpack.encode(worker.handle(key)))
    return msgspec.msgpack.decode(connection.recv_bytes(), type=EpisodeId)


def _die_with(driver: int) -> None:
    """Even if the driver is killed outright while this process waits for a server."""
    if sys.platform == "linux":  # This works also while native code keeps the thread below from running.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
