"""The job of `eval`: play one episode of a suite with a policy."""

from functools import cached_property

from msgspec.structs import replace

from memobench.core.batch_policy import BatchPolicy, batch_size_of
from memobench.core.episode_log import encode_log
from memobench.core.identity_tracker import IdentityTracker, server_identity
from memobench.core.policy import Policy, privileged_agent
from memobench.core.policy_call import call_policy
from memobench.core.policy_spec import load_policy, scheme_of
from memobench.core.record import EpisodeRecord
from memobench.core.recorder import Recorder, declaration_of
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.settings_check import check_settings, idle_settings, uses_cameras
from memobench.core.weights import PARAMETERS
from memobench.envs.suites import AnySuite
from memobench.errors import MemobenchError, no_effect
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.server_spec import ServerScheme
from memobench.results.plan import NO_RENDERER, EpisodeId, WorkerSetup
from memobench.runner.episode_pool import ClientPool, EpisodePool, ModelPool
from memobench.runner.job import Job, LoggedEpisode, Play, Played
from memobench.runner.process_backend import worker_main
from memobench.sim.gl import renderer

_MAY_LEARN = (
    "The policy is told each episode's record, and its parameters change from episode to episode. If it "
    "learns from the records, it knows answers that it was not shown, and its scores are not of memory."
)


class EvaluationJob(Job[LoggedEpisode]):
    """Loads `spec` in the worker, unless `policy` is set beforehand."""

    result_type = LoggedEpisode

    spec: str
    timeout: float
    suite: AnySuite
    settings: Settings
    label: str | None = None
    chunks: bool = False
    batch_size: int | None = None
    loads_clients: bool = False
    """Whether `spec` is a server's, so that each episode in play can load a client of its own."""

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.spec, self.timeout)

    @property
    def source(self) -> str:
        return self.spec

    @property
    def call_timeout(self) -> float | None:
        """A server's client limits each reply itself, and may need many replies for one call."""
        if "policy" in vars(self):
            return None if isinstance(self.policy, ServerPolicy) else self.timeout
        return None if isinstance(scheme_of(self.spec), ServerScheme) else self.timeout

    def start(self) -> WorkerSetup:
        self.suite.prepare(self.policy)
        check_settings(self.policy, self.settings)
        self._tracker = IdentityTracker(self.policy, self.label)
        self._failed_to_tell: str | None = None
        # Only a server's greeting says whether it holds many episodes. If it is down, an episode shows that.
        asked = self.loads_clients and isinstance(self.policy, OpenpiFamilyPolicy) and self.policy.stateful
        known = not asked or server_identity(self.policy) is not None
        batch_size, warnings = self._batch_size(), idle_settings(self.policy, self.settings)
        if self.batch_size and known and not batch_size:
            warnings += (no_effect("batch_size", "this policy plays one episode at a time"),)
        return WorkerSetup(
            renderer() if uses_cameras(self.policy) else NO_RENDERER,
            self.suite.versions(),
            self._tracker.identity,
            warnings,
            batch_size=batch_size,
        )

    def _batch_size(self) -> int:
        if self.suite.goal_protocol:  # Its simulator cannot hold several episodes in one process.
            return 0
        if isinstance(self.policy, OpenpiFamilyPolicy) and self.loads_clients:
            return self.policy.server_batch_size and (self.batch_size or self.policy.server_batch_size)
        return batch_size_of(self.policy, self.batch_size)

    def play(self, request: Play, setup: WorkerSetup) -> Played[LoggedEpisode]:
        if "_pool" not in vars(self):
            self._pool: EpisodePool = (
                ModelPool(self, setup, self.policy, request.workers)
                if isinstance(self.policy, BatchPolicy)
                else ClientPool(self)
            )
        return self._pool.play(request)

    def for_episode(self, policy: Policy | None) -> "EvaluationJob":
        if policy is None:
            return replace(self)
        job = replace(self, batch_size=None)
        job.policy = policy
        return job

    def stop_playing(self) -> None:
        if pool := vars(self).pop("_pool", None):
            pool.close()

    def after_episode(self, setup: WorkerSetup) -> WorkerSetup:
        identity, warnings = self._tracker.after_episode(), set(setup.warnings)
        declared = None if privileged_agent(self.policy) else declaration_of(self.policy, self.settings)
        if self._failed_to_tell:
            warnings.add(self._failed_to_tell)
        if (
            declared
            and declared.episode_ended
            and any(place.endswith(PARAMETERS) for place in identity.state)
        ):
            warnings.add(_MAY_LEARN)
        size = self._batch_size()  # A server may have been down at the start.
        return replace(setup, identity=identity, warnings=tuple(warnings), declared=declared, batch_size=size)

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> LoggedEpisode:
        policy, settings = self.policy, self.settings
        recorder = None if privileged_agent(policy) else Recorder(self.chunks)
        record, trace = self.suite.run_episode(key.task, key.number, policy, settings, stopwatch, recorder)
        if recorder is None:
            return record, trace.to_bytes(), None
        log = recorder.log(declaration_of(policy, settings), with_joints=bool(self.suite.goal_protocol))
        if log.declared.episode_ended:
            stopwatch.time(self._tell, record)
        return record, trace.to_bytes(), encode_log(log)

    def _tell(self, record: EpisodeRecord) -> None:
        """An error here keeps the score. Otherwise a policy could have its failed episodes played again."""
        try:
            call_policy("episode_ended", self.policy.episode_ended, record)
        except MemobenchError as error:
            message = f"`episode_ended` failed, which changes no score. {error}"
            self._failed_to_tell = self._failed_to_tell or message

    def close(self) -> None:
        self.stop_playing()
        if "policy" in vars(self):
            self.policy.close()


if __name__ == "__main__":
    worker_main(EvaluationJob)
