"""The contract that every registered task keeps."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobench import Settings, evaluate
from memobench.audit import run_audit
from memobench.audit.run_audit import audit
from memobench.audit.shortcuts.search import check_shortcuts
from memobench.core.policy import BuiltinPolicy
from memobench.core.taxonomy import FAMILIES, LEVELS, OPERATIONS, SPLITS
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.kit import follow, shuffle
from memobench.process_pool import usable_cores
from memobench.sim import objects
from memobench.tasks.episode_spec import Watch
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import EpisodeKey

SUITE = select_tasks()
each_task = pytest.mark.parametrize("task", SUITE, ids=lambda task: task.name)


def failures(result):
    return [(each.task, finding) for each in result.tasks for finding in each.findings if not finding.passed]


def test_the_suite_is_as_large_as_the_papers():
    templates = [(task.family, template.operation) for task in SUITE for template in task.templates()]
    assert len(SUITE) == 30 and len(templates) >= 84 and len(objects.KINDS) >= 29
    assert min(Counter(operation for _, operation in templates).values()) >= 20
    assert set(templates) == {(family, operation) for family in FAMILIES for operation in OPERATIONS}
    firsts = [task.episode_spec(EpisodeKey(task.name, "standard", "test", 0)).segments[0] for task in SUITE]
    assert sum(bool(watch.events) for watch in firsts) >= 26


@each_task
def test_a_task_passes_a_small_audit(task, monkeypatch):
    """The search for shortcuts needs hundreds of scripts, so it is left to the full audit."""
    monkeypatch.setattr(
        run_audit, "_CHECKS", [check for check in run_audit._CHECKS if check is not check_shortcuts]
    )
    assert not failures(audit([task], Settings(), episodes=1, scripts=60))


@each_task
def test_no_two_scenes_are_alike_within_or_across_splits(task):
    keys = [
        EpisodeKey(task.name, "standard", split, scene * task.twins("standard"))
        for split in SPLITS
        for scene in range(5)
    ]
    specs = [task.episode_spec(key) for key in keys]
    fixtures = [
        b"".join(spec.start[b.name].tobytes() for b in spec.scene.bodies if not b.mass) for spec in specs
    ]
    assert len(set(fixtures)) == len(keys)


@each_task
def test_a_higher_level_has_more_options_or_a_longer_video(task):
    def demand(level):
        spec = task.episode_spec(EpisodeKey(task.name, level, "test", 0))
        moves = [
            animation for each in spec.segments if isinstance(each, Watch) for animation in each.animations
        ]
        steps = sum(animation.steps for animation in moves if animation.at(1.0))  # Pauses vary by scene.
        return sum(len(decision.checkpoint.options) for decision in spec.decisions), steps

    easy, standard, hard = map(demand, LEVELS)
    assert easy < standard < hard


@pytest.mark.parametrize("task", [task for task in SUITE if task.version > 1], ids=lambda task: task.name)
def test_a_timetable_varies_by_scene_but_not_between_twins(task):
    def timetable(index):
        spec = task.episode_spec(EpisodeKey(task.name, "standard", "test", index))
        return tuple(decision.watch_steps for decision in spec.decisions)

    twins = task.twins("standard")
    assert len({timetable(twins * scene) for scene in range(6)}) >= 4
    assert len({timetable(index) for index in range(twins)}) == 1


def test_some_hard_episodes_run_past_two_thousand_steps():
    record, _ = run_episode(
        select_tasks("empty-drawer")[0], 0, BuiltinPolicy(Expert()), Settings(level="hard")
    )
    assert record.success and record.steps + record.watch_steps > 2000


@given(st.randoms(), st.integers(3, 5), st.integers(0, 2), st.integers(0, 2), st.integers(1, 8))
def test_a_shuffle_ends_where_it_is_meant_to(rng, places, start, end, count):
    swaps, row = shuffle(rng, range(places), start, end, count), list(range(places))
    for a, b in swaps:
        row[a], row[b] = row[b], row[a]
    assert len(swaps) == count and row[end] == start and follow(start, swaps) == end


@pytest.mark.full
@pytest.mark.parametrize(("level", "episodes"), [("standard", 12), ("easy", 3), ("hard", 3)])
def test_the_full_audit_passes(level, episodes):
    assert not failures(audit(SUITE, Settings(level=level), episodes, scripts=240, workers=usable_cores()))


@pytest.mark.full
@pytest.mark.parametrize(
    ("level", "episodes", "overall", "each"),
    [("standard", 50, 0.99, 0.96), ("easy", 10, 0.95, 0), ("hard", 10, 0.95, 0)],
)
def test_the_expert_succeeds_over_the_protocol(tmp_path, level, episodes, overall, each):
    run = evaluate("expert", tmp_path, episodes=episodes, settings=Settings(level=level), progress=False)
    wins = Counter(record.task for record in run.records if record.success)
    assert run.complete and wins.total() >= overall * run.planned
    assert min(wins[task.name] for task in SUITE) >= each * episodes
