"""The goal logic and the judge, on synthetic sequences of true atoms."""

from functools import cache

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libero_goals import ATOMS, atom, goals, joined
from libero_policies import TASKS, edit

from memobench.envs.libero.goals import GoalProgress, advance, comes_true
from memobench.envs.libero.judge import GoalJudge
from memobench.envs.libero.task import read_task
from memobench.envs.libero.task_folders import select_folders

A, B, C = ATOMS[:3]
histories = st.lists(st.tuples(st.frozensets(st.sampled_from(ATOMS)), st.integers(1, 12)), max_size=8).map(
    lambda stretches: [true for true, steps in stretches for _ in range(steps)]
)


def verdicts(goal, history):
    progress, found = GoalProgress(), []
    for true in history:
        progress = advance(goal, progress, true.__contains__)
        found.append(progress.holds)
    return found


def by_definition(goal, history):
    """Judges the goal straight from the protocol's definition, by a stateless search of the history."""

    @cache
    def holds(goal, since, step):
        if goal.word.startswith("was"):
            simple = atom({"wasopen": "open", "wasturnedon": "turnon"}[goal.word], *goal.names)
            return any(simple in true for true in history[: step + 1])
        if goal.names:
            return goal in history[step]
        if goal.word != "then":
            parts = [holds(part, since, step) for part in goal.parts]
            return all(parts) if goal.word == "and" else any(parts) if goal.word == "or" else not parts[0]
        for part in goal.parts:
            ends = range(since + 4, step + 1)
            end = next((e for e in ends if all(holds(part, since, t) for t in range(e - 4, e + 1))), None)
            if end is None:
                return False
            since = end + 1
        return True

    return [holds(goal, 0, step) for step in range(len(history))]


@given(goals(), histories)
@settings(max_examples=150)
def test_any_goal_is_judged_as_its_definition_says(goal, history):
    assert verdicts(goal, history) == by_definition(goal, history)


@given(goals(), st.frozensets(st.sampled_from(ATOMS)))
@settings(max_examples=50)
def test_comes_true_agrees_with_stepping_an_unchanging_world(goal, true):
    assert comes_true(goal, true.__contains__) == any(verdicts(goal, [true] * 120))


@pytest.mark.parametrize(
    ("goal", "history", "first"),
    [
        (joined("then", A, B), [{A}] * 5 + [{B}] * 5 + [set()] * 3, 9),
        (joined("then", A, B), [{A}] * 4 + [set()] + [{A}] * 4 + [{B}] * 9, None),
        (joined("then", A, B), [{B}] * 9 + [{A}] * 9, None),
        (joined("then", A, B), [{A, B}] * 12, 9),
        (joined("then", joined("then", A, B), C), [{A}] * 5 + [{B}] * 5 + [{C}] * 12, 18),
        (joined("then", A, joined("then", B, C)), [{B}] * 5 + [{C}] * 5 + [{A}] * 20, None),
        (joined("then", B, atom("wasopen", *A.names)), [{A}] + [{B}] * 12, 10),
        (joined("and", atom("wasopen", *A.names), joined("not", A)), [set(), {A}, set(), set()], 2),
    ],
)
def test_the_step_from_which_a_goal_holds(goal, history, first):
    assert verdicts(goal, history) == [first is not None and t >= first for t in range(len(history))]


def judged(task, history, at_start=()):
    judge = GoalJudge(task, at_start.__contains__)
    for step, true in enumerate(history, 1):
        judge.update(true.__contains__, step)
    return judge


def sample(name, root=TASKS):
    return read_task(*select_folders(root, name))


LIT, BUTTER, OTHER = (
    atom("turnon", "flat_stove_1"),
    atom("on", "butter_1", "plate_1"),
    atom("on", "butter_2", "plate_1"),
)


@pytest.mark.parametrize(
    ("history", "steps", "failures"),
    [
        ([set()], [None, None, None], ["storage_failure"] * 3),
        ([{BUTTER}], [None, None, 1], ["storage_failure"] * 3),
        ([{LIT}], [1, None, None], ["storage_failure", "stale_memory", "stale_memory"]),
        ([{LIT}, set()], [1, 2, None], ["stale_memory", "compression_collapse", "compression_collapse"]),
        ([{BUTTER}, {LIT}, set()], [2, 3, 1], ["execution_failure"] * 3),
        ([{LIT}, set(), {BUTTER}], [1, 2, 3], [None] * 3),
    ],
)
def test_a_failure_is_named_after_the_first_unmet_checkpoint_at_each_level(history, steps, failures):
    judge = judged(sample("warm-the-stove"), history)
    assert [checkpoint.step for checkpoint in judge.checkpoints] == steps
    assert [judge.failure(level) for level in range(3)] == failures


def test_a_sibling_that_fills_the_goal_is_reference_drift_in_the_object_family_alone():
    task = sample("same-butter")
    assert judged(task, [{OTHER}, set()]).failure(1) == "reference_drift"
    assert judged(task, [{OTHER}, {BUTTER}]).failure(1) is None
    assert judged(task, [{OTHER}], at_start={OTHER}).failure(1) == "storage_failure"
    assert judged(msgspec.structs.replace(task, family="spatial"), [{OTHER}]).failure(1) == "storage_failure"


def test_a_sibling_that_an_earlier_checkpoint_asked_for_is_no_drift():
    task = sample("same-butter")
    first = msgspec.structs.replace(task.checkpoints[0], goal=OTHER)
    task = msgspec.structs.replace(task, checkpoints=(first, *task.checkpoints))
    assert judged(task, [{OTHER}]).failure(1) == "storage_failure"


def test_the_region_of_a_sibling_counts_as_that_sibling(tasks):
    folder = tasks / "object" / "same_butter"
    edit(folder / "task_config.bddl", "plate_1 - plate", "plate_1 - plate basket_1 basket_2 - basket")
    regions = "(:regions (contain_region (:target basket_1)) (contain_region (:target basket_2))"
    edit(folder / "task_config.bddl", "(:regions", regions)
    edit(
        folder / "task_config.meta.json",
        '"on", "butter_1", "plate_1"',
        '"in", "butter_1", "basket_1_contain_region"',
    )
    wrong_basket = atom("in", "butter_1", "basket_2_contain_region")
    assert judged(sample("same-butter", tasks), [{wrong_basket}]).failure(1) == "reference_drift"
