"""Runs workers as actors on a Ray cluster. They send their results back, so no shared disk is needed."""

import logging
import math
import os
import socket
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from memobench.errors import UsageError, flag_wording, install_hint, option, uses_flag_wording
from memobench.process_pool import ONE_THREAD
from memobench.runner.backend import next_reply
from memobench.runner.job import Failed, Job, Reply, Request
from memobench.runner.process_backend import ProcessBackend

try:
    import ray
except ImportError as error:
    raise UsageError(f"{option('backend', 'ray')} needs Ray. {install_hint('ray')}") from error

RESTARTS = 2
"""How many times Ray restarts a lost worker and repeats its episode before it reports the loss."""


class _Actor:
    """Passes requests to a worker process on its node, so that a policy runs exactly as it does locally.

    After Ray has restarted the actor, it starts a worker again at the request that Ray repeats.
    """

    def __init__(self, job_type: type[Job[Any]], job: bytes, flags: bool, folder: str | None) -> None:
        self._job, self._flags = msgspec.msgpack.decode(job, type=job_type), flags
        self._backend: ProcessBackend | None = None
        if folder:
            with suppress(OSError):  # This node may not share the disk of the one that runs the command.
                os.chdir(folder)

    def handle(self, request: Request | None) -> bytes:
        with flag_wording(self._flags):
            return msgspec.msgpack.encode(self._handle(request))

    def _handle(self, request: Request | None) -> Reply:
        if self._backend is None:
            self._backend = ProcessBackend()
            self._backend.start(0, self._job)
            reply = next_reply(self._backend)
            if isinstance(reply, Failed):
                return replace(reply, lost=True)
            if request is None:
                return reply
        assert request is not None
        self._backend.submit(0, request)
        return next_reply(self._backend)


class RayBackend:
    """Joins the cluster that `RAY_ADDRESS` names, or else the one that this machine is part of."""

    def __init__(self) -> None:
        self._joined = not ray.is_initialized()
        if self._joined:
            try:
                _check_reachable(os.environ.get("RAY_ADDRESS", ""))
                # Ray puts the working folder first on each actor's path, where its files would hide modules.
                with tempfile.TemporaryDirectory() as empty, chdir(empty):
                    ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise UsageError(
                    f"Cannot join a Ray cluster ({str(error).splitlines()[0]}). Run this on one of its nodes "
                    f"after `ray start`, or use {option('backend', 'local')}."
                ) from error
        resources = ray.cluster_resources()
        self.cores = max(1, int(resources.get("CPU", 0)))
        self._gpus = int(resources.get("GPU", 0))
        self._gpu_share = 0.0
        self._actors: dict[int, Any] = {}
        self._requests: dict[Any, int] = {}

    def share_gpus(self, workers: int | None) -> int:
        """Divides the GPUs among workers that each hold a model, and returns the number of workers."""
        workers = workers or max(1, self._gpus)
        if self._gpus:
            self._gpu_share = math.floor(1000 / math.ceil(workers / self._gpus)) / 1000
        return workers

    def start(self, slot: int, job: Job[Any]) -> None:
        threads = {name: os.environ.get(name, value) for name, value in ONE_THREAD.items()}
        actor = ray.remote(_Actor).options(
            num_cpus=1,
            num_gpus=self._gpu_share,
            max_restarts=RESTARTS,
            max_task_retries=-1,  # Restarts bound this. A finite count runs out before Ray notices a death.
            runtime_env={"env_vars": threads},
        )
        folder = str(Path.cwd()) if self._joined else None  # A caller's own `ray.init` decides the folder.
        self._actors[slot] = actor.remote(type(job), msgspec.msgpack.encode(job), uses_flag_wording(), folder)
        self._job = job
        self.submit(slot, None)

    def submit(self, slot: int, request: Request | None) -> None:
        self._requests[self._actors[slot].handle.remote(request)] = slot

    def wait(self, seconds: float) -> list[tuple[int, Reply]]:
        if not self._requests:
            time.sleep(seconds)
            return []
        requests = list(self._requests)
        ray.wait(requests, timeout=seconds)
        answered, _ = ray.wait(requests, num_returns=len(requests), timeout=0)
        return [(self._requests.pop(request), _reply(request, self._job)) for request in answered]

    def stop(self, slot: int) -> None:
        ray.kill(self._actors.pop(slot), no_restart=True)

    def close(self) -> None:
        for slot in list(self._actors):
            self.stop(slot)
        if self._joined:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Raises `ConnectionError` if nothing answers at the address. Ray would retry it for many minutes."""
    url = urlsplit(address if "://" in address else f"//{address}")
    if url.port:
        try:
            socket.create_connection((url.hostname, url.port), timeout=10).close()
        except OSError as error:
            raise ConnectionError(f"RAY_ADDRESS is {address}, where nothing answers: {error}") from error


def _reply(request: Any, job: Job[Any]) -> Reply:
    try:
        return job.decode_reply(ray.get(request))
    except ray.exceptions.RayError as error:
        lines = str(error).strip().splitlines()
        return Failed("infrastructure", f"Ray lost the worker: {lines[-1][:500]}", lost=True)
