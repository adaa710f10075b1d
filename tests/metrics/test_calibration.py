"""Real agents with planted faults, in real physics. The diagnosis is given their records and no name."""

import pytest

from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.envs.native.run_episode import run_episode
from memobench.metrics.diagnosis import diagnose
from memobench.tasks.registry import select_tasks

PLANTED = {
    "expert": (),
    "lesion:no-storage": ("storage",),
    "lesion:no-update": ("update",),
    "lesion:no-compression": ("compression",),
    "lesion:clumsy": ("hands",),
    "lesion:no-storage+clumsy": ("storage", "hands"),
    "lesion:no-update+clumsy": ("update", "hands"),
    "lesion:no-compression+clumsy": ("compression", "hands"),
}
BOTH = "pointed-out,buffered-swap"


def run_agent(agent, tasks, episodes, **settings):
    return [
        run_episode(task, index, load_policy(agent), Settings(**settings))[0]
        for task in select_tasks(tasks)
        for index in range(episodes)
    ]


def assert_named(records, agent):
    found = diagnose(records)
    assert (found.faults, found.leaks.signs) == (PLANTED[agent], ())
    assert (found.headline == "No fault found") == (agent == "expert")


@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize(
    ("agent", "tasks", "episodes"),
    [
        ("expert", "pointed-out", 16),
        ("lesion:no-storage", "pointed-out", 16),
        ("lesion:no-update", "pointed-out", 16),
        ("lesion:no-compression", BOTH, 16),
        ("lesion:clumsy", "pointed-out", 16),
    ],
)
def test_a_small_run_names_the_planted_fault(agent, tasks, episodes, split):
    records = run_agent(agent, tasks, episodes, split=split)
    assert_named(records, agent)
    assert diagnose(records[:3]).headline == "Too few episodes to tell"


def test_a_clumsy_agent_with_a_memory_lesion_has_both_named():
    agent = "lesion:no-update+clumsy"
    assert_named(run_agent(agent, "pointed-out", 16, probe=True), agent)


@pytest.mark.full
@pytest.mark.parametrize("split", ["test", "val"])
@pytest.mark.parametrize("agent", PLANTED)
def test_the_whole_suite_names_the_planted_faults_and_no_other(agent, split):
    assert_named(run_agent(agent, None, 4, split=split), agent)
