"""The four axes along which a memory's span is measured, and their rungs."""

from dataclasses import dataclass
from typing import Literal

AxisName = Literal["delay", "load", "interference", "visits"]


@dataclass(frozen=True)
class Axis:
    """One demand on memory. While it is varied, the others are at their lowest rung."""

    name: AxisName
    unit: str
    meaning: str
    """What a rung counts, as a figure's axis is labelled."""
    rungs: tuple[int, ...]


AXES: dict[AxisName, Axis] = {
    axis.name: axis
    for axis in (
        Axis("delay", "seconds", "Seconds from cue to use", tuple(2**n for n in range(2, 13))),
        Axis("load", "facts", "Facts held at once", (1, 2, 4, 8, 16, 32)),
        Axis("interference", "events", "Look-alike events on each side", (0, 1, 2, 4, 8, 16)),
        Axis("visits", "visits", "Unrelated visits in between", (0, 1, 3, 7)),
    )
}


def rung_name(axis: AxisName, rung: int) -> str:
    """Returns the name of a rung's condition and of its run's folder, such as `delay-64`."""
    return f"{axis}-{rung}"


def task_name(axis: AxisName, rung: int) -> str:
    """Returns the name of a rung's task, such as `span-delay-64`."""
    return f"span-{rung_name(axis, rung)}"
