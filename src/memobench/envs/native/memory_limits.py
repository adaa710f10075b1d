"""Limits that can be planted in the expert's memory, so that a measured span can be checked against them."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from memobench.core.scene import RATE
from memobench.tasks.event_log import Event

LimitKind = Literal["window", "capacity", "decay"]


@dataclass(frozen=True)
class MemoryLimit:
    """Decides which events of the log an agent still holds."""

    kind: LimitKind
    size: float
    """For a `window`, its length in seconds. For a `capacity`, the number of facts that are held: those that
    were written last. For a `decay`, the seconds after which half of the events are lost."""

    def kept(
        self, events: Sequence[Event], last_seen: Mapping[Event, int], now: int, seed: str
    ) -> list[Event]:
        """Returns the events that are held at step `now`, oldest first.

        Args:
            events: The event log.
            last_seen: The step at which each event ended. An event that is not in it has only just happened.
            now: The present step.
            seed: Decides how long each event lasts under a `decay`. An event that is lost stays lost.
        """
        if self.kind == "capacity":
            # A decoy is nothing to remember, so it takes up no room.
            latest = dict.fromkeys(event.fact for event in reversed(events) if event.fact != "decoy")
            held = set(list(latest)[: int(self.size)])
            return [event for event in events if event.fact in held]
        ages = [max(0, now - last_seen.get(event, now)) / RATE for event in events]
        if self.kind == "window":
            return [event for event, age in zip(events, ages, strict=True) if age <= self.size]
        rng = random.Random(f"{seed}/decay")
        return [
            event for event, age in zip(events, ages, strict=True) if rng.random() < 0.5 ** (age / self.size)
        ]
