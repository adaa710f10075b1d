"""Workers as actors on a Ray cluster. Their results come back to the driver, so no disk is shared."""

import logging
import math
import os
import socket
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec

from memobench.errors import UsageError, install_hint
from memobench.results.plan import EpisodeId
from memobench.runner.job import ONE_THREAD, Assignment, Failed, Reply, player_for

try:
    import ray
except ImportError as error:
    raise UsageError(f"--backend ray needs Ray. {install_hint('ray')}") from error

RESTARTS = 2
"""How often Ray itself restarts a lost worker and plays its episode again, before we hear of it."""


class _Actor:
    """A restarted actor loads its policy again at the request that Ray repeats."""

    def __init__(self, assignment: bytes) -> None:
        self._player = player_for(msgspec.msgpack.decode(assignment, type=Assignment))

    def handle(self, key: EpisodeId | None) -> bytes:
        return msgspec.msgpack.encode(self._player.handle(key))


class RayBackend:
    """Joins the cluster that `RAY_ADDRESS` names, or else the one that this machine is part of."""

    def __init__(self) -> None:
        self._joined = not ray.is_initialized()
        if self._joined:
            try:
                _knock(os.environ.get("RAY_ADDRESS", ""))
                ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise UsageError(
                    f"Cannot join a Ray cluster ({str(error).splitlines()[0]}). Run this on one of its nodes "
                    "after `ray start`, or use --backend local."
                ) from error
        resources = ray.cluster_resources()
        self.cores = max(1, int(resources.get("CPU", 0)))
        self._gpus = int(resources.get("GPU", 0))
        self._gpu_share = 0.0
        self._actors: dict[int, Any] = {}
        self._requests: dict[Any, int] = {}

    def share_gpus(self, workers: int | None) -> int:
        """Divide the GPUs among workers that each hold a model. Returns how many workers that makes."""
        workers = workers or max(1, self._gpus)
        if self._gpus:
            self._gpu_share = math.floor(1000 / math.ceil(workers / self._gpus)) / 1000
        return workers

    def start(self, seat: int, assignment: Assignment) -> None:
        threads = {name: os.environ.get(name, value) for name, value in ONE_THREAD.items()}
        actor = ray.remote(_Actor).options(
            num_cpus=1,
            num_gpus=self._gpu_share,
            max_restarts=RESTARTS,
            max_task_retries=-1,  # Bounded by the restarts. A count is used up before a death is noticed.
            runtime_env={"env_vars": threads},
        )
        self._actors[seat] = actor.remote(msgspec.msgpack.encode(assignment))
        self.submit(seat, None)

    def submit(self, seat: int, key: EpisodeId | None) -> None:
        self._requests[self._actors[seat].handle.remote(key)] = seat

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        if not self._requests:
            time.sleep(seconds)
            return []
        requests = list(self._requests)
        ray.wait(requests, timeout=seconds)
        answered, _ = ray.wait(requests, num_returns=len(requests), timeout=0)
        return [(self._requests.pop(request), _reply(request)) for request in answered]

    def stop(self, seat: int) -> None:
        ray.kill(self._actors.pop(seat), no_restart=True)

    def close(self) -> None:
        for seat in list(self._actors):
            self.stop(seat)
        if self._joined:
            ray.shutdown()


def _knock(address: str) -> None:
    """Ray would keep trying a dead address for many minutes."""
    url = urlsplit(address if "://" in address else f"//{address}")
    if url.port:
        try:
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        except OSError as error:
            raise ConnectionError(f"RAY_ADDRESS is {address}, where nothing answers: {error}") from error


def _reply(request: Any) -> Reply:
    try:
        reply: Reply = msgspec.msgpack.decode(ray.get(request), type=Reply)
    except ray.exceptions.RayError as error:
        lines = str(error).strip().splitlines()
        return Failed("infrastructure", f"Ray lost the worker: {lines[-1][:500]}", lost=True)
    return reply
