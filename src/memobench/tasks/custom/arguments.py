"""Checks the names, numbers and colours with which a user describes an object or a fixture."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real

from memobench.core.scene import Colour, Vec3
from memobench.errors import BenchmarkError
from memobench.sim.shapes import BLACK, COLOURS, GREY

ColourLike = str | Sequence[float]
"""A colour's name, or its red, green and blue from 0 to 1."""

_NAMED = COLOURS | {"black": BLACK, "grey": GREY, "gray": GREY, "orange": (1.0, 0.5, 0.05)}


def checked_name(value: object, example: str) -> str:
    """Returns a name that instructions can use, and that is safe as the name of a channel."""
    if not isinstance(value, str) or not value.strip() or not value.isprintable() or set(value) & set("#:{}"):
        raise BenchmarkError(
            f"{value!r:.60} cannot be a name. Give words such as {example!r}, without #, : or braces."
        )
    return value


def checked_positive(argument: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise BenchmarkError(f"`{argument}` is {value!r}. Give a number above 0.")
    return float(value)


def checked_numbers(what: str, value: object, count: int, form: str) -> list[float]:
    """Returns `count` finite numbers. `what` and `form` word the message."""
    numbers = list(value) if isinstance(value, Iterable) else []
    if len(numbers) != count or not all(isinstance(one, Real) and math.isfinite(one) for one in numbers):
        raise BenchmarkError(f"{what} is {value!r}. Give {form}.")
    return [float(one) for one in numbers]


def checked_vector(argument: str, value: object, unit: str = "metres") -> Vec3:
    x, y, z = checked_numbers(f"`{argument}`", value, 3, f"x, y and z in {unit}")
    return x, y, z


def checked_colour(value: object) -> Colour:
    if isinstance(value, str) and value.lower() in _NAMED:
        return _NAMED[value.lower()]
    form = f"red, green and blue from 0 to 1, or one of {', '.join(_NAMED)}"
    red, green, blue = rgb = checked_numbers("The colour", value, 3, form)
    if not 0 <= min(rgb) <= max(rgb) <= 1:
        raise BenchmarkError(f"The colour is {value!r}. Give {form}.")
    return red, green, blue
