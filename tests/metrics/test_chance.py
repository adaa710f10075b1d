import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from memobench.metrics.chance import p_above_chance


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (5, 12), (12, 12), (5100, 20000)])
def test_one_chance_is_the_binomial_test(hits, n):
    expected = binomtest(hits, n, 0.25, alternative="greater").pvalue
    assert p_above_chance([i < hits for i in range(n)], [0.25] * n) == pytest.approx(expected)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 1 / 3, 0.5, 1])), max_size=8))
def test_mixed_chances_agree_with_listing_every_outcome(choices):
    hits, chances = [hit for hit, _ in choices], [chance for _, chance in choices]
    expected = sum(
        math.prod(chance if hit else 1 - chance for hit, chance in zip(outcome, chances, strict=True))
        for outcome in itertools.product([False, True], repeat=len(hits))
        if sum(outcome) >= sum(hits)
    )
    assert p_above_chance(hits, chances) == pytest.approx(expected)


@pytest.mark.parametrize("chances", [[], [1.5], [math.nan]])
def test_bad_chances_are_refused(chances):
    with pytest.raises(ValueError, match="chance"):
        p_above_chance([True], chances)
