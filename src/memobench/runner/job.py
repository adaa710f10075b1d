"""What a worker does, wherever it runs: hold one policy, and play the episodes that it is handed."""

import pkgutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any, Literal

import msgspec

from memobench.core.policy import Policy
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.spec import load_policy
from memobench.core.trace import Trace
from memobench.errors import BenchmarkError, InfrastructureError, UsageError
from memobench.results.plan import NO_RENDERER, EpisodeId

PLAYER = "memobench.runner.job:Player"

ONE_THREAD = {
    "LP_NUM_THREADS": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}
"""The workers fill the cores between them, so thread pools inside them would only contend."""


class Assignment(msgspec.Struct, frozen=True):
    """All that a worker needs to know."""

    spec: str
    timeout: float
    settings: Settings
    sources: dict[str, str | None]
    """For each task, the user's file that declares it, or None."""
    player: str = PLAYER
    """The class that plays the episodes, by name. A subclass of `Player` can make more of each."""
    brief: str = ""
    """For such a subclass to read."""


class Ready(msgspec.Struct, frozen=True, tag=True):
    renderer: str
    versions: dict[str, str]


class Scored(msgspec.Struct, frozen=True, tag=True):
    record: EpisodeRecord
    trace: bytes
    policy_seconds: float
    simulator_seconds: float
    renderer: str
    versions: dict[str, str]
    """With `renderer`, said again because Ray may move a worker to another machine unannounced."""


class Failed(msgspec.Struct, frozen=True, tag=True):
    fault: Literal["infrastructure", "usage", "benchmark"]
    message: str
    lost: bool = False
    """Whether the worker is gone."""


Reply = Ready | Scored | Failed


def package_versions() -> dict[str, str]:
    """Of memobench, and of the packages that decide physics and pixels."""
    return {name: version(name) for name in ("memobench", "mujoco", "robosuite", "fast-simplification")}


class Player:
    def __init__(self, assignment: Assignment, policy: Policy | None = None) -> None:
        """Without `policy`, the assignment's SPEC is loaded at the first request."""
        self._assignment = assignment
        self._given = policy
        self._loaded: tuple[Policy, Ready] | None = None

    def handle(self, key: EpisodeId | None) -> Reply:
        """Play an episode or, for None, only get ready."""
        try:
            policy, ready = self._loaded = self._loaded or self._load()
            return ready if key is None else self._play(key, policy, ready)
        except UsageError as error:
            return Failed("usage", str(error))
        except InfrastructureError as error:
            return Failed("infrastructure", str(error))
        except BenchmarkError as error:
            return Failed("benchmark", str(error))
        except Exception as error:
            doing = "Starting a worker" if key is None else f"Episode {key}"
            return Failed("benchmark", f"{doing} raised {type(error).__name__}: {error}")

    def close(self) -> None:
        """A policy that was passed in is its owner's to close."""
        if self._loaded is not None and self._given is None:
            self._loaded[0].close()

    def _load(self) -> tuple[Policy, Ready]:
        from memobench.core.compatibility import check_settings, uses_cameras
        from memobench.sim.gl import renderer

        job = self._assignment
        policy = load_policy(job.spec, job.timeout) if self._given is None else self._given
        versions = self._prepare(policy)
        check_settings(policy, job.settings)
        return policy, Ready(renderer() if uses_cameras(policy) else NO_RENDERER, versions)

    def _prepare(self, policy: Policy) -> dict[str, str]:
        """Make the simulator ready for a policy. Returns the versions that decide its results."""
        return package_versions()

    def _episode(self, key: EpisodeId, policy: Policy) -> tuple[EpisodeRecord, Trace]:
        from memobench.envs.native.run_episode import run_episode
        from memobench.tasks.registry import find_task

        task = find_task(key.task, self._assignment.sources[key.task])
        return run_episode(task, key.number, policy, self._assignment.settings)

    def _play(self, key: EpisodeId, policy: Policy, ready: Ready) -> Scored:
        start, clock = time.perf_counter(), _Clock()
        with clock.timing(policy):
            record, trace = self._episode(key, policy)
        rest = time.perf_counter() - start - clock.seconds
        return Scored(record, trace.to_bytes(), clock.seconds, rest, ready.renderer, ready.versions)


def player_for(assignment: Assignment, policy: Policy | None = None) -> Player:
    kind: type[Player] = pkgutil.resolve_name(assignment.player)
    return kind(assignment, policy)


class _Clock:
    """Adds up the time spent inside a policy's methods."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def timing(self, policy: Policy) -> Iterator[None]:
        from memobench.envs.native.scripted_executor import PrivilegedPolicy

        methods = (
            ("action", "decide")
            if isinstance(policy, PrivilegedPolicy)
            else ("reset", "observe", "act", "choose")
        )
        # The methods are shadowed on the object: a proxy would hide its class from the episode's loop.
        attributes = vars(policy)
        own = {name: attributes[name] for name in methods if name in attributes}
        attributes.update({name: self._timed(getattr(policy, name)) for name in methods})
        try:
            yield
        finally:
            for name in methods:
                attributes.pop(name, None)
            attributes.update(own)

    def _timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **kwargs: Any) -> Any:
            before, start = self.seconds, time.perf_counter()
            try:
                return method(*args, **kwargs)
            finally:  # Set and not added to, so a method that calls another is counted once.
                self.seconds = before + time.perf_counter() - start

        return timed
