"""Shuffles of a row that end where a task wants them to."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

_T = TypeVar("_T")


def follow(start: _T, swaps: Iterable[tuple[_T, _T]]) -> _T:
    """Where the thing at `start` is after the swaps."""
    for a, b in swaps:
        start = b if start == a else a if start == b else start
    return start


def shuffle(rng: random.Random, places: Sequence[_T], start: _T, end: _T, count: int) -> list[tuple[_T, _T]]:
    """`count` swaps among three or more places, which take `start` to `end`.

    Only the first is steered. The rest are drawn blindly, so how a shuffle ends says nothing of the answer.
    """
    random_swaps = [(a, b) for a, b in (rng.sample(places, 2) for _ in range(count - 1))]
    others = [place for place in rng.sample(places, len(places)) if place != start]
    via = follow(end, reversed(random_swaps))
    return [(others[0], others[1]) if via == start else (start, via), *random_swaps]
