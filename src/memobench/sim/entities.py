"""What a task refers to in a scene: items, places, controls (drawers, doors and knobs) and buttons."""

import dataclasses
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from memobench.core.scene import Array, Body, Part, Vec3
from memobench.sim.rotations import rotate_xy, rotate_z, yaw_of, yaw_quaternion


class State(Protocol):
    """Anything that returns a channel's value by name, such as a `World` or a script's `NominalState`."""

    def __getitem__(self, channel: str, /) -> Array: ...


@dataclass(frozen=True)
class Anchor:
    """A point and a heading that are fixed to the world, to a body, or to a body's moving part.

    It follows the body's position and yaw, and ignores any tilt.

    Attributes:
        offset: The point in metres, in the frame of the part, or else of the body, or else of the world.
        body: The body's name, or "" for the world.
        part: The moving part that carries it, if one does.
        yaw: The heading in that frame, in radians.
    """

    offset: Vec3
    body: str = ""
    part: Part | None = None
    yaw: float = 0.0

    def locate(self, state: State, joint: float | None = None) -> tuple[Array, float]:
        """Returns the position, (3,), and the yaw in the world frame.

        If `joint` is given, it replaces the value that the part's joint has in `state`.
        """
        # The judge calls this several times a step, and for three numbers floats are faster than NumPy.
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
        """Returns the position, (3,), in the world frame."""
        return self.locate(state)[0]


@dataclass(frozen=True)
class Place:
    """Somewhere that an item can rest. Tasks get places from `Script.place`, `Script.row` and fixtures.

    Attributes:
        name: What instructions and option labels call it, such as `left pad`.
        anchor: The centre of its surface.
        radius: An item is on the place if its centre is horizontally within this many metres of the anchor.
        preposition: `on` or `in`, for sentences.
        sealed: Whether an item here is hidden while the anchor's part is shut, as in a drawer.
        aim: Where items are set down: an (x, y) offset from the anchor, in metres in the anchor's frame.
    """

    name: str
    anchor: Anchor
    radius: float = 0.05
    preposition: str = "on"
    sealed: bool = False
    aim: tuple[float, float] = (0.0, 0.0)

    @property
    def landing(self) -> "Place":
        """Where an item that is released here comes to rest: here, unless this is a `Hatch`."""
        return self

    def spot(self, x: float, y: float) -> "Place":
        """Returns the same place with another point for setting items down, so that it can hold several.

        Args:
            x: The offset from the centre along the place's x axis, in metres.
            y: The offset along its y axis, in metres.
        """
        return dataclasses.replace(self, aim=(x, y))

    def pose(self, state: State) -> Array:
        """Gives the pose of an item that rests here.

        Args:
            state: The values of the scene's channels.

        Returns:
            Shape (7,): the position of the item's base and its wxyz quaternion, in the world frame.
        """
        point, yaw = self.anchor.locate(state)
        return np.concatenate([point + rotate_z((*self.aim, 0.0), yaw), yaw_quaternion(yaw)])


@dataclass(frozen=True)
class Item:
    """A loose object that the robot can pick up. Tasks get items from `Script.item` and `Script.items`.

    The fingers close along the item's y axis, or along its x axis if it is narrow enough that way too.

    Attributes:
        body: Its name, shapes and mass.
        half: The half-sizes (x, y, z) of the part that is gripped, in metres.
        grip: The point at which the fingers close.
        covers: Whether it is hollow underneath, and so hides another item on the same place.
    """

    body: Body
    half: Vec3
    grip: Anchor
    covers: bool = False

    @property
    def name(self) -> str:
        """Its name, which is unique in the scene."""
        return self.body.name

    @property
    def kind(self) -> str:
        """What it looks like, such as `tomato` or `red cup`. Identical items share a kind."""
        return self.body.kind

    @property
    def mark(self) -> str:
        """The name of the ring of light around it, to give to `Helper.flash`."""
        return f"{self.name} mark"

    @property
    def top(self) -> Place:
        """Its top surface, as a place on which to stack another item."""
        return Place(self.name, Anchor((0.0, 0.0, 2 * self.half[2]), self.name), radius=0.025)


@dataclass(frozen=True)
class Control:
    """A drawer, a door or a knob, which is gripped by its handle and moved along one joint.

    Joint values are in metres for a drawer, and in radians for a door or a knob. Shut, or off, is 0.

    Attributes:
        name: What instructions and option labels call it, such as `left drawer`.
        part: The moving part.
        handle: The point at which the fingers close.
        travel: The joint value to which the helper and the expert open it.
        opened: Above this joint value it counts as open, or on.
        closed: Below this joint value it counts as shut, or off.
        verbs: The words for opening it and for shutting it.
    """

    name: str
    part: Part
    handle: Anchor
    travel: float
    opened: float
    closed: float
    verbs: tuple[str, str] = ("open", "shut")


@dataclass(frozen=True, kw_only=True)
class Drawer(Control):
    """A drawer of a `Cabinet`. It has the attributes of a `Control`, with joint values in metres.

    Attributes:
        inside: The place in the drawer, which moves with it.
    """

    inside: Place


@dataclass(frozen=True)
class Button:
    """Something that is pressed and springs back: a panel's button, a touch pad or the bell.

    Attributes:
        name: What instructions and option labels call it, such as `red button`.
        part: The moving part.
        top: The centre of the surface that is pressed.
        lamp: The name of its light, which is on while it is held down. `Helper.flash` can light it too.
        verb: The word for using it: `press`, `touch` or `ring`.
    """

    name: str
    part: Part
    top: Anchor
    lamp: str
    verb: str = "press"
