"""The job of `eval`: play one episode of a suite with a policy."""

from functools import cached_property

from msgspec.structs import replace

from memobench.core.identity_tracker import IdentityTracker
from memobench.core.policy import Policy
from memobench.core.policy_spec import load_policy, scheme_of
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.settings_check import check_settings, idle_settings, uses_cameras
from memobench.envs.suites import AnySuite
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.server_spec import ServerScheme
from memobench.results.plan import NO_RENDERER, EpisodeId, WorkerSetup
from memobench.runner.job import Job, StoredEpisode
from memobench.runner.process_backend import worker_main
from memobench.sim.gl import renderer


class EvaluationJob(Job[StoredEpisode]):
    """Loads `spec` in the worker, unless `policy` is set beforehand."""

    result_type = StoredEpisode

    spec: str
    timeout: float
    suite: AnySuite
    settings: Settings
    label: str | None = None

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
        return WorkerSetup(
            renderer() if uses_cameras(self.policy) else NO_RENDERER,
            self.suite.versions(),
            self._tracker.identity,
            idle_settings(self.policy, self.settings),
        )

    def after_episode(self, setup: WorkerSetup) -> WorkerSetup:
        return replace(setup, identity=self._tracker.after_episode())

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> StoredEpisode:
        record, trace = self.suite.run_episode(key.task, key.number, self.policy, self.settings, stopwatch)
        return record, trace.to_bytes()

    def close(self) -> None:
        if "policy" in vars(self):
            self.policy.close()


if __name__ == "__main__":
    worker_main(EvaluationJob)
