"""How an episode differs from the plain one: its look, and what it takes from the held-out sets."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from memobench.text_format import listed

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

    @property
    def words(self) -> str:
        """Such as `the varied look with unseen rooms`."""
        return f"the {self.look} look" + (f" with unseen {listed(self.unseen)}" if self.unseen else "")

    @staticmethod
    def rng(scene_seed: str, purpose: str) -> random.Random:
        """Returns a generator that twins share, and whose draws disturb nothing else in the episode."""
        return random.Random(f"{scene_seed}/look/{purpose}")


def look_sentences(variations: Mapping[str, Variation]) -> list[str]:
    """Returns a sentence that gives the look of some results, by their names, or none if all are plain."""
    names: dict[Variation, list[str]] = {}
    for name, variation in variations.items():
        names.setdefault(variation, []).append(name)
    if len(names) < 2:
        return [f"The scenes have {variation.words}." for variation in names if variation != Variation()]
    parts = (f"{variation.words} in {listed(found)}" for variation, found in names.items())
    return [f"The scenes differ, so these numbers are of different tests: {'; '.join(parts)}."]
