"""The state that a script intends the scene to have, without physics, and the animations that change it."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, Array
from memobench.sim.entities import Control, Item, Place
from memobench.tasks.custom.items import check_hidden

Values = Mapping[str, Array]
"""Values of channels, by name."""


@dataclass(frozen=True)
class Animation:
    """Some steps of a watch segment. `at` maps progress, from 0 to 1, to the channels that change."""

    steps: int
    at: Callable[[float], Values]


def ease(t: float) -> float:
    """Rises from 0 to 1 with zero velocity and acceleration at both ends. `t` is clipped to [0, 1]."""
    t = min(max(t, 0.0), 1.0)
    return t**3 * (10 - 15 * t + 6 * t * t)


class NominalState:
    """Each channel's value and each item's place at one point of a script, with everything at rest.

    An item's pose is always computed from its place in the same way, whatever path took it there. That is why
    twins have bit-identical states.
    """

    def __init__(self) -> None:
        self.values: dict[str, Array] = {}
        self.places: dict[Item, Place] = {}

    def __getitem__(self, channel: str) -> Array:
        return self.values[channel]

    def put(self, item: Item, place: Place) -> None:
        """Moves an item to a place."""
        self.places.pop(item, None)
        if item.body.custom or item.covers:
            check_hidden(item, place, self.items_on(place))
        self.places[item] = place
        self.update({item.name: place.pose(self)})

    def set(self, control: Control, value: float) -> None:
        """Sets the joint of a drawer, a door or a knob."""
        self.update(control_values(control, value))

    def update(self, changes: Values) -> None:
        """Sets channels, and moves the items that rest on them."""
        self.values.update(self.carried_by(changes)(changes))

    def carried_by(self, channels: Iterable[str]) -> Callable[[Values], Values]:
        """Returns a function that takes changes of `channels`, and adds the poses of the items on them."""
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
        """Returns the items on a place, in the order in which they arrived."""
        return [item for item, its_place in self.places.items() if its_place.anchor == place.anchor]

    def hidden(self) -> list[Item]:
        """Returns the items that no camera should see: in a shut drawer, covered, or out of the scene."""

        def out_of_sight(item: Item, place: Place) -> bool:
            part = place.anchor.part
            shut_in = place.sealed and (part is None or self[part.name][0] == 0)
            covered = not item.covers and any(other.covers for other in self.items_on(place))
            return shut_in or covered or bool(self[item.name][1] > OFF_SCENE_Y)

        return [item for item, place in self.places.items() if out_of_sight(item, place)]


def control_values(control: Control, value: float) -> Values:
    """Returns the channels of a control at joint value `value`: its joint, and any light it switches."""
    values = {control.part.name: np.array([value])}
    if control.part.joint.lights:
        light, threshold = control.part.joint.lights
        values[light] = np.array([float(value > threshold)])
    return values
