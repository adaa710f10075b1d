"""openpi's real server class on loopback, around a model that takes no time: it replays given actions."""

import socket
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from measuring import REPLAN

HOST = "127.0.0.1"
HORIZON = 10
"""The length of pi0.5's chunks on LIBERO."""
ANY = 0
"""The key of chunks that answer any request."""

Script = Sequence[tuple[int, np.ndarray]]
"""The chunks for each request key. They are returned in order, and then again from the first."""


def request_key(state: np.ndarray, prompt: str, image: np.ndarray | None = None) -> int:
    """Returns a key that identifies a request among parallel episodes. Add the image if the arm is home."""
    start = zlib.crc32(prompt.encode() + (b"" if image is None else image[::4].tobytes()))
    return zlib.crc32(state[:4].tobytes(), start) << 32 | zlib.crc32(state[4:].tobytes())


def chunks(actions: np.ndarray) -> list[np.ndarray]:
    """Splits actions of shape (steps, 7) into the server's replies."""
    starts = range(0, len(actions), REPLAN)
    return [actions.take(range(start, start + HORIZON), axis=0, mode="clip") for start in starts]


def in_turn(act_segments: Iterable[np.ndarray]) -> Script:
    """Returns a script that gives the actions in order, whatever is asked. It suits a single client."""
    return [(ANY, chunk) for actions in act_segments for chunk in chunks(actions)]


@contextmanager
def replaying(script: Script) -> Iterator[int]:
    """Runs the server, and yields its port."""
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file, tempfile.TemporaryFile("w+") as log:
        cues, replies = zip(*script, strict=True)
        np.savez(file.name, cues=np.array(cues, np.uint64), replies=replies)
        with subprocess.Popen([sys.executable, __file__, file.name, str(port)], stderr=log) as server:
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
    def __init__(self, file: Path) -> None:
        self._replies: dict[int, deque[np.ndarray]] = defaultdict(deque)
        with np.load(file) as script:
            for key, chunk in zip(script["cues"].tolist(), script["replies"], strict=True):
                self._replies[key].append(chunk)

    def infer(self, request: dict) -> dict:
        asked = request["observation/state"], request["prompt"]
        replies = (
            self._replies.get(ANY)
            or self._replies.get(request_key(*asked))
            or self._replies.get(request_key(*asked, request["observation/image"]))
        )
        if not replies:
            return {"actions": np.zeros((HORIZON, 7))}
        replies.rotate(-1)
        return {"actions": replies[-1]}


if __name__ == "__main__":
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    WebsocketPolicyServer(_Replay(Path(sys.argv[1])), HOST, int(sys.argv[2])).serve_forever()
