import dataclasses

import pytest
import twin_policies

from memobench.core.settings import Settings
from memobench.doctor.twins_check import check_twins, record_scenes
from memobench.tasks.registry import select_tasks


@pytest.fixture(scope="module")
def scenes():
    tasks, settings = select_tasks("pointed-out,lamp-order"), Settings(hands="scripted", resolution=64)
    return list(record_scenes(twin_policies.EverySceneWithHistory(), tasks, settings))


def verdict(name, scenes, seed=0, seconds=1000):
    policy = getattr(twin_policies, name)(seed)

    def as_asked(question):
        options = () if isinstance(policy, twin_policies.OwnHands) else question.observation.options
        observation = dataclasses.replace(question.observation, options=options)
        return dataclasses.replace(
            question, history=question.history if policy.history else [], observation=observation
        )

    return check_twins(policy, (list(map(as_asked, scene)) for scene in scenes), seconds).status


@pytest.mark.parametrize(
    "name", ["LastScene", "EveryScene", "EverySceneAtRandom", "EverySceneWithHistory", "OwnHands"]
)
def test_state_that_outlasts_a_reset_is_found(name, scenes):
    assert {verdict(name, scenes, seed) for seed in range(3)} == {"failed"}


@pytest.mark.parametrize("name", ["Forgetful", "Guesser", "BiasedGuesser", "NoisyHands"])
def test_a_policy_without_such_state_passes(name, scenes):
    assert {verdict(name, scenes, seed) for seed in range(8)} == {"ok"}


@pytest.fixture(scope="module")
def told_scenes():
    tasks, settings = select_tasks("pointed-out"), Settings(hands="scripted", observe="state")
    return list(record_scenes(twin_policies.KeepsRecords(), tasks, settings))


@pytest.mark.parametrize(
    "name, status", [("RulesOutRecords", "failed"), ("LearnsFromMistakes", "failed"), ("KeepsRecords", "ok")]
)
def test_a_policy_that_is_told_records_must_not_use_them(name, status, told_scenes):
    assert {verdict(name, told_scenes, seed) for seed in range(4)} == {status}


def test_a_slow_policy_is_not_called_sound(scenes):
    assert verdict("EveryScene", scenes, seconds=0) == "skipped"


def test_doctor_fails_such_a_policy(command):
    flags = ["--tasks", "pointed-out", "--hands", "scripted", "--resolution", 64]
    code, out, _ = command("doctor", "--policy", "py:twin_policies:LastScene", *flags)
    assert code == 1 and "failed   twins" in out
