"""Scripted behaviour in real physics, and the verdict that it must get."""

import random
from itertools import chain, islice

import numpy as np
import pytest

from memobench.core.settings import Settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import ScriptedExecutor, demonstrate_until
from memobench.kit import Fetch, Open, Press, Put, Shut
from memobench.tasks.registry import find_task
from memobench.tasks.skills import SkillController
from memobench.tasks.subtasks import Repeat


class Trial:
    def __init__(self, task, number=0, index=0):
        self.episode, self.number = NativeEnv(find_task(task), index, Settings()), number
        assert demonstrate_until(self.episode, number)
        self.hands = SkillController(self.episode.world, random.Random(0))
        active = self.episode.judge.active
        self.choices = active.checkpoint.choices
        self.right = self.choices[active.right[0]]
        stale = active.checkpoint.stale(active.events, ())
        self.stale = [self.choices[label] for label in stale]
        options = active.checkpoint.options
        self.wrong = [option for label, option in options.items() if label not in {*active.right, *stale}]

    def do(self, *subtasks):
        return self.move(chain.from_iterable(subtask.perform(self.hands) for subtask in subtasks))

    def slip(self, subtask):
        self.hands.slipping = True
        self.do(subtask)
        self.hands.slipping = False
        return self

    def move(self, actions):
        for action in actions:
            if self.episode.done or self.episode.watching:
                break
            self.episode.step(action)
        return self

    def wait(self):
        self.move(self.hands.rest(10_000))
        record = self.episode.record()
        self.verdict = record.checkpoints[self.number]
        return self.verdict.outcome, record.failure_mode


def test_the_right_choice_carried_through_is_passed():
    trial = Trial("moved-between-drawers")
    assert trial.do(*trial.right).wait() == ("passed", None)
    assert trial.verdict.committed and trial.verdict.chosen in trial.verdict.expected


def test_the_right_choice_left_unfinished_is_fumbled():
    trial = Trial("moved-between-drawers")
    assert trial.do(trial.right[0]).wait() == ("fumbled", "execution_failure")


@pytest.mark.parametrize(
    ("task", "number", "mode"),
    [
        ("moved-between-drawers", 0, "storage_failure"),
        ("put-back", 1, "stale_memory"),
        ("buffered-swap", 2, "compression_collapse"),
        ("pointed-out", 0, "reference_drift"),
    ],
)
def test_a_wrong_commit_ends_the_episode_and_is_named(task, number, mode):
    trial = Trial(task, number)
    assert trial.do(*trial.wrong[0], *trial.right).wait() == ("wrong", mode)
    assert {later.outcome for later in trial.episode.record().checkpoints[number + 1 :]} <= {"unreached"}


@pytest.mark.parametrize("task", ["pointed-out", "stove-cycle"])
def test_what_was_right_earlier_is_stale(task):
    trial = Trial(task, 1)
    assert trial.do(*trial.stale[0]).wait() == ("stale", "stale_memory")


def test_standing_still_is_idle_and_uses_the_whole_limit():
    trial = Trial("pointed-out")
    limit = trial.episode.act.limit
    assert trial.wait() == ("idle", "no_attempt")
    assert trial.episode.record().steps == limit and trial.verdict.chosen is None


def test_never_getting_hold_of_the_item_leaves_the_choice_of_place_unreached():
    assert Trial("buffered-swap").wait() == ("unreached", "execution_failure")


def test_without_a_commit_the_first_attempt_stands_for_the_choice():
    trial = Trial("pointed-out")
    assert trial.slip(trial.wrong[0][0]).slip(trial.right[0]).wait() == ("wrong", "reference_drift")
    assert not trial.verdict.committed
    trial = Trial("pointed-out")
    assert trial.slip(trial.right[0]).slip(trial.wrong[0][0]).wait() == ("fumbled", "execution_failure")


def grab_at(trial, point, steps=12):
    """Come down with open fingers, and close them there for so many steps."""
    trial.move(
        action for _ in range(30) for action in trial.hands.step_toward(point + np.array([0, 0, 0.12]))
    )
    while trial.episode.world.hand[2] > point[2] + 0.015 and not trial.episode.done:
        trial.move(trial.hands.step_toward(point))
    return trial.move([np.array([0, 0, 0, 0, 0, 0, 1.0])] * steps + [np.array([0, 0, 0, 0, 0, 0, -1.0])])


@pytest.mark.parametrize(
    ("right", "short", "outcome"), [(True, 0.07, "fumbled"), (False, 0.07, "wrong"), (True, 0.11, "idle")]
)
def test_a_grab_that_falls_short_is_an_attempt_at_what_it_was_meant_for(right, short, outcome):
    trial = Trial("pointed-out")
    target = (trial.right if right else trial.wrong[0])[0].target(trial.episode.world)
    assert grab_at(trial, target + np.array([short, 0, 0]), steps=2).wait()[0] == outcome
    assert not trial.verdict.committed


def test_a_grab_between_two_options_is_an_attempt_at_neither_and_nor_is_a_later_miss():
    trial = Trial("pointed-out")
    first, second = sorted(
        (option[0].target(trial.episode.world) for option in trial.choices.values()), key=lambda p: p[1]
    )[:2]
    grab_at(trial, 0.55 * first + 0.45 * second + np.array([0.05, 0, 0]))
    trial.move([np.array([0, 0, 0, 0, 0, 0, -1.0])] * 10)
    assert grab_at(trial, second + np.array([0.07, 0, 0])).wait()[0] == "idle"


def test_a_grab_that_begins_between_two_options_and_brushes_one_is_no_attempt():
    trial = Trial("pointed-out")
    world, subtasks = trial.episode.world, [option[0] for option in trial.choices.values()]
    first, second = sorted(subtasks, key=lambda subtask: subtask.target(world)[1])[:2]
    point = (first.target(world) + second.target(world)) / 2 + np.array([0.0, 0, 0.015])
    grab_at(trial, point, steps=0)
    brushed = 0
    for _ in range(9):
        trial.move([np.array([0, 0.7, 0, 0, 0, 0, 1.0])])
        brushed += second.attempted(world)
    assert brushed >= 3
    trial.move([np.array([0, 0, 1.0, 0, 0, 0, 1.0])] * 12)
    assert trial.wait()[0] == "idle"


@pytest.mark.parametrize(("stay", "outcome"), [(0, "idle"), (12, "wrong")])
def test_open_fingers_that_stay_at_an_option_are_an_attempt(stay, outcome):
    trial = Trial("pointed-out")
    world, subtask = trial.episode.world, trial.wrong[0][0]
    trial.move(
        action
        for _ in range(30)
        for action in trial.hands.step_toward(subtask.target(world) + np.array([0, 0, 0.1]))
    )
    while not subtask.hovered(world):
        trial.move(trial.hands.step_toward(subtask.target(world)))
    trial.move([*[np.array([0, 0, 0, 0, 0, 0, -1.0])] * stay, *[np.array([0, 0, 1.0, 0, 0, 0, -1.0])] * 12])
    assert trial.wait()[0] == outcome


def test_a_commit_overrules_an_attempt():
    trial = Trial("pointed-out")
    assert trial.slip(trial.wrong[0][0]).do(*trial.right).wait() == ("passed", None)


def test_a_nudge_at_a_drawer_is_no_commit():
    trial = Trial("moved-between-drawers")
    drawer = trial.wrong[0][0].control
    trial.move(trial.hands.operate(drawer, 0.012))
    assert trial.episode.world[drawer.part.name][0] > 0.005
    assert trial.do(*trial.right).wait() == ("passed", None)


def test_an_item_that_is_not_let_go_is_not_placed():
    trial = Trial("pointed-out")
    fetch = trial.right[0]
    assert trial.slip(Put(fetch.item, fetch.place)).wait() == ("fumbled", "execution_failure")


def test_pushing_a_cup_aside_counts_as_lifting_it():
    trial = Trial("shell-game")
    cup, hands = trial.wrong[0][0].item, trial.hands
    behind = cup.grip.point(trial.episode.world) - np.array([0.06, 0, 0.005])
    trial.move(hands._approach(lambda: behind, 0.0, 1.0)).move(
        hands._go(behind + np.array([0.1, 0, 0]), 0.01)
    )
    assert trial.wait()[0] == "wrong" and trial.verdict.committed


def test_a_required_subtask_left_undone_is_an_execution_failure():
    trial = Trial("stove-cycle")
    assert trial.do(*trial.right).wait() == ("passed", "execution_failure")
    assert trial.episode.record().checkpoints[1].outcome == "unreached"


def test_the_act_is_not_over_while_an_earlier_item_is_out_of_place():
    trial = Trial("restore-layout")
    puts = [d.checkpoint.options[d.right[0]][0] for d in trial.episode.spec.decisions]
    spare = next(o[0].place for o in trial.choices.values() if o[0].place not in [put.place for put in puts])
    trial.episode.extend_time_limit(300)
    trial.do(*puts[:2], Put(puts[0].item, spare), puts[2]).move(trial.hands.rest(20))
    assert [v.outcome for v in trial.episode.judge.verdicts] == ["passed"] * 3 and not trial.episode.done
    trial.do(puts[0]).wait()
    assert trial.episode.record().success


@pytest.mark.parametrize("task", ["count-flashes", "microwave-cycles"])
@pytest.mark.parametrize("times", [0, 6])
def test_a_count_that_is_no_option_is_wrong(task, times):
    trial = Trial(task)
    trial.episode.extend_time_limit(200)
    right = trial.right[0]
    assert trial.do(Repeat(right.button, right.counted, times)).wait()[0] == "wrong"
    assert trial.verdict.chosen == str(times)


def test_a_count_commits_only_at_the_bell():
    trial = Trial("count-flashes")
    assert trial.do(*[Press(trial.right[0].counted)] * trial.right[0].times).wait() == ("idle", "no_attempt")


def test_any_of_several_right_options_passes_and_changes_the_next_answer():
    for first in range(2):
        trial = Trial("check-drawers")
        right = trial.episode.judge.active.right
        drawer = trial.choices[right[first]][0].control
        assert trial.do(Open(drawer), Shut(drawer)).wait() == ("passed", None)
        while trial.episode.watching:
            trial.episode.step()
        assert trial.episode.judge.active.right == (right[1 - first],)


def test_the_expert_tries_again_after_losing_its_grip():
    trial = Trial("pointed-out")
    episode, driver = trial.episode, ScriptedExecutor(trial.episode)
    assert isinstance(trial.right[0], Fetch)
    carton = trial.right[0].item.name
    while episode.world[carton][2] < 0.901:
        episode.step(driver.action())
    actions = (driver.action() for _ in range(1000))
    trial.move([0, 0, 0, 0, 0, 0, -1] for _ in islice(actions, 10))
    assert not episode.world.fingers_on(carton)
    assert trial.move(actions).wait() == ("passed", None)
