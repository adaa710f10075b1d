import json
import re

import msgspec
import numpy as np
import pytest
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests
from synthetic_runs import episodes, run_of, stored

from memobench.errors import UsageError
from memobench.metrics.comparison import compare, difference, shared_episodes
from memobench.metrics.rates import successes


def records_of(wins, **fields):
    return episodes(["passed" if win else "wrong" for win in wins], ["storage"], **fields)


@pytest.mark.parametrize(("gained", "lost", "tolerance"), [(9, 2, 1e-9), (0, 6, 1e-9), (30, 18, 0.01)])
def test_scenes_of_one_episode_give_mcnemars_exact_test(gained, lost, tolerance):
    a = records_of([0] * gained + [1] * lost + [1, 0] * 10, twins=1)
    b = records_of([1] * gained + [0] * lost + [1, 0] * 10, twins=1)
    found = compare(run_of(a), run_of(b)).overall["sr"]
    assert found.p == pytest.approx(binomtest(gained, gained + lost).pvalue, abs=tolerance)
    assert found.value == pytest.approx((gained - lost) / len(a))


def test_twins_that_move_together_count_once():
    found = compare(run_of(records_of([0] * 12)), run_of(records_of([1] * 12))).overall["sr"]
    assert found.p == 2 / 2**3


def test_a_run_differs_from_itself_by_nothing_with_some_doubt():
    run = run_of(records_of([1, 0, 0] * 16))
    found = compare(run, run).overall["sr"]
    assert (found.value, found.p) == (0, 1)
    assert found.low == pytest.approx(-found.high) and found.high > 0.05


@pytest.mark.parametrize("gain", [0, 0.2])
def test_the_interval_covers_and_the_test_keeps_its_level(gain):
    random, found = np.random.default_rng(0), []
    for _ in range(400):
        ease = random.uniform(0, 0.8, 26).repeat(4)
        a, b = (records_of(random.random(26).repeat(4) < ease + extra) for extra in (0, gain))
        found.append(difference(shared_episodes(a, b), successes))
    assert 0.92 <= np.mean([d.low <= gain <= d.high for d in found]) <= 0.98
    rejected = np.mean([d.p < 0.05 for d in found])
    assert rejected > 0.15 if gain else rejected <= 0.05


def test_holms_correction_agrees_with_statsmodels():
    def run(wins):
        return run_of(
            [r for k in wins for r in records_of([1] * wins[k] + [0] * (12 - wins[k]), task=k, twins=1)]
        )

    tasks = compare(run(dict.fromkeys("xyz", 0)), run({"x": 11, "y": 3, "z": 7})).tasks
    found = [d for task in tasks.values() for d in task.values()]
    assert [d.p_holm for d in found] == pytest.approx(multipletests([d.p for d in found], method="holm")[1])


def test_only_shared_episodes_count():
    a = run_of(records_of([1] * 8 + [0] * 8) + records_of([0] * 16, task="u"), name="long")
    result = compare(a, run_of(records_of([1] * 8), replan=20))
    assert (result.shared, result.overall["sr"].a, list(result.tasks)) == (8, 1, ["t"])
    assert result.notes == ("Left out: 24 episodes that only long has.", "The runs also differ in replan.")


def test_an_incomplete_run_gives_no_overall_difference():
    result = compare(run_of(records_of([1] * 8)), run_of(records_of([1] * 7), planned=8))
    assert (result.complete, result.overall, result.tasks["t"]["sr"].n) == (False, {}, 7)


@pytest.mark.parametrize("setting", [{"split": "val"}, {"level": "hard"}, {"probe": True}])
def test_other_episodes_are_refused(setting):
    with pytest.raises(UsageError, match=f"`{next(iter(setting))}` is"):
        compare(run_of(records_of([1])), run_of(records_of([1]), **setting))


def test_another_version_of_a_task_is_refused():
    a = run_of(records_of([1]))
    plan = msgspec.structs.replace(a.plan, tasks=(msgspec.structs.replace(a.plan.tasks[0], version=2),))
    with pytest.raises(UsageError, match="version 2"):
        compare(a, type(a)("b", plan, a.records))


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(UsageError, match="no scored episode in common"):
        compare(run_of(records_of([1])), run_of(records_of([1], task="u")))


def played(accuracies, rng, count=80):
    """Records of an agent with these accuracies at storage and update. A wrong choice ends its episode."""
    storage, update = (rng.random(count) < accuracy for accuracy in accuracies)
    words = [
        "wrong" if not s else "passed passed" if u else "passed wrong"
        for s, u in zip(storage, update, strict=True)
    ]
    return run_of(episodes(words, ["storage", "update"]))


def test_choice_accuracy_counts_only_checkpoints_at_which_both_chose():
    a = episodes(["passed passed", "passed stale", "wrong", "fumbled", "passed idle"], ["storage", "update"])
    b = episodes(
        ["passed wrong", "wrong", "passed passed", "passed passed", "passed passed"], ["storage", "update"]
    )
    found = compare(run_of(a), run_of(b)).choice_accuracy
    assert {name: (d.a, d.b, d.n) for name, d in found.items()} == {
        "overall": (5 / 6, 4 / 6, 6),
        "storage": (0.8, 0.8, 5),
        "update": (1, 0, 1),
    }


def test_a_difference_at_storage_alone_shows_in_mur_but_not_in_update_choices():
    rng = np.random.default_rng(0)
    results = [compare(played((0.95, 0.8), rng), played((0.55, 0.8), rng)) for _ in range(100)]
    assert np.mean([result.overall["mur"].clear for result in results]) > 0.8
    assert np.mean([result.choice_accuracy["storage"].clear for result in results]) > 0.95
    updates = [result.choice_accuracy["update"] for result in results]
    assert np.mean([d.p < 0.05 for d in updates]) <= 0.05
    assert np.mean([d.low <= 0 <= d.high for d in updates]) >= 0.93


@pytest.mark.parametrize(("twins", "tasks", "needed"), [(4, "t", 28), (3, "t", 21), (5, "tu", 20)])
def test_a_sample_that_can_show_nothing_says_how_many_episodes_can(twins, tasks, needed):
    def opposite(count):
        runs = ([r for t in tasks for r in records_of([win] * count, twins=twins, task=t)] for win in (0, 1))
        result = compare(*map(run_of, runs))
        return [*result.overall.values(), *result.choice_accuracy.values()]

    for count in (8, needed - twins):
        assert {(d.clear, d.episodes_needed) for d in opposite(count)} == {(False, needed)}
    assert {(d.clear, d.episodes_needed) for d in opposite(needed)} == {(True, None)}


@pytest.mark.parametrize("format", ["table", "md", "latex", "json", "csv"])
def test_each_format_has_choice_accuracy_and_the_episodes_needed(command, tmp_path, format):
    a, b = (stored(run_of(records_of([win] * 16)), tmp_path / str(win)) for win in (0, 1))
    code, out, _ = command("compare", a, b, "--format", format, "--full")
    assert code == 0 and "no clear difference" not in out
    if format == "json":
        assert json.loads(out)["choice_accuracy"]["storage"]["episodes_needed"] == 28
    elif format == "csv":
        assert re.search(r"(?m)^true,choices,storage,choice_accuracy,0.0,1.0,.*,4,28$", out)
    else:
        assert "Paired choice accuracy" in out
        assert re.search("too small to show any difference in SR and MSR.*episodes 28 or more", out)
