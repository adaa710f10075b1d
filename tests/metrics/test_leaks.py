"""The order of twins: what a policy can gain from it, and whether the report notices."""

import random
from types import SimpleNamespace

import pytest
import twin_policies
from msgspec.structs import replace
from synthetic_runs import episode, episodes

import memobench
from memobench.metrics.diagnosis import diagnose
from memobench.metrics.leaks import find_leaks, p_twin_order
from memobench.results.plan import EpisodeId
from memobench.runner.episode_order import spread_twins


def simulate(name, seed, *, spread=True, count=240, cue=False):
    """Plays scenes of four twins, each with another first answer, and a second question at random."""
    policy, rng = getattr(twin_policies, name)(seed), random.Random(f"answers {seed}")
    answers = [answer for _ in range(count // 4) for answer in rng.sample(range(4), 4)]
    keys, records = [EpisodeId("t", number) for number in range(count)], []
    for _, number in spread_twins(keys, {"t": 4}) if spread else keys:
        policy.reset()
        question, outcomes = SimpleNamespace(options=(number // 4,) * 4), "wrong"
        if policy.choose(question) == answers[number]:
            outcomes = "passed passed" if policy.choose(question) == rng.randrange(4) else "passed wrong"
        records.append(episode(number, outcomes, ["storage", "compression"], cue=cue))
    return records


def test_a_policy_that_remembers_the_last_scene_gains_nothing_once_twins_are_apart():
    def right(spread):
        return sum(r.checkpoints[0].outcome == "passed" for r in simulate("LastScene", 0, spread=spread))

    assert right(spread=False) > 90 and right(spread=True) == 60


@pytest.mark.parametrize(
    ("name", "spread", "count"),
    [("LastScene", False, 400), ("EveryScene", True, 400), ("EverySceneAtRandom", True, 3000)],
)
def test_a_policy_that_gains_is_flagged(name, spread, count):
    found = [diagnose(simulate(name, seed, spread=spread, count=count)) for seed in range(5)]
    assert all(one.headline.startswith("Suspected leak between episodes") for one in found)
    assert sum("without_cue" in one.leaks.signs for one in found) >= 3


def test_it_is_flagged_even_if_it_is_shown_the_cues():
    assert find_leaks(simulate("EveryScene", 0, cue=True)).signs == ("twin_order",)


@pytest.mark.parametrize("name", ["Forgetful", "Guesser"])
def test_the_tests_keep_their_level(name):
    found = [find_leaks(simulate(name, seed, count=52)) for seed in range(200)]
    assert sum(bool(leaks.signs) for leaks in found) <= 1
    assert 1 <= sum(leaks.p_twin_order < 0.05 for leaks in found) <= 18


def test_scenes_of_unequal_difficulty_are_no_trend():
    assert p_twin_order(episodes(["wrong"] * 40 + ["passed"] * 40, ["storage"])) == 1


@pytest.mark.parametrize(
    ("operation", "any_shown", "signs"),
    [
        ("storage", False, ("without_cue",)),
        ("storage", None, ("without_cue",)),
        ("compression", False, ("without_cue",)),
        ("compression", True, ()),
        ("compression", None, ()),
    ],
)
def test_right_choices_are_suspect_only_if_none_of_the_cues_was_shown(operation, any_shown, signs):
    records = [
        replace(record, checkpoints=(replace(record.checkpoints[0], any_cue_shown=any_shown),))
        for record in episodes(["passed"] * 40, [operation], cue=False)
    ]
    found = diagnose(records)
    assert found.leaks.signs == signs
    assert ("Above chance without the cue" in found.headline) == bool(signs)


@pytest.mark.parametrize("twins", [2, 3, 4, 5])
@pytest.mark.parametrize(
    ("tasks", "numbers"), [("ab", range(50)), ("abcdefg", range(4)), ("ab", range(7, 31))]
)
def test_twins_are_apart_in_their_order_and_within_reach_of_the_scene_cache(twins, tasks, numbers):
    keys = [EpisodeId(task, number) for task in tasks for number in numbers]
    order = spread_twins(keys, dict.fromkeys(tasks, twins))
    assert sorted(order) == keys
    last = {}
    for turn, key in enumerate(order):
        scene = key.task, key.number // twins
        if scene in last:
            assert 2 <= turn - last[scene] <= 8 and order[last[scene]].number == key.number - 1
        last[scene] = turn


def test_an_evaluation_plays_twins_apart(tmp_path):
    class Counting(twin_policies.LastScene):
        def recall(self, scene):
            scenes.append(scene)
            return set()

    scenes, settings = [], memobench.Settings(hands="scripted", resolution=64)
    run = memobench.evaluate(Counting(), tmp_path, tasks="pointed-out", episodes=8, settings=settings)
    assert scenes[0] != scenes[1] and scenes == scenes[:2] * 4
    assert {record.checkpoints[0].any_cue_shown for record in run.records} == {False}
