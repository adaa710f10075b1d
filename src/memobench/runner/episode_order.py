"""The order in which an evaluation plays its episodes, which keeps the twins of a scene apart.

Each twin has another answer, so a policy whose memory outlasts a reset could rule out those of the twins
that it has just played. Here episodes of other scenes come between them. The order changes no record.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from memobench.results.plan import EpisodeId

MIN_SCENES = 3
"""Tasks that have fewer scenes than this are interleaved with each other."""
MAX_SCENES = 6
"""How many scenes take turns. A worker keeps the last eight compiled, so none is compiled again."""


def spread_twins(keys: Sequence[EpisodeId], twins: Mapping[str, int]) -> list[EpisodeId]:
    """Returns the keys in an order in which a few scenes at a time take turns.

    The twins of a scene keep their order, which `metrics.leaks` relies on.

    Args:
        twins: For each task, how many consecutive episodes share a scene.
    """
    scenes: dict[tuple[str, int], list[EpisodeId]] = defaultdict(list)
    for key in keys:
        scenes[key.task, key.number // twins[key.task]].append(key)
    counts = Counter(task for task, _ in scenes)
    groups: dict[str | None, list[list[EpisodeId]]] = defaultdict(list)
    for (task, _), scene in scenes.items():
        groups[task if counts[task] >= MIN_SCENES else None].append(scene)
    order = []
    for group in groups.values():
        parts = math.ceil(len(group) / MAX_SCENES)
        for part in range(parts):
            together = group[part * len(group) // parts : (part + 1) * len(group) // parts]
            order += [key for turn in zip_longest(*together) for key in turn if key is not None]
    return order
