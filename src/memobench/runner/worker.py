"""The program of a local worker process: `python -m memobench.runner.worker CHANNEL DRIVER_PID`."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from memobench.results.plan import EpisodeId
from memobench.runner.job import Assignment, Player, player_for

PR_SET_PDEATHSIG = 1


def main(channel: int, driver: int) -> None:
    _die_with(driver)
    os.set_inheritable(channel, False)
    connection = Connection(channel)
    with suppress(EOFError, ConnectionError):
        path, assignment = msgspec.msgpack.decode(connection.recv_bytes(), type=tuple[list[str], Assignment])
        sys.path[:] = path
        player = player_for(assignment)
        try:
            key = _answer(connection, player, _answer(connection, player, None))
            gc.collect()
            gc.freeze()  # All is imported after one episode, and the collector need not walk it again.
            while True:
                key = _answer(connection, player, key)
        finally:
            player.close()


def _answer(connection: Connection, player: Player, key: EpisodeId | None) -> EpisodeId:
    """Returns the next request."""
    connection.send_bytes(msgspec.msgpack.encode(player.handle(key)))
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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
