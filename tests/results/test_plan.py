import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic_runs import episode, run_of

from memobench.core.settings import Settings
from memobench.errors import UsageError
from memobench.results.plan import plan_difference

PLAN = run_of([episode(0, "", task=name) for name in "abcd"], policy="openpi://one:8000", planned=10).plan


@settings(derandomize=True, deadline=None, max_examples=60)
@given(episodes=st.integers(1, 60), parts=st.integers(1, 70), tasks=st.permutations(PLAN.tasks))
def test_shards_divide_the_episodes_whatever_the_order_of_tasks(episodes, parts, tasks):
    plans = [replace(PLAN, episodes=episodes, shard=(part, parts)) for part in range(parts)]
    keys = [key for plan in plans for key in plan.episode_keys()]
    assert sorted(keys) == [(task, index) for task in "abcd" for index in range(episodes)]
    assert all(replace(plan, tasks=tuple(tasks)).indices() == plan.indices() for plan in plans)


def test_stored_shards_keep_their_meaning():
    assert replace(PLAN, shard=(1, 3)).indices() == {
        "a": range(3, 6),
        "b": range(6, 10),
        "c": range(3),
        "d": range(3, 6),
    }


def test_few_episodes_are_spread_over_the_shards():
    assert [len(replace(PLAN, episodes=1, shard=(i, 4)).episode_keys()) for i in range(4)] == [1, 1, 1, 1]


CHANGED_SETTINGS = {
    "seed": 7,
    "split": "val",
    "level": "hard",
    "delay": 2.0,
    "replan": 8,
    "resolution": 256,
    "memory": ("oracle",),
    "granularity": "fine",
    "probe": True,
    "hands": "scripted",
    "observe": "state",
    "perturb": ("noise",),
    "open_book": 0.5,
    "cues": "long",
    "chores": "policy",
    "look": "varied",
    "unseen": ("rooms",),
}


@pytest.mark.parametrize("name", Settings.__struct_fields__)
def test_any_changed_setting_is_a_plan_difference(name):
    other = replace(PLAN, settings=Settings(**{name: CHANGED_SETTINGS[name]}))
    assert plan_difference(PLAN, other).startswith(f"{name} (")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"policy": "expert"}, "policy (openpi://one:8000 against expert)"),
        ({"policy": "openpi://one:8000?profile=libero"}, "policy ("),
        ({"tasks": PLAN.tasks[1:]}, "tasks (a against none)"),
        ({"tasks": (replace(PLAN.tasks[0], version=2), *PLAN.tasks[1:])}, "the version of a (1 against 2)"),
        ({"tasks": (replace(PLAN.tasks[0], checkpoints=()), *PLAN.tasks[1:])}, "the checkpoints of a"),
        ({"episodes": 11}, "episodes (10 against 11)"),
        ({"shard": (0, 2)}, "the number of shards (1 against 2)"),
        ({"versions": {"memobench": "0.2"}}, "the version of memobench (0.1.0 against 0.2)"),
        ({"renderer": "egl: A100"}, "renderer (none against egl: A100)"),
    ],
)
def test_a_difference_names_its_field(change, words):
    assert plan_difference(PLAN, replace(PLAN, **change)).startswith(words)


def test_addresses_and_the_order_of_tasks_are_no_plan_difference():
    assert (
        plan_difference(PLAN, replace(PLAN, policy="openpi://two:1,three:2", tasks=PLAN.tasks[::-1])) is None
    )


@pytest.mark.parametrize(
    "change", [{"episodes": 0}, {"episodes": 10**9}, {"shard": (2, 2)}, {"shard": (-1, 2)}, {"shard": (0, 0)}]
)
def test_impossible_counts_are_refused(change):
    with pytest.raises(UsageError, match=f"`{next(iter(change))}` is"):
        replace(PLAN, **change)
