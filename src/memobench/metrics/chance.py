"""Whether choices are right more often than guessing would make them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy


def p_above_chance(hits: Sequence[bool], chances: Sequence[float]) -> float:
    """The probability that independent guesses, each right with its own chance, get at least as many hits.

    The test is exact and one-sided, and gives 1 where there are no choices. It errs on the safe side for
    twins: a policy without memory gives them all one answer, so its hits vary less than independent ones.
    """
    if len(hits) != len(chances):
        raise ValueError(f"There are {len(hits)} hits and {len(chances)} chances; give one chance for each.")
    distribution = np.ones(1)
    for chance, n in Counter(chances).items():
        if not 0 <= chance <= 1:
            raise ValueError(f"A chance is {chance}; it must be from 0 to 1.")
        k = np.arange(n + 1)
        ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        distribution = np.convolve(distribution, np.exp(ways + xlogy(k, chance) + xlog1py(n - k, -chance)))
    return float(min(1.0, distribution[sum(map(bool, hits)) :].sum() / distribution.sum()))
