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
"""The cue of a chunk that answers whatever is asked."""

Script = Sequence[tuple[int, np.ndarray]]
"""Cues and their chunks. Those of one cue are given in turn, and after the last the first comes again."""


def cue(state: np.ndarray, prompt: str, image: np.ndarray | None = None) -> int:
    """Tells apart the requests of episodes that run at once. Where the arm is at home, add the image."""
    start = zlib.crc32(prompt.encode() + (b"" if image is None else image[::4].tobytes()))
    return zlib.crc32(state[:4].tobytes(), start) << 32 | zlib.crc32(state[4:].tobytes())


def chunks(actions: np.ndarray) -> list[np.ndarray]:
    """The replies that give a stretch of actions, (steps, 7)."""
    starts = range(0, len(actions), REPLAN)
    return [actions.take(range(start, start + HORIZON), axis=0, mode="clip") for start in starts]


def in_turn(stretches: Iterable[np.ndarray]) -> Script:
    """For a single client."""
    return [(ANY, chunk) for actions in stretches for chunk in chunks(actions)]


@contextmanager
def replaying(script: Script) -> Iterator[int]:
    """Gives the port."""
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
            or self._replies.get(cue(*asked))
            or self._replies.get(cue(*asked, request["observation/image"]))
        )
        if not replies:
            return {"actions": np.zeros((HORIZON, 7))}
        replies.rotate(-1)
        return {"actions": replies[-1]}


if __name__ == "__main__":
    from openpi.serving.websocket_policy_server import WebsocketPolicyServer

    WebsocketPolicyServer(_Replay(Path(sys.argv[1])), HOST, int(sys.argv[2])).serve_forever()
