"""Generates and tracks sequences of swaps, as in a shell game."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def follow(start: _T, swaps: Iterable[tuple[_T, _T]]) -> _T:
    """Tracks one object through a sequence of swaps.

    Args:
        start: The position at which it starts, as any value that can be compared, such as a name.
        swaps: The pairs of positions that exchange their contents, in order.

    Returns:
        The position at which it ends.

    Example:
        follow("left", [("left", "middle"), ("right", "middle")])  # "right"
    """
    for a, b in swaps:
        start = b if start == a else a if start == b else start
    return start


def shuffle(rng: random.Random, places: Sequence[_T], start: _T, end: _T, count: int) -> list[tuple[_T, _T]]:
    """Draws random swaps that take an object from one position to another.

    Only the first swap depends on `end`. The others are drawn at random, so watching only the end of the
    shuffle reveals nothing about the answer.

    Args:
        rng: The random generator, usually `Script.rng`.
        places: Three or more positions.
        start: The position at which the object starts.
        end: The position at which it must end.
        count: The number of swaps, at least 1.

    Returns:
        The swaps in order, as pairs of positions.
    """
    random_swaps = [(a, b) for a, b in (rng.sample(places, 2) for _ in range(count - 1))]
    others = [place for place in rng.sample(places, len(places)) if place != start]
    via = follow(end, reversed(random_swaps))
    return [(others[0], others[1]) if via == start else (start, via), *random_swaps]
