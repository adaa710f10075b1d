"""openpi's real server class on loopback, around a model that takes no time: it replays given actions."""

import itertools
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from measuring import REPLAN

HOST = "127.0.0.1"
HORIZON = 10
"""The length of pi0.5's chunks on LIBERO."""


@contextmanager
def replaying(stretches: Iterable[np.ndarray]) -> Iterator[int]:
    """Gives the port. A stretch, (steps, 7), starts a new chunk; after the last, the first comes again."""
    chunks = [
        actions.take(range(start, start + HORIZON), axis=0, mode="clip")
        for actions in stretches
        for start in range(0, len(actions), REPLAN)
    ]
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
    with tempfile.NamedTemporaryFile(suffix=".npy") as script, tempfile.TemporaryFile("w+") as log:
        np.save(script.name, chunks)
        with subprocess.Popen([sys.executable, __file__, script.name, str(port)], stderr=log) as server:
            try:
                while not _listening(port):
                    if server.poll() is not None:
                        log.seek(0)
                        raise RuntimeError(f"openpi's server did not start:\n{log.read()}")
                    time.sleep(0.1)
                yield port
            finally:
                server.kill()


def _listening(port: int) -> bool:
    with socket.socket() as caller:
        return caller.connect_ex((HOST, port)) == 0


class _Replay:
    def __init__(self, script: Path) -> None:
        self._chunks = itertools.cycle(np.load(script))

    def infer(self, observation: dict) -> dict:
        return {"actions": next(self._chunks)}


if __name__ == "__main__":
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    WebsocketPolicyServer(_Replay(Path(sys.argv[1])), HOST, int(sys.argv[2])).serve_forever()
