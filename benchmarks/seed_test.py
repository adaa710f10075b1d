"""Measures how often the test over seeds rejects a true null, and how often it finds a real difference.

    python benchmarks/seed_test.py [TRIALS]

It prints the tables of docs/seeds.md, and exits with 1 if a null's rate is over the target.
"""

import sys
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit, stdtr

from memobench.metrics.comparison import SIGNIFICANCE
from memobench.metrics.seed_test import SceneCounts, least_p, seed_rates, seed_test, t_test

TARGET = 0.06
SEEDS = ((3, 3), (5, 5), (3, 5), (3, 10))
TWINS = 4


def bell(mean, sd):
    return lambda random, seeds, tasks: random.normal(mean, sd, (seeds, 1))


def all_or_nothing(share, low=0.0, high=1.0, *, by_task=False):
    def draw(random, seeds, tasks):
        return np.where(random.random((seeds, tasks if by_task else 1)) < share, high, low)

    return draw


def near_ceiling(random, seeds, tasks):
    return expit(random.normal(2.5, 1.5, (seeds, 1)))


@dataclass(frozen=True)
class Case:
    """`a` and `b` draw each seed's chance of success."""

    a: object
    b: object
    shared: float = 0.15
    """A scene is this much easier or harder for every run."""
    suited: float = 0.0
    """A scene is this much easier or harder for all the seeds of one method."""
    size: tuple = field(default=(4, 12))
    """The tasks, and the scenes of each."""

    def draw(self, random, seeds):
        common = self.shared * random.choice((-1, 1), self.size)
        methods = []
        for skill, count in zip((self.a, self.b), seeds, strict=True):
            chance = np.clip(skill(random, count, self.size[0]), 0, 1)[:, :, None]
            ease = common + self.suited * random.choice((-1, 1), self.size)
            # Scaled by the room that is left, a scene's effect keeps the mean as it is.
            hits = random.binomial(TWINS, chance + 2 * np.minimum(chance, 1 - chance) * ease).astype(float)
            trials = np.full_like(hits[:, 0], TWINS)
            methods.append([SceneCounts(hits[:, t], trials, 1 / self.size[0]) for t in range(self.size[0])])
        return methods


def alike(skill, **more):
    return Case(skill, skill, **more)


NULLS = {
    "Seeds alike": alike(bell(0.5, 0)),
    "Seeds spread by 10 points": alike(bell(0.5, 0.1)),
    "Spreads of 15 and 7 points": Case(bell(0.5, 0.15), bell(0.5, 0.07)),
    "Spreads of 20 and 0 points": Case(bell(0.5, 0.2), bell(0.5, 0)),
    "Skewed, near 100%": alike(near_ceiling),
    "All or nothing, half of the seeds": alike(all_or_nothing(0.5)),
    "All or nothing, 7 seeds in 10": alike(all_or_nothing(0.7)),
    "At 25% or at 95%": alike(all_or_nothing(0.5, 0.25, 0.95)),
    "All or nothing in each task": alike(all_or_nothing(0.5, by_task=True)),
    "Each method has its own scenes, in every seed": alike(bell(0.5, 0), shared=0, suited=0.5),
    "The same, on 10 scenes": alike(bell(0.5, 0), shared=0, suited=0.5, size=(1, 10)),
    "Scenes suit a method, and seeds spread by 5": alike(bell(0.5, 0.05), suited=0.3),
}
"""The means are equal. With unequal numbers of seeds, the method with fewer has the wider spread."""
BEYOND = {
    "All or nothing, against a steady 50%": Case(all_or_nothing(0.5), bell(0.5, 0.02)),
    "Fails in 1 seed of 5, against a steady 80%": Case(all_or_nothing(0.8), bell(0.8, 0.02)),
}
"""The means are equal, but a method's few seeds often all look alike. No test can then tell."""
EFFECTS = {
    f"{gain} points, seeds spread by {sd}": Case(bell(0.4, sd / 100), bell(0.4 + gain / 100, sd / 100))
    for gain, sd in ((10, 2), (10, 5), (20, 5), (20, 10), (40, 10))
} | {"Learns in 9 seeds of 10, against 1": Case(all_or_nothing(0.1, 0.25), all_or_nothing(0.9, 0.25))}


def ours(a, b):
    """`seed_test` never gives a lower p than `t_test`, which is quicker, and so is asked first."""
    floor = least_p(len(a[0].hits), len(b[0].hits))
    return t_test(a, b).p < SIGNIFICANCE and max(seed_test(a, b).p, floor) < SIGNIFICANCE


def welch(a, b):
    """Welch's t-test on the seeds' rates alone."""
    x, y = seed_rates(a), seed_rates(b)
    parts = np.array([x.var(ddof=1) / len(x), y.var(ddof=1) / len(y)])
    if parts.sum() < 1e-24:
        return abs(y.mean() - x.mean()) > 1e-12
    freedom = parts.sum() ** 2 / np.sum(parts**2 / [len(x) - 1, len(y) - 1])
    return 2 * stdtr(freedom, -abs(y.mean() - x.mean()) / np.sqrt(parts.sum())) < SIGNIFICANCE


def rejected(case, seeds, trials, test=ours, draw=1):
    """Returns the share of simulated comparisons in which the test finds a difference."""
    random = np.random.default_rng([draw, *seeds])
    return sum(bool(test(*case.draw(random, seeds))) for _ in range(trials)) / trials


def table(title, cases, trials):
    """Prints a table, and returns the highest rate of our test in it."""
    columns = {f"{a} and {b} seeds": partial(rejected, seeds=(a, b)) for a, b in SEEDS}
    columns["Welch, 3 and 3"] = partial(rejected, seeds=(3, 3), test=welch)
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    highest = 0.0
    for name, case in cases.items():
        rates = [measure(case, trials=trials) for measure in columns.values()]
        print(f"| {name} | {' | '.join(f'{100 * rate:.1f}' for rate in rates)} |", flush=True)
        highest = max(highest, *rates[: len(SEEDS)])
    return highest


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 4000
    worst = table("No difference", NULLS, trials)
    table("Equal means only", BEYOND, trials // 10)
    table("A real difference", EFFECTS, trials // 10)
    sys.exit(worst > TARGET)
