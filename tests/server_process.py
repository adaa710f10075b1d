"""A test server in a process of its own, on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class ServerProcess:
    """Runs `python SCRIPT CONFIG`, where CONFIG is JSON with `port`, `folder` and the keywords given here.

    Use it in a `with` block. `kill` and `start` may be called in between, and keep the port. The server may
    append one JSON line for each request to `folder/requests.jsonl`.
    """

    def __init__(self, script, dialect, **config):
        self.port = free_port()
        self.spec = f"{dialect}://127.0.0.1:{self.port}"
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        config = json.dumps({"port": self.port, "folder": str(self.folder), **config}, default=str)
        self.command = [sys.executable, str(script), config]
        self.process = None

    def start(self):
        log = self.folder / "log.txt"
        with log.open("ab") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", self.port), timeout=5).close()
                return
            except OSError:
                time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The test server did not start:\n{log.read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def requests(self):
        """What the server has logged so far, over all its starts."""
        log = self.folder / "requests.jsonl"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


@contextlib.contextmanager
def serving(policy, *flags):
    """Run `memobench serve`, and give the SPEC that it prints. It must end cleanly when told to."""
    command = [
        Path(sys.executable).with_name("memobench"),
        "serve",
        "--policy",
        policy,
        "--port",
        "0",
        *flags,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0
