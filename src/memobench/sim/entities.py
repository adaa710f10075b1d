"""The names by which a task speaks of things: items, places, controls and buttons."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from memobench.core.scene import Array, Body, Part, Vec3
from memobench.sim.rotations import rotate_xy, rotate_z, yaw_of, yaw_quaternion


class State(Protocol):
    """Anything that gives a channel's value: a simulated world, or a script's stage."""

    def __getitem__(self, channel: str, /) -> Array: ...


@dataclass(frozen=True)
class Anchor:
    """A point and a heading, fixed to the world, to a body, or to a part of a body. Tilt is ignored."""

    offset: Vec3
    body: str = ""
    part: Part | None = None
    yaw: float = 0.0

    def locate(self, state: State, joint: float | None = None) -> tuple[Array, float]:
        """In world axes. With `joint`, where it would be if the part stood at that value."""
        # The judge asks this several times a step, and on three numbers Python's floats outrun NumPy.
        (x, y, z), yaw = self.offset, self.yaw
        if part := self.part:
            value, axis = state[part.name].item() if joint is None else joint, part.joint.axis
            if part.joint.form == "slide":
                x, y, z = x + value * axis[0], y + value * axis[1], z + value * axis[2]
            else:
                (x, y), yaw = rotate_xy(x, y, value * axis[2]), yaw + value * axis[2]
            x, y, z = x + part.at[0], y + part.at[1], z + part.at[2]
        if self.body:
            pose = state[self.body].tolist()
            heading = yaw_of(pose[3:])
            x, y = rotate_xy(x, y, heading)
            x, y, z, yaw = pose[0] + x, pose[1] + y, pose[2] + z, yaw + heading
        return np.array((x, y, z), np.float64), yaw

    def point(self, state: State) -> Array:
        return self.locate(state)[0]


@dataclass(frozen=True)
class Place:
    """Somewhere an item can rest."""

    name: str
    anchor: Anchor
    radius: float = 0.05
    """An item whose middle is this near the anchor, seen from above, is on the place."""
    preposition: str = "on"
    sealed: bool = False
    """Whether an item here is out of sight while the anchor's part is shut."""
    aim: tuple[float, float] = (0.0, 0.0)

    def spot(self, x: float, y: float) -> "Place":
        """The same place, with items set down off its middle, so that it can take several."""
        return dataclasses.replace(self, aim=(x, y))

    def pose(self, state: State) -> Array:
        """Of an item at rest here."""
        point, yaw = self.anchor.locate(state)
        return np.concatenate([point + rotate_z((*self.aim, 0.0), yaw), yaw_quaternion(yaw)])


@dataclass(frozen=True)
class Item:
    """A loose object. The fingers close along its y axis, or along x too if it is as narrow that way."""

    body: Body
    half: Vec3
    """Half-sizes of the part that is gripped."""
    grip: Anchor
    covers: bool = False
    """Whether it is hollow underneath, and hides another item on the same place."""

    @property
    def name(self) -> str:
        return self.body.name

    @property
    def kind(self) -> str:
        return self.body.kind

    @property
    def mark(self) -> str:
        """A light that rings it."""
        return f"{self.name} mark"

    @property
    def top(self) -> Place:
        """For stacking."""
        return Place(self.name, Anchor((0.0, 0.0, 2 * self.half[2]), self.name), radius=0.025)


@dataclass(frozen=True)
class Control:
    """A drawer, a door or a knob: gripped by its handle, and moved between 0 and `travel`."""

    name: str
    part: Part
    handle: Anchor
    travel: float
    opened: float
    """Beyond this it counts as open, or on."""
    closed: float
    """Below this it counts as shut, or off."""
    verbs: tuple[str, str] = ("open", "shut")


@dataclass(frozen=True, kw_only=True)
class Drawer(Control):
    inside: Place


@dataclass(frozen=True)
class Button:
    name: str
    part: Part
    top: Anchor
    lamp: str
    """A light channel. It is on while the button is held down, and a script may flash it."""
    verb: str = "press"
