"""The event log, which is the ground truth, and the ways in which it can be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Lesion = Literal["no-storage", "no-update", "no-compression"]


@dataclass(frozen=True)
class Cue:
    """When an event could be seen, in steps from the start of its watch segment, and in what."""

    start: int
    stop: int
    things: tuple[str, ...]
    """Names of bodies, parts and lights, each of which must be clear in `agentview`."""
    passing: tuple[str, ...]
    """Names of what must be in neither camera afterwards."""


@dataclass(frozen=True, eq=False)
class Event:
    """A fact was given a value."""

    fact: str
    value: Any
    sentence: str
    cue: Cue | None = None
    """None for what the robot did itself."""


class NotInLog(LookupError):
    """The log, as it is being read, does not hold the answer."""


class Log:
    """One reading of the events. A checkpoint's question gets nothing else."""

    def __init__(self, events: Sequence[Event], lesion: Lesion | None = None) -> None:
        self._events, self._lesion = events, lesion
        self.facts_read: set[str] = set()

    def recall(self, fact: str) -> Any:
        """The value that a fact has now."""
        values = self._values(fact)
        if not values:
            raise NotInLog(f"nothing was noted about {fact!r}")
        return values[-1]

    def history(self, fact: str) -> list[Any]:
        """Every value that a fact was given, oldest first: for counting, ordering and combining."""
        if self._lesion == "no-compression":
            raise NotInLog("only the latest values are kept")
        return self._values(fact)

    def _values(self, fact: str) -> list[Any]:
        self.facts_read.add(fact)
        if self._lesion == "no-storage":
            raise NotInLog("nothing is kept")
        values = [event.value for event in self._events if event.fact == fact]
        return values[:1] if self._lesion == "no-update" else values
