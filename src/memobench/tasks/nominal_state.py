"""The world as a script means it to be, and the clips that animate it."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, Array
from memobench.sim.entities import Control, Item, Place

Values = Mapping[str, Array]


@dataclass(frozen=True)
class Animation:
    """Watched steps. `at` maps progress, from 0 to 1, to the channels that change."""

    steps: int
    at: Callable[[float], Values]


def ease(t: float) -> float:
    """From 0 to 1 with no jolt at either end, and flat outside."""
    t = min(max(t, 0.0), 1.0)
    return t**3 * (10 - 15 * t + 6 * t * t)


class NominalState:
    """The resting state: each channel's value, and each item's place.

    An item's pose always comes from its place by the same sum, never from the path that took it there. That
    is what makes twins equal to the last bit.
    """

    def __init__(self) -> None:
        self.values: dict[str, Array] = {}
        self.places: dict[Item, Place] = {}

    def __getitem__(self, channel: str) -> Array:
        return self.values[channel]

    def put(self, item: Item, place: Place) -> None:
        self.places.pop(item, None)
        self.places[item] = place
        self.update({item.name: place.pose(self)})

    def set(self, control: Control, value: float) -> None:
        self.update(control_values(control, value))

    def update(self, changes: Values) -> None:
        self.values.update(self.carried_by(changes)(changes))

    def carried_by(self, channels: Iterable[str]) -> Callable[[Values], Values]:
        """A function that adds to changes of these channels the poses of the items that ride on them."""
        moving, carried = set(channels), list[tuple[Item, Place]]()
        while found := [
            (item, place)
            for item, place in self.places.items()
            if item.name not in moving
            and (place.anchor.body in moving or (place.anchor.part and place.anchor.part.name in moving))
        ]:
            carried += found
            moving.update(item.name for item, _ in found)
        rest = dict(self.values) if carried else {}

        def with_carried(changes: Values) -> Values:
            result = dict(changes)
            for item, place in carried:
                result[item.name] = place.pose(ChainMap(result, rest))
            return result

        return with_carried

    def items_on(self, place: Place) -> list[Item]:
        """In the order of their arrival."""
        return [item for item, its_place in self.places.items() if its_place.anchor == place.anchor]

    def hidden(self) -> list[Item]:
        """The items that no camera should be able to see."""

        def out_of_sight(item: Item, place: Place) -> bool:
            part = place.anchor.part
            shut_in = place.sealed and part is not None and self[part.name][0] == 0
            covered = not item.covers and any(other.covers for other in self.items_on(place))
            return shut_in or covered or bool(self[item.name][1] > OFF_SCENE_Y)

        return [item for item, place in self.places.items() if out_of_sight(item, place)]


def control_values(control: Control, value: float) -> Values:
    values = {control.part.name: np.array([value])}
    if control.part.joint.lights:
        light, threshold = control.part.joint.lights
        values[light] = np.array([float(value > threshold)])
    return values
