"""The job of `eval`: play one episode of a suite with a policy."""

from functools import cached_property

from msgspec.structs import replace

from memobench.core.episode_log import encode_log
from memobench.core.identity_tracker import IdentityTracker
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
from memobench.errors import MemobenchError
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.server_spec import ServerScheme
from memobench.results.plan import NO_RENDERER, EpisodeId, WorkerSetup
from memobench.runner.job import Job, LoggedEpisode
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
        return WorkerSetup(
            renderer() if uses_cameras(self.policy) else NO_RENDERER,
            self.suite.versions(),
            self._tracker.identity,
            idle_settings(self.policy, self.settings),
        )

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
        return replace(setup, identity=identity, warnings=tuple(warnings), declared=declared)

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
        if "policy" in vars(self):
            self.policy.close()


if __name__ == "__main__":
    worker_main(EvaluationJob)
