"""Designs a study in a worker, since that needs the policy to be loaded.

A model that stayed in the main process would keep the GPU memory that the study's workers need.
"""

from contextlib import closing

from memobench.core.policy_spec import load_policy
from memobench.core.rollout import Stopwatch
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.results.plan import NO_RENDERER, EpisodeId, WorkerSetup
from memobench.runner.backend import next_reply
from memobench.runner.job import Failed, Finished, Job
from memobench.runner.process_backend import ProcessBackend, worker_main
from memobench.studies.conditions import Design, Kind, design


class DesignJob(Job[Design]):
    """Loads `spec`, and calls `design` with it and the other fields."""

    result_type = Design

    spec: str
    timeout: float
    kind: Kind
    settings: Settings
    at: list[float] | None
    goal_protocol: GoalProtocol | None

    @property
    def call_timeout(self) -> float:
        return self.timeout

    def start(self) -> WorkerSetup:
        return WorkerSetup(NO_RENDERER, {})

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> Design:
        with closing(load_policy(self.spec, self.timeout)) as policy:
            return design(self.kind, policy, self.settings, self.at, self.goal_protocol)

    def run_in_worker(self) -> Design:
        with closing(ProcessBackend()) as backend:
            backend.start(0, self)
            if isinstance(reply := next_reply(backend), WorkerSetup):
                backend.submit(0, EpisodeId(self.kind, 0))
                reply = next_reply(backend)
        if isinstance(reply, Failed):
            raise reply.as_error()
        assert isinstance(reply, Finished)
        found: Design = reply.result
        return found


if __name__ == "__main__":
    worker_main(DesignJob)
