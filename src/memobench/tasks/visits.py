"""Changes the table between two visits."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from memobench.core.scene import RATE
from memobench.errors import BenchmarkError
from memobench.sim.entities import Item, Place
from memobench.sim.fixtures import Fixture
from memobench.tasks.nominal_state import NominalState, Values

DARK_STEPS = RATE
"""For how many steps the cameras are off. A policy that takes one frame a second gets a black one."""
_STORED_Y = 20.0
"""Fixtures that are away stand a metre apart from this y on, beyond the items that are out of the scene."""


class TableChanges:
    """Takes things off the table and brings them back, in a script's nominal state."""

    def __init__(self, state: NominalState, off_scene: Callable[[Item], Place]) -> None:
        self._state, self._off_scene = state, off_scene
        self._fixtures: Values = {}
        self._items: dict[Item, Place] = {}

    def apply(self, moves: Mapping[Item, Place], away: Iterable[Fixture | Place | Item]) -> Values:
        """Brings back what was away, moves items, and removes `away`. Returns the channels that changed."""
        state, away = self._state, list(away)
        before = dict(state.values)
        state.update(self._fixtures)
        for item, place in (self._items | dict(moves)).items():
            state.put(item, place)
        self._items = {thing: state.places[thing] for thing in away if isinstance(thing, Item)}
        for item in self._items:
            state.put(item, self._off_scene(item))
        names = [_body_name(thing) for thing in away if not isinstance(thing, Item)]
        if unknown := [name for name in names if name not in before]:
            raise BenchmarkError(f"`visit` cannot take {unknown[0]!r} away, since it was never on the table.")
        self._fixtures = {name: state[name] for name in names}
        numbers = {name: number for number, name in enumerate(before)}
        state.update({
            name: np.array([pose[0], _STORED_Y + numbers[name], *pose[2:]])
            for name, pose in self._fixtures.items()
        })  # fmt: skip
        return {name: value for name, value in state.values.items() if value is not before[name]}


def _body_name(thing: Fixture | Place) -> str:
    return thing.body.name if isinstance(thing, Fixture) else thing.anchor.body
