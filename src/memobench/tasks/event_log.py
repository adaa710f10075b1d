"""The event log, which is an episode's ground truth, and the reader through which questions see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Lesion = Literal["no-storage", "no-update", "no-compression"]
"""A deliberate fault in reading the log: keep nothing, keep only first values, or keep only latest values."""


@dataclass(frozen=True)
class Cue:
    """When and where the video shows an event. The audit checks this against segmentations."""

    start: int
    """The first step that shows it, counted from the start of its watch segment."""
    stop: int
    """The step after the last one that shows it."""
    visible: tuple[str, ...]
    """The names of the bodies, parts and lights that must each be clearly visible in `agentview`."""
    gone_after: tuple[str, ...]
    """The names of those that must be visible in neither camera afterwards."""


@dataclass(frozen=True, eq=False)
class Event:
    """One entry of the event log: a fact was given a value, as `sentence` says in words."""

    fact: str
    value: Any
    sentence: str
    cue: Cue | None = None
    """How the video shows it. None if the robot did it itself."""


class NotInLog(LookupError):
    """The log does not hold what a question asked for, or a lesion hides it."""


class Log:
    """Read access to the events so far. It is the only input of a checkpoint's question.

    Args:
        events: The events, oldest first.
        lesion: A deliberate memory fault. `no-storage` hides everything, `no-update` keeps only each fact's
            first value, and `no-compression` allows `recall` but not `history`.

    Attributes:
        facts_read: The facts that have been asked for. Their events are the checkpoint's evidence.

    Example:
        def flashes(log: Log) -> int:
            return len(log.history("flash"))
    """

    def __init__(self, events: Sequence[Event], lesion: Lesion | None = None) -> None:
        self._events, self._lesion = events, lesion
        self.facts_read: set[str] = set()

    def recall(self, fact: str) -> Any:
        """Reads a fact's present value.

        Args:
            fact: The name that was given to `Script.note`.

        Returns:
            The latest value that was noted.

        Raises:
            LookupError: If no value was noted, or the lesion hides it.
        """
        values = self._values(fact)
        if not values:
            raise NotInLog(f"nothing was noted about {fact!r}")
        return values[-1]

    def history(self, fact: str) -> list[Any]:
        """Reads all of a fact's values, for counting, ordering or combining them.

        Args:
            fact: The name that was given to `Script.note`.

        Returns:
            Every value that was noted, oldest first. The list is empty if there is none.

        Raises:
            LookupError: If the lesion hides them.
        """
        if self._lesion == "no-compression":
            raise NotInLog("only the latest values are kept")
        return self._values(fact)

    def _values(self, fact: str) -> list[Any]:
        self.facts_read.add(fact)
        if self._lesion == "no-storage":
            raise NotInLog("nothing is kept")
        values = [event.value for event in self._events if event.fact == fact]
        return values[:1] if self._lesion == "no-update" else values
