"""Scripted behaviour in real physics, and the verdict that it must get."""

import random
from itertools import chain, islice

import numpy as np
import pytest

from memobench.core.settings import Settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import ScriptedExecutor, demonstrate_until
from memobench.kit import Bell, Fetch, Open, Panel, Press, Put, Shut, counts
from memobench.kit import task as declare
from memobench.tasks.registry import find_task
from memobench.tasks.skills import SkillController
from memobench.tasks.subtasks import Repeat


class CheckpointTrial:
    def __init__(self, task, number=0, index=0):
        task = find_task(task) if isinstance(task, str) else task
        self.env, self.number = NativeEnv(task, index, Settings()), number
        assert demonstrate_until(self.env, number)
        self.skills = SkillController(self.env.world, random.Random(0))
        active = self.env.judge.active
        self.choices = active.checkpoint.choices
        self.right = self.choices[active.right[0]]
        stale = active.checkpoint.stale(active.events, ())
        self.stale = [self.choices[label] for label in stale]
        options = active.checkpoint.options
        self.wrong = [option for label, option in options.items() if label not in {*active.right, *stale}]

    def do(self, *subtasks):
        return self.move(chain.from_iterable(subtask.perform(self.skills) for subtask in subtasks))

    def slip(self, subtask):
        self.skills.slipping = True
        self.do(subtask)
        self.skills.slipping = False
        return self

    def move(self, actions):
        for action in actions:
            if self.env.done or self.env.watching:
                break
            self.env.step(action)
        return self

    def wait(self):
        self.move(self.skills.rest(10_000))
        record = self.env.record()
        self.verdict = record.checkpoints[self.number]
        return self.verdict.outcome, record.failure_mode


def test_the_right_choice_carried_through_is_passed():
    trial = CheckpointTrial("moved-between-drawers")
    assert trial.do(*trial.right).wait() == ("passed", None)
    assert trial.verdict.committed and trial.verdict.chosen in trial.verdict.expected


def test_the_right_choice_left_unfinished_is_fumbled():
    trial = CheckpointTrial("moved-between-drawers")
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
    trial = CheckpointTrial(task, number)
    assert trial.do(*trial.wrong[0], *trial.right).wait() == ("wrong", mode)
    assert {later.outcome for later in trial.env.record().checkpoints[number + 1 :]} <= {"unreached"}


@pytest.mark.parametrize("task", ["pointed-out", "stove-cycle"])
def test_what_was_right_earlier_is_stale(task):
    trial = CheckpointTrial(task, 1)
    assert trial.do(*trial.stale[0]).wait() == ("stale", "stale_memory")


def test_standing_still_is_idle_and_uses_the_whole_limit():
    trial = CheckpointTrial("pointed-out")
    limit = trial.env.act.limit
    assert trial.wait() == ("idle", "no_attempt")
    assert trial.env.record().steps == limit and trial.verdict.chosen is None


def test_never_getting_hold_of_the_item_leaves_the_choice_of_place_unreached():
    assert CheckpointTrial("buffered-swap").wait() == ("unreached", "execution_failure")


def test_without_a_commit_the_first_attempt_stands_for_the_choice():
    trial = CheckpointTrial("pointed-out")
    assert trial.slip(trial.wrong[0][0]).slip(trial.right[0]).wait() == ("wrong", "reference_drift")
    assert not trial.verdict.committed
    trial = CheckpointTrial("pointed-out")
    assert trial.slip(trial.right[0]).slip(trial.wrong[0][0]).wait() == ("fumbled", "execution_failure")


def grasp_at(trial, point, steps=12):
    """Come down with open fingers, and close them there for so many steps."""
    trial.move(
        action for _ in range(30) for action in trial.skills.step_toward(point + np.array([0, 0, 0.12]))
    )
    while trial.env.world.hand[2] > point[2] + 0.015 and not trial.env.done:
        trial.move(trial.skills.step_toward(point))
    return trial.move([np.array([0, 0, 0, 0, 0, 0, 1.0])] * steps + [np.array([0, 0, 0, 0, 0, 0, -1.0])])


@pytest.mark.parametrize(
    ("right", "short", "outcome"), [(True, 0.07, "fumbled"), (False, 0.07, "wrong"), (True, 0.11, "idle")]
)
def test_a_grasp_that_falls_short_is_an_attempt_at_what_it_was_meant_for(right, short, outcome):
    trial = CheckpointTrial("pointed-out")
    target = (trial.right if right else trial.wrong[0])[0].target(trial.env.world)
    assert grasp_at(trial, target + np.array([short, 0, 0]), steps=2).wait()[0] == outcome
    assert not trial.verdict.committed


def test_a_grasp_between_two_options_is_an_attempt_at_neither_and_nor_is_a_later_miss():
    trial = CheckpointTrial("pointed-out")
    first, second = sorted(
        (option[0].target(trial.env.world) for option in trial.choices.values()), key=lambda p: p[1]
    )[:2]
    grasp_at(trial, 0.55 * first + 0.45 * second + np.array([0.05, 0, 0]))
    trial.move([np.array([0, 0, 0, 0, 0, 0, -1.0])] * 10)
    assert grasp_at(trial, second + np.array([0.07, 0, 0])).wait()[0] == "idle"


def test_a_grasp_that_begins_between_two_options_and_brushes_one_is_no_attempt():
    trial = CheckpointTrial("pointed-out")
    world, subtasks = trial.env.world, [option[0] for option in trial.choices.values()]
    first, second = sorted(subtasks, key=lambda subtask: subtask.target(world)[1])[:2]
    point = (first.target(world) + second.target(world)) / 2 + np.array([0.0, 0, 0.015])
    grasp_at(trial, point, steps=0)
    brushed = 0
    for _ in range(9):
        trial.move([np.array([0, 0.7, 0, 0, 0, 0, 1.0])])
        brushed += second.attempted(world)
    assert brushed >= 3
    trial.move([np.array([0, 0, 1.0, 0, 0, 0, 1.0])] * 12)
    assert trial.wait()[0] == "idle"


@pytest.mark.parametrize(("stay", "outcome"), [(0, "idle"), (12, "wrong")])
def test_open_fingers_that_stay_at_an_option_are_an_attempt(stay, outcome):
    trial = CheckpointTrial("pointed-out")
    world, subtask = trial.env.world, trial.wrong[0][0]
    trial.move(
        action
        for _ in range(30)
        for action in trial.skills.step_toward(subtask.target(world) + np.array([0, 0, 0.1]))
    )
    while not subtask.hovered(world):
        trial.move(trial.skills.step_toward(subtask.target(world)))
    trial.move([*[np.array([0, 0, 0, 0, 0, 0, -1.0])] * stay, *[np.array([0, 0, 1.0, 0, 0, 0, -1.0])] * 12])
    assert trial.wait()[0] == outcome


def test_a_commit_overrules_an_attempt():
    trial = CheckpointTrial("pointed-out")
    assert trial.slip(trial.wrong[0][0]).do(*trial.right).wait() == ("passed", None)


def test_a_nudge_at_a_drawer_is_no_commit():
    trial = CheckpointTrial("moved-between-drawers")
    drawer = trial.wrong[0][0].control
    trial.move(trial.skills.operate(drawer, 0.012))
    assert trial.env.world[drawer.part.name][0] > 0.005
    assert trial.do(*trial.right).wait() == ("passed", None)


def test_an_item_that_is_not_let_go_is_not_placed():
    trial = CheckpointTrial("pointed-out")
    fetch = trial.right[0]
    assert trial.slip(Put(fetch.item, fetch.place)).wait() == ("fumbled", "execution_failure")


def test_pushing_a_cup_aside_counts_as_lifting_it():
    trial = CheckpointTrial("shell-game")
    cup, skills = trial.wrong[0][0].item, trial.skills
    behind = cup.grip.point(trial.env.world) - np.array([0.06, 0, 0.005])
    trial.move(skills._approach(lambda: behind, 0.0, 1.0)).move(
        skills._go(behind + np.array([0.1, 0, 0]), 0.01)
    )
    assert trial.wait()[0] == "wrong" and trial.verdict.committed


def test_a_required_subtask_left_undone_is_an_execution_failure():
    trial = CheckpointTrial("stove-cycle")
    assert trial.do(*trial.right).wait() == ("passed", "execution_failure")
    assert trial.env.record().checkpoints[1].outcome == "unreached"


def test_the_act_is_not_over_while_an_earlier_item_is_out_of_place():
    trial = CheckpointTrial("restore-layout")
    puts = [d.checkpoint.options[d.right[0]][0] for d in trial.env.spec.decisions]
    spare = next(o[0].place for o in trial.choices.values() if o[0].place not in [put.place for put in puts])
    trial.env.extend_time_limit(300)
    trial.do(*puts[:2], Put(puts[0].item, spare), puts[2]).move(trial.skills.rest(20))
    assert [v.outcome for v in trial.env.judge.verdicts] == ["passed"] * 3 and not trial.env.done
    trial.do(puts[0]).wait()
    assert trial.env.record().success


@pytest.mark.parametrize("task", ["count-flashes", "microwave-cycles"])
@pytest.mark.parametrize("times", [0, 6])
def test_a_count_that_is_no_option_is_wrong(task, times):
    trial = CheckpointTrial(task)
    trial.env.extend_time_limit(200)
    right = trial.right[0]
    assert trial.do(Repeat(right.button, right.counted, times)).wait()[0] == "wrong"
    assert trial.verdict.chosen == str(times)


@pytest.mark.parametrize(
    ("task", "error"), [("count-flashes", (0.05, 0, 0)), ("microwave-cycles", (0, 0.06, 0))]
)
@pytest.mark.parametrize("extra", [0, 1])
def test_attempts_that_miss_give_the_count_that_was_meant(task, error, extra):
    model, trial = CheckpointTrial(task), CheckpointTrial(task)
    right = trial.right[0]
    trial.env.extend_time_limit(300)
    for action in Repeat(right.button, right.counted, right.times + extra).perform(model.skills):
        if np.linalg.norm(model.env.world.hand[:2] - right.target(model.env.world)[:2]) < 0.05:
            break
        hand = model.env.world.hand + error
        model.env.world.step(action)
        action[:3] += (hand - trial.env.world.hand) / 0.05
        trial.move([action.clip(-1, 1)])
    detector = trial.env.judge.active.detector
    outcome, mode = trial.do(Press(right.button)).wait()
    assert detector.commit == "0" and trial.verdict.chosen == str(right.times + extra)
    assert (outcome, mode == "execution_failure") == (("wrong", False) if extra else ("fumbled", True))


@pytest.mark.parametrize("task", ["lamp-order", "stack-order"])
def test_going_on_to_the_next_step_after_a_miss_is_fumbled(task):
    def play(misses_first):
        trial = CheckpointTrial(task)
        following = trial.choices[trial.env.spec.decisions[1].right[0]]
        return (trial.slip(trial.right[0]) if misses_first else trial).do(*following).wait()[0]

    assert (play(True), play(False)) == ("fumbled", "wrong")


@pytest.mark.parametrize(("task", "aside"), [("lamp-order", (0.045, 0)), ("revised-recipe", (0.04, 0.045))])
def test_going_on_after_a_reach_that_was_too_wide_to_be_an_attempt_is_fumbled(task, aside):
    def play(reaches_for_the_right_one):
        trial = CheckpointTrial(task)
        following, world = trial.choices[trial.env.spec.decisions[1].right[0]], trial.env.world
        other = next(option for option in trial.wrong if option is not following)
        target = (trial.right if reaches_for_the_right_one else other)[0].target(world)
        spot = target + np.array([aside[0], -np.sign(target[1]) * aside[1], 0.01])
        for height, grip, steps in ((0.12, -1, 30), (0, -1, 12), (0, 1, 3), (0.12, 1, 15)):
            for _ in range(steps):
                offset = (spot + np.array([0, 0, height]) - world.hand) / 0.05
                trial.move([np.array([*offset, 0, 0, 0, grip]).clip(-1, 1)])
        assert trial.env.judge.active.detector.attempt is None
        return trial.do(*following).wait()[0]

    assert (play(True), play(False)) == ("fumbled", "wrong")


def test_a_wrong_choice_after_a_miss_is_wrong_if_it_is_no_later_step():
    trial = CheckpointTrial("pointed-out")
    assert trial.slip(trial.right[0]).do(*trial.wrong[0]).wait()[0] == "wrong"


@declare("temporal")
def press_then_count(s):
    red, green = s.add(Panel(["red", "green"], gap=0.11), x=-0.03, y=-0.08).buttons
    bell = s.add(Bell(), x=-0.03, y=0.16).button
    lit = s.vary([red, green])
    s.note("lit", lit.name, f"The {lit.name} lit.", s.helper.flash(lit.lamp))
    s.act("Press the button that lit, and ring. Then press the red one twice, and ring again.")
    options = [[Press(button), Press(bell)] for button in (red, green)]
    s.checkpoint("lit", "storage", "lit", options, ("{answer}.", "The {answer} lit."))
    s.require(*counts(red, [2], bell))


@pytest.mark.parametrize(
    ("rings", "times", "verdict"),
    [
        (False, None, ("fumbled", "execution_failure")),
        (True, None, ("passed", "execution_failure")),
        (True, 1, ("passed", "execution_failure")),
        (True, 2, ("passed", None)),
    ],
)
def test_a_press_or_a_count_that_is_no_choice_must_still_be_made(rings, times, verdict):
    trial = CheckpointTrial(press_then_count)
    count = trial.env.act.entries[-1]
    last = [Repeat(count.button, count.counted, times)] if times else []
    assert trial.do(*trial.right[: 1 + rings], *last).wait() == verdict


def test_a_count_commits_only_at_the_bell():
    trial = CheckpointTrial("count-flashes")
    assert trial.do(*[Press(trial.right[0].counted)] * trial.right[0].times).wait() == ("idle", "no_attempt")


def test_any_of_several_right_options_passes_and_changes_the_next_answer():
    for first in range(2):
        trial = CheckpointTrial("check-drawers")
        right = trial.env.judge.active.right
        drawer = trial.choices[right[first]][0].control
        assert trial.do(Open(drawer), Shut(drawer)).wait() == ("passed", None)
        while trial.env.watching:
            trial.env.step()
        assert trial.env.judge.active.right == (right[1 - first],)


def test_the_expert_tries_again_after_losing_its_grip():
    trial = CheckpointTrial("pointed-out")
    env, executor = trial.env, ScriptedExecutor(trial.env)
    assert isinstance(trial.right[0], Fetch)
    carton = trial.right[0].item.name
    while env.world[carton][2] < 0.901:
        env.step(executor.action())
    actions = (executor.action() for _ in range(1000))
    trial.move([0, 0, 0, 0, 0, 0, -1] for _ in islice(actions, 10))
    assert not env.world.fingers_on(carton)
    assert trial.move(actions).wait() == ("passed", None)
