"""The event log, which is an episode's ground truth, and the reader through which questions see it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, overload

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
    draws: int = 0
    """How many calls of `Script.vary` came before it. The search for a twin starts from the last of them."""


class IndexedEvents(Sequence[Event]):
    """Events in order, indexed by fact. A slice from the start is a view, so each question can keep one."""

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._positions: dict[str, list[int]] = {}
        self._length = 0

    def append(self, event: Event) -> None:
        """Adds an event. Views that were taken earlier do not show it, and cannot be added to."""
        assert self._length == len(self._events)
        self._positions.setdefault(event.fact, []).append(self._length)
        self._events.append(event)
        self._length += 1

    def positions(self, fact: str) -> list[int]:
        found = self._positions.get(fact, [])
        return found[: bisect_left(found, self._length)]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Event]:
        return islice(self._events, self._length)

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Event]: ...
    def __getitem__(self, index: int | slice) -> Event | Sequence[Event]:
        chosen = range(self._length)[index]
        if isinstance(chosen, int):
            return self._events[chosen]
        if chosen != range(len(chosen)):
            return [self._events[position] for position in chosen]
        view = IndexedEvents()
        view._events, view._positions, view._length = self._events, self._positions, len(chosen)
        return view


def positions_of(events: Sequence[Event], facts: Iterable[str]) -> list[int]:
    """Returns the indices of the events about these facts, in order."""
    if isinstance(events, IndexedEvents):
        return sorted(position for fact in facts for position in events.positions(fact))
    wanted = set(facts)
    return [position for position, event in enumerate(events) if event.fact in wanted]


class NotInLog(LookupError):
    """The log does not hold what a question asked for, or a lesion hides it."""


class NeverNoted(NotInLog):
    """A question recalled a fact that has no event."""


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
        positions = self._kept(fact)
        if not positions:
            raise NeverNoted(f"nothing was noted about {fact!r}")
        return self._events[positions[-1]].value

    def noted(self, fact: str) -> bool:
        """Reads whether a fact has a value at all. Unlike `history`, this needs only storage.

        Args:
            fact: The name that was, or might have been, given to `Script.note`.

        Returns:
            Whether any value was noted.

        Raises:
            LookupError: If the lesion hides that.
        """
        return bool(self._kept(fact))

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
        return [self._events[position].value for position in self._kept(fact)]

    def _kept(self, fact: str) -> list[int]:
        """Returns the indices of the fact's events that the lesion leaves."""
        self.facts_read.add(fact)
        if self._lesion == "no-storage":
            raise NotInLog("nothing is kept")
        positions = positions_of(self._events, [fact])
        return positions[:1] if self._lesion == "no-update" else positions
