"""The test over seeds and scenes, against SciPy and in simulation."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from synthetic_runs import episodes, run_of
from synthetic_seeds import seed_run

from memobench.metrics.group_comparison import compare_groups
from memobench.metrics.seed_test import SceneCounts, least_p, seed_test, t_test
from memobench.metrics.summary import summarize
from memobench.results.groups import make_group

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "seed_test.py"))


def method(hits, trials=100):
    hits = np.array(hits, float)
    return [SceneCounts(hits, np.full_like(hits, trials), 1.0)]


def level(rates, scenes=12):
    """Seeds that do equally well in every scene."""
    return method([[rate] * scenes for rate in rates])


def group(name, skills, **more):
    runs = [seed_run(s, f"{name}{n}", draw=[n, *name.encode()], **more) for n, s in enumerate(skills)]
    return make_group(name, runs)


def test_where_scenes_do_not_matter_it_is_welchs_test_with_fewer_degrees_of_freedom():
    a, b = [41, 55, 48, 52], [60, 83, 71, 58]
    ours, theirs = seed_test(level(a), level(b)), stats.ttest_ind(b, a, equal_var=False)
    halfway, error = stats.t((3 + theirs.df) / 2), 0.19 / theirs.statistic
    assert ours.p == pytest.approx(2 * halfway.sf(theirs.statistic))
    assert (ours.low, ours.high) == pytest.approx(0.19 + error * halfway.ppf([0.025, 0.975]))


def test_where_seeds_agree_the_variance_is_that_of_a_paired_test_over_scenes():
    a, b = np.random.default_rng(0).integers(0, 100, (2, 20))
    ours = t_test(method([a] * 30), method([b] * 30))
    assert ours.p == pytest.approx(stats.ttest_rel(b, a).pvalue)


def test_one_dead_seed_in_three_shows_no_difference():
    found = compare_groups(group("a", [0, 1, 1]), group("b", [1, 1, 1])).overall["sr"]
    assert (found.a.values, found.value) == ((0, 1, 1), pytest.approx(1 / 3))
    assert found.p == pytest.approx(0.4226, abs=1e-4) and not found.clear


def test_a_perfect_split_is_as_likely_as_all_or_nothing_seeds_make_it():
    result = compare_groups(group("a", [0] * 3), group("b", [1] * 3))
    found = result.overall["sr"]
    assert found.clear and found.p == found.p_holm == 2 / 2**6 and found.low < 1
    assert not any(d.clear for rates in result.tasks.values() for d in rates.values())
    assert least_p(3, 5) == pytest.approx(max(2 * q**3 * (1 - q) ** 5 for q in np.linspace(0, 1, 801)))


def test_many_seeds_cannot_make_up_for_few_scenes():
    few = {"tasks": {"t": "object"}, "count": 12}
    found = compare_groups(group("a", [0] * 8, **few), group("b", [1] * 8, **few)).overall["sr"]
    assert (found.scenes, found.p, found.clear) == (3, 2 / 2**3, False)


def test_two_seeds_get_a_difference_and_no_test():
    found = compare_groups(group("a", [0] * 2), group("b", [1] * 5)).overall["sr"]
    assert (found.value, found.p, found.low, found.clear) == (1, None, None, False)


def test_each_seeds_rate_is_that_of_its_own_report():
    def uneven(name):
        outcomes = np.random.default_rng(list(name.encode())).choice(["passed passed", "passed", "wrong"], 24)
        records = [
            *episodes(outcomes[:8], ["storage", "update"], task="t"),
            *episodes(outcomes[8:16], ["storage"] * 2, task="u", twins=2),
            *episodes(outcomes[16:], ["storage", "update"], task="v", family="object", twins=3),
        ]
        return run_of(records, name=name)

    a, b = (make_group(name, [uneven(name + seed) for seed in "012"]) for name in "ab")
    for name, found in compare_groups(a, b).overall.items():
        assert found.b.values == pytest.approx(
            [getattr(summarize(run).overall, name).value for run in b.finals]
        )


@settings(max_examples=40)
@given(st.data(), st.integers(1, 6))
def test_swapping_the_methods_mirrors_the_result(data, scenes):
    counts = arrays(int, st.tuples(st.integers(2, 5), st.just(scenes)), elements=st.integers(0, 2))
    a, b = method(data.draw(counts), 2), method(data.draw(counts), 2)
    forth, back = seed_test(a, b), seed_test(b, a)
    assert 0 < forth.p <= 1 and -1 <= forth.low < forth.high <= 1
    assert (forth.p, forth.low, forth.high) == pytest.approx((back.p, -back.high, -back.low), abs=1e-6)


@pytest.mark.full
@pytest.mark.parametrize("seeds", [(3, 3), (5, 5)])
@pytest.mark.parametrize("null", SIMULATION["NULLS"])
def test_a_true_null_is_rejected_at_most_6_times_in_100(null, seeds):
    assert SIMULATION["rejected"](SIMULATION["NULLS"][null], seeds, 4000) <= SIMULATION["TARGET"]


def test_the_simulation_can_tell_a_bad_test_and_a_real_difference():
    rejected, scenes = (
        SIMULATION["rejected"],
        SIMULATION["NULLS"]["Each method has its own scenes, in every seed"],
    )
    assert rejected(scenes, (3, 3), 100, SIMULATION["welch"]) > 0.3 > 0.1 > rejected(scenes, (3, 3), 100)
    assert rejected(SIMULATION["EFFECTS"]["40 points, seeds spread by 10"], (3, 3), 20) > 0.6
