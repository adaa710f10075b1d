import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint
from synthetic_runs import episode

from memobench.metrics.intervals import Stratum, estimate
from memobench.metrics.rates import mean_rate, successes

TWINS = 4
TRIALS = 2000


def alike(random, truth, scenes, correlation):
    """Each scene has a difficulty of its own, which its twins share."""
    size = 1 / correlation - 1
    return random.binomial(TWINS, random.beta(truth * size, (1 - truth) * size, scenes))


def opposed(random, truth, scenes, _):
    """No memory: one answer for all twins, which is right for exactly one, and then may be fumbled."""
    return random.binomial(1, truth * TWINS, scenes)


def coverage(draw, truths, scenes, correlation):
    random, truth = np.random.default_rng(0), np.mean(truths)
    rates = (
        estimate(
            [Stratum([(int(hits), TWINS) for hits in draw(random, p, scenes, correlation)]) for p in truths]
        )
        for _ in range(TRIALS)
    )
    return np.mean([rate.low <= truth <= rate.high for rate in rates])


@pytest.mark.parametrize("correlation", [0.001, 0.3, 0.8])
@pytest.mark.parametrize(
    ("truths", "scenes"),
    [([0.1], 13), ([0.3], 13), ([0.5], 13), ([0.85], 13), ([0.6], 50), ([0.05, 0.3, 0.6, 0.9], 13)],
)
def test_intervals_cover_the_truth_when_twins_are_alike(truths, scenes, correlation):
    assert 0.92 <= coverage(alike, truths, scenes, correlation) <= 0.98


@pytest.mark.parametrize(("truths", "scenes"), [([0.12], 13), ([0.12], 50), ([0.05, 0.1, 0.15, 0.2], 13)])
def test_intervals_cover_the_truth_when_twins_are_opposed(truths, scenes):
    assert 0.92 <= coverage(opposed, truths, scenes, None) <= 0.98


def test_tasks_at_opposite_ends_do_not_hide_each_others_error():
    assert coverage(alike, [0.1, 0.999], 13, 0.9) >= 0.92


def test_the_simulation_would_catch_an_interval_that_ignores_scenes():
    hits = alike(np.random.default_rng(0), 0.5, (TRIALS, 13), 0.8).sum(axis=1)
    low, high = proportion_confint(hits, 13 * TWINS, method="wilson")
    assert np.mean((low <= 0.5) & (high >= 0.5)) < 0.85


def test_records_are_grouped_by_their_scene():
    def width(twins):
        records = [episode(i, "passed" if i < 24 else "wrong", ["storage"], twins=twins) for i in range(48)]
        rate = mean_rate(records, successes)
        return rate.high - rate.low

    assert width(4) == pytest.approx(2 * width(1), rel=0.06)


@pytest.mark.parametrize("hits", [0, 3, 25, 50])
def test_single_trials_agree_with_the_jeffreys_interval(hits):
    rate = estimate([Stratum([(int(i < hits), 1) for i in range(50)])])
    assert (rate.low, rate.high) == pytest.approx(proportion_confint(hits, 50, method="jeffreys"), abs=0.003)


@pytest.mark.parametrize("hits", [0, 1, TWINS])
def test_scenes_that_all_agree_still_get_an_interval_which_narrows(hits):
    rates = [estimate([Stratum([(hits, TWINS)] * scenes)]) for scenes in (1, 4, 13, 200)]
    widths = [rate.high - rate.low for rate in rates]
    assert widths == sorted(widths, reverse=True)
    assert widths[0] > 0.8 and widths[2] > 0.1 and widths[3] > 0.005


scene = st.integers(1, 12).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(
        st.builds(Stratum, st.lists(scene, min_size=1, max_size=8), st.floats(0.1, 9)), min_size=1, max_size=6
    )
)
def test_any_interval_holds_its_value_and_has_width(strata):
    rate = estimate(strata)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1
    assert rate.high - rate.low > 0.001
    assert rate.n == sum(n for stratum in strata for _, n in stratum.scenes)
