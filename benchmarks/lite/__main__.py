"""Chooses the tasks of `lite` on some policies, and measures on others whether it ranks as `core` does.

    python benchmarks/lite [--work build/lite]

It prints the tables of docs/lite.md, and exits with 1 if a correlation misses its target. It resumes.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
from replayed import Episode, lesion, planted, played, read_episodes
from scipy.stats import spearmanr
from trained import prepare, trained_choices

from memobench import Settings, evaluate
from memobench.core.named_suites import find_suite
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.envs.native.agents import LESIONS
from memobench.metrics.rates import chose_right
from memobench.tasks.registry import select_tasks

sys.path.append(str(Path(__file__).parents[1] / "causes"))
from planted_faults import DEVELOPMENT, HELD_OUT

TARGET = 0.9
EPISODES, TASKS_PER_FAMILY, MOST_QUERIES = 12, 3, 0.105
"""Twelve episodes are whole scenes of 2, 3, 4 or 6 twins."""
SEEDS = 2
LIMITS = {"window": (3, 8, 15, 30), "capacity": (1, 2, 3), "decay": (5, 15, 45, 120)}
HELD_OUT_LESIONS = (
    *(spec for spec in LESIONS if spec != "lesion:clumsy"),  # That one is `slips`, which helps to choose.
    *(f"lesion:{kind}={size}" for kind, sizes in LIMITS.items() for size in sizes),
)
CHECKED = ("lesion:window=8", "lesion:no-update+clumsy", "lesion:decay=15")
MEASURES = ("Success rate", "Choice accuracy")


def results(agents, episodes: list[Episode]):
    """Returns (policies, episodes, 3): whether it succeeded, its choices, and its right choices."""
    return np.array([[agent(episode) for episode in episodes] for agent in agents], float)


def fault_results(faults, seeds, episodes):
    strengths = [(name, size) for name, fault in faults.items() for size in (fault.mild, fault.strong)]
    # `aims_off` is a fault of the motions, which cannot be replayed.
    agents = [planted(*one, seed) for one in strengths for seed in range(seeds) if one[0] != "aims_off"]
    return results(agents, episodes)


def scores(found, chosen):
    """Returns (policies, 2): each policy's success rate and choice accuracy on the chosen episodes."""
    successes, made, right = found[:, chosen].sum(axis=1).T
    return np.stack([successes / chosen.sum(), right / made], axis=1)


def part(episodes, tasks, count):
    return np.array([episode.task in tasks and episode.index < count for episode in episodes])


def candidates(episodes):
    """Returns every allowed set of tasks, as rows of 0 and 1 over the tasks of `core`."""
    tasks = select_tasks("core")
    usable = [n for n, task in enumerate(tasks) if EPISODES % task.twins("standard") == 0]
    rows = np.zeros((1, len(tasks)), np.float32)
    for family in FAMILIES:
        picks = [
            np.isin(range(len(tasks)), pick)
            for pick in itertools.combinations(
                [n for n in usable if tasks[n].family == family], TASKS_PER_FAMILY
            )
            if {one.operation for n in pick for one in tasks[n].templates()} == set(OPERATIONS)
        ]
        rows = (rows[:, None] + np.array(picks, np.float32)).reshape(-1, len(tasks))
    queries = np.array([episode.queries for episode in episodes])
    shares = [queries[part(episodes, [task.name], EPISODES)].sum() / queries.sum() for task in tasks]
    return [task.name for task in tasks], rows[rows @ np.float32(shares) <= MOST_QUERIES]


def choose(found, episodes):
    """Returns the allowed set whose two scores are nearest to those on `core`, by their mean square."""
    names, rows = candidates(episodes)
    sums = np.float32([found[:, part(episodes, [name], EPISODES)].sum(axis=1) for name in names])
    truth, errors = scores(found, np.ones(len(episodes), bool)), np.zeros(len(rows))
    for policy, (success, accuracy) in enumerate(truth):
        successes, made, right = (rows @ sums[:, policy]).T
        errors += (successes / (EPISODES * rows[0].sum()) - success) ** 2 + (right / made - accuracy) ** 2
    print(f"The best of {len(rows):,} allowed sets, on {len(found)} policies:")
    return [name for name, taken in zip(names, rows[errors.argmin()], strict=True) if taken]


def check_replays(work, episodes, tasks):
    """Plays a few agents in real physics, and prints how often the replay has the same result."""
    by_key, same = {(episode.task, episode.index): episode for episode in episodes}, []
    for number, spec in enumerate(CHECKED):
        run = evaluate(
            spec, work / f"played-{number}", tasks=tasks, episodes=4, settings=Settings(), workers=1
        )
        replay = lesion(spec)
        for record in run.records:
            made = [one for one in record.checkpoints if one.chosen is not None]
            real = record.success, len(made), sum(map(chose_right, made))
            same.append(replay(by_key[record.task, record.index]) == real)
    print(f"\nThe replay has the result of the real agent in {sum(same)} of {len(same)} played episodes.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--work", type=Path, default=Path("build/lite"))
    work = parser.parse_args().work
    prepare(work)
    episodes = read_episodes(work / "test")
    print(", ".join(choose(fault_results(DEVELOPMENT, SEEDS, episodes), episodes)))

    lite, queries = find_suite("lite"), np.array([episode.queries for episode in episodes])
    chosen, everything = part(episodes, lite.tasks, lite.episodes), np.ones(len(episodes), bool)
    print(f"\nThe expert's queries: {queries[chosen].sum():,} on lite, and {queries.sum():,} on core.\n")
    groups = {
        "Lesions": results(map(lesion, HELD_OUT_LESIONS), episodes),
        "Planted faults": fault_results(HELD_OUT, 1, episodes),
        "Trained policies": np.array(
            [list(map(played, one)) for one in trained_choices(work).values()], float
        ),
    }
    groups["All"] = np.concatenate(list(groups.values()))
    print("| Policies | Number |", *(f"{m}: Spearman | Largest difference |" for m in MEASURES))
    print("|---|--:|--:|--:|--:|--:|")
    for name, found in groups.items():
        pairs = list(zip(scores(found, chosen).T, scores(found, everything).T, strict=True))
        rhos = [spearmanr(*pair).statistic for pair in pairs]
        cells = (
            f"{rho:.3f} | {100 * abs(a - b).max():.0f} points |"
            for rho, (a, b) in zip(rhos, pairs, strict=True)
        )
        print(f"| {name} | {len(found)} |", *cells)
    check_replays(work, episodes, list(lite.tasks))
    return int(min(rhos) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
