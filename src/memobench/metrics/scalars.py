"""Flattens the rates of a summary into one dict, for a logger such as TensorBoard."""

from collections.abc import Iterator, Mapping

import msgspec

from memobench.metrics.intervals import Rate

PLAIN_NUMBERS = ("chance",)
"""The fields that are logged although they are not rates."""


def flat_rates(value: object, path: str) -> Iterator[tuple[str, float]]:
    """Yields the path and the value of each rate within `value`. The items of a list are counted from 1."""
    if isinstance(value, Rate):
        yield path, float(value.value)
    elif isinstance(value, float) and path.rpartition("/")[2] in PLAIN_NUMBERS:
        yield path, float(value)
    elif isinstance(value, msgspec.Struct):
        yield from flat_rates(msgspec.structs.asdict(value), path)
    elif isinstance(value, tuple | list):
        yield from flat_rates(dict(enumerate(value, 1)), path)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from flat_rates(part, f"{path}/{key}")
