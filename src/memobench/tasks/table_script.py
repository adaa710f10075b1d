"""The part of `Script` that lays the table with fixtures, places and items, and says where each item is."""

import math
import random
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from memobench.core.look import Variation
from memobench.core.scene import OFF_SCENE_Y, TABLE_HEIGHT, Array, Body
from memobench.errors import BenchmarkError
from memobench.sim import objects
from memobench.sim.containers import container
from memobench.sim.entities import Anchor, Item, Place
from memobench.sim.fixtures import Fixture, row_positions
from memobench.sim.groceries import GROCERIES
from memobench.sim.rotations import yaw_quaternion
from memobench.tasks.custom.objects import CustomObject, refuse_shared_kind
from memobench.tasks.episode_spec import Act, Watch
from memobench.tasks.nominal_state import NominalState, Values
from memobench.tasks.wide_layout import widened

_F = TypeVar("_F", bound=Fixture)


class TableScript:
    """The methods that lay the table. `Script` describes them with all the others."""

    def __init__(self, seed: str) -> None:
        self._seed, self._variation = seed, Variation()
        self._jitter = random.Random(f"{seed}/layout")
        self._state = NominalState()
        self._bodies: dict[str, Body] = {}
        self._mounted: dict[str, Array] = {}
        self._rows: list[list[str]] = []
        self._start: dict[str, Any] = {}
        self._homes: dict[Item, Place] = {}
        self._segments: list[Watch | Act] = []
        """Nothing can be added to the table once there is one."""

    def add(self, fixture: _F, x: float, y: float = 0.0) -> _F:
        """Puts a fixture on the table, facing the camera.

        Args:
            fixture: A new `Cabinet`, `Stove`, `Microwave`, `Shelf`, `Turntable`, `Panel`, `Bell`,
                `TouchPad` or `CustomFixture`.
            x: The x of its origin, in metres.
            y: The y of its origin, in metres.

        Returns:
            The same fixture.
        """
        if not isinstance(fixture, Fixture):
            raise BenchmarkError(f"`add` got a {type(fixture).__name__}. Give a fixture, or use `item`.")
        self._mount(
            fixture.body,
            x + self._random_offset(),
            y + self._random_offset(),
            self._jitter.uniform(-0.04, 0.04),
        )
        return fixture

    def place(self, kind: str, x: float, y: float, name: str | None = None) -> Place:
        """Adds a place for items, fixed to the table.

        Args:
            kind: `plate`, `bowl`, `tray`, `bin` or `pad`, optionally after a colour, as in `red pad`. A
                `spot` is a patch of bare table.
            x: The x of its centre, in metres.
            y: The y of its centre, in metres.
            name: A name that is unique in the scene. The default is `kind`.

        Returns:
            The place.
        """
        self._rows.append([name or kind])
        return self._add_container(kind, name or kind, x + self._random_offset(), y + self._random_offset())

    def row(self, kind: str, count: int, x: float, y: float = 0.0, gap: float = 0.12) -> list[Place]:
        """Adds a row of identical places along y.

        Args:
            kind: As for `place`.
            count: The number of places, from 1 to 5.
            x: The x of the row, in metres.
            y: The y of its centre, in metres.
            gap: The distance between the centres of neighbouring places, in metres.

        Returns:
            The places from left to right, with names such as `left pad`.
        """
        x, y = x + self._random_offset(), y + self._random_offset()
        places = [
            self._add_container(kind, f"{side} {kind.split()[-1]}", x + self._random_offset() / 2, y + offset)
            for side, offset in row_positions(count, gap)
        ]
        self._rows.append([place.name for place in places])
        return places

    def item(self, kind: str | CustomObject, on: Place | None = None, name: str | None = None) -> Item:
        """Adds a loose object.

        Args:
            kind: Such as `tomato`, `carton`, `pan` or `red cup`, or a `CustomObject`. The error for an
                unknown kind lists them all.
            on: The place where it starts. With None, it starts outside the scene.
            name: A name that is unique in the scene. The default is `kind`, so identical items need one.

        Returns:
            The item.
        """
        if isinstance(kind, CustomObject):
            item = kind._item(name or kind.kind)
        elif isinstance(kind, str):
            item = objects.item(kind, name or kind)
        else:
            raise BenchmarkError(
                f"`item` got a {type(kind).__name__}. Give a kind's name or a `CustomObject`."
            )
        refuse_shared_kind(item.body, self._bodies.values())
        self._homes[item] = home = on or self.off_scene(item)
        self._register(item.body, {item.name: home.pose(self._state)})
        self._state.put(item, home)
        return item

    def items(self, places: Iterable[Place | None]) -> list[Item]:
        """Adds a small kitchen object to each place, each of a random kind that is new to the scene.

        Args:
            places: Where the items start. For each None, an item starts outside the scene.

        Returns:
            The items, in the order of `places`.
        """
        places = list(places)
        taken = {*self._bodies, *(body.kind for body in self._bodies.values() if body.custom)}
        unused = [kind for kind in GROCERIES if kind not in taken]
        return [
            self.item(kind, on)
            for kind, on in zip(self._jitter.sample(unused, len(places)), places, strict=True)
        ]

    def off_scene(self, item: Item) -> Place:
        """Gives a place outside the scene, where no camera sees an item.

        Args:
            item: The item. Each has such a place of its own.

        Returns:
            The place, to which the helper can move the item. Its name is `backstage`.
        """
        number = [*self._bodies, item.name].index(item.name)
        return Place("backstage", Anchor((-0.1, OFF_SCENE_Y + 0.15 * number - 0.5, TABLE_HEIGHT)))

    def backstage(self, item: Item) -> Place:
        """The earlier name of `off_scene`."""
        return self.off_scene(item)

    def home(self, item: Item) -> Place:
        """Looks up where an item started.

        Args:
            item: An item of this script.

        Returns:
            The place on which it was added.
        """
        return self._homes[item]

    def where(self, item: Item) -> Place:
        """Looks up where an item is at this point of the script.

        Args:
            item: An item of this script.

        Returns:
            The place on which the helper or a subtask last put it, or else the one on which it started.
        """
        return self._state.places[item]

    def on(self, place: Place) -> Item:
        """Looks up what is on a place at this point of the script.

        Args:
            place: A place that holds at least one item.

        Returns:
            The item that covers the others, such as a cup, if there is one. Otherwise the one that arrived
            last.
        """
        return sorted(self._state.items_on(place), key=lambda item: item.covers)[-1]

    def _widen_layout(self) -> None:
        """Moves what is fixed to the table, and the items on it. The table must be fully laid."""
        rng = self._variation.rng(self._seed, "layout")
        moved = widened(self._bodies, self._mounted, self._rows, rng)
        self._state.values |= moved
        for item, home in self._homes.items():
            self._state.put(item, home)
            moved[item.name] = self._state[item.name]
        self._start |= moved

    def _random_offset(self) -> float:
        return self._jitter.uniform(-0.012, 0.012)

    def _add_container(self, kind: str, name: str, x: float, y: float) -> Place:
        body, place = container(kind, name)
        swing = math.radians(20 if kind == "spot" else 5)
        self._mount(body, x, y, self._jitter.uniform(-swing, swing))
        return place

    def _mount(self, body: Body, x: float, y: float, yaw: float) -> None:
        pose = np.array([x, y, TABLE_HEIGHT, *yaw_quaternion(yaw)])
        self._register(body, {body.name: pose} | {part.name: np.zeros(1) for part in body.parts})
        self._mounted[body.name] = pose

    def _register(self, body: Body, values: Values) -> None:
        if self._segments:
            raise BenchmarkError(f"{body.name!r} is added after the action began. Lay the whole table first.")
        if taken := values.keys() & self._start.keys():
            raise BenchmarkError(f"Two things are named {min(taken)!r}. Give one of them a `name`.")
        self._bodies[body.name] = body
        self._start |= values
        self._state.values |= values
