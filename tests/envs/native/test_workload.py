"""The estimated size of a run, against what a policy is really sent."""

import pytest

from memobench import Policy, Settings
from memobench.core.named_suites import find_suite
from memobench.core.policy import BuiltinPolicy
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.workload import workload
from memobench.tasks.registry import find_task, select_tasks


def test_queries_and_frames_are_near_the_experts():
    task, settings = find_task("shell-game"), Settings(delay=20, replan=10)
    record, _ = run_episode(task, 0, BuiltinPolicy(Expert()), settings)
    load = workload(task, 1, settings)
    assert load.queries == pytest.approx(record.steps / 10, rel=0.15)
    assert load.frames == pytest.approx(record.steps + record.watch_steps, rel=0.1)
    assert load.frames / 20 < load.longest_seconds < load.frames / 10


def test_probes_count_the_history_that_is_sent_again():
    class Counts(Policy):
        history, cameras, history_cameras, frames, queries = 1, (), (), 0, 0

        def observe(self, frame):
            self.frames += 1

        def choose(self, observation):
            self.queries += 1
            return 0

    policy, task, settings = Counts(), find_task("shell-game"), Settings(hands="scripted", probe=True)
    run_episode(task, 0, policy, settings)
    load = workload(task, 1, settings)
    assert load.queries == policy.queries == 3
    assert load.frames == pytest.approx(policy.frames, rel=0.25)


def test_lite_is_a_tenth_of_core_with_every_operation_in_every_family():
    lite, core = find_suite("lite"), find_suite("core")
    assert lite.tasks.items() < core.tasks.items()
    tasks = select_tasks("lite")
    assert all(lite.episodes % task.twins("standard") == 0 for task in tasks)
    covered = {(task.family, one.operation) for task in tasks for one in task.templates()}
    assert covered == {(family, operation) for family in FAMILIES for operation in OPERATIONS}
    small, whole = (
        suite.episodes * sum(workload(task, 1, Settings()).queries for task in select_tasks(suite.name))
        for suite in (lite, core)
    )
    assert 0.08 < small / whole < 0.11
    assert whole == pytest.approx(98_000, rel=0.05)
