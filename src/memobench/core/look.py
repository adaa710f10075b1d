"""How an episode differs from the plain one: its look, and what it takes from the held-out sets."""

import random
from dataclasses import dataclass
from typing import Literal

Look = Literal["plain", "varied"]
HeldOut = Literal["rooms", "objects", "wordings"]


@dataclass(frozen=True)
class Variation:
    """`Settings.look` and `Settings.unseen`. The default changes nothing.

    Neither is part of a scene's seed, and each held-out set replaces one thing only. So episodes that differ
    only in `unseen` have the same layout, events and answers, and can be compared in pairs.
    """

    look: Look = "plain"
    unseen: tuple[HeldOut, ...] = ()

    @property
    def varied(self) -> bool:
        return self.look == "varied"

    @property
    def draws_room(self) -> bool:
        """Whether the scene has a room of its own, from the seen or the held-out set."""
        return self.varied or "rooms" in self.unseen

    @staticmethod
    def rng(scene_seed: str, purpose: str) -> random.Random:
        """Returns a generator that twins share, and whose draws disturb nothing else in the episode."""
        return random.Random(f"{scene_seed}/look/{purpose}")
