"""A scene as plain data: everything but the robot and the table, and the layout of its pose vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Vec3 = tuple[float, float, float]
Colour = tuple[float, float, float]
Camera = Literal["agentview", "wrist"]
Image = NDArray[np.uint8]

CAMERAS: tuple[Camera, ...] = get_args(Camera)
TABLE_HEIGHT = 0.9
HOME = (0.0, -0.161037389, 0.0, -2.44459747, 0.0, 2.2267522, 0.785398163)
"""LIBERO's reset pose of the arm."""
OFF_SCENE_Y = 0.9
"""A body whose y is beyond this is out of the scene, and no camera shows it."""
OPEN_FINGERS = (0.04, -0.04)
RATE = 20
"""Control steps in a second."""
POSITION_SCALE = 0.05
ROTATION_SCALE = 0.5
"""Metres and radians of goal offset for an action of 1."""


class Shape(msgspec.Struct, frozen=True, omit_defaults=True):
    """One piece of a part, in the part's frame."""

    form: Literal["box", "cylinder", "capsule", "ellipsoid", "lathe", "prism"]
    size: tuple[float, ...]
    """Half-sizes for a box and an ellipsoid; radius and half-height for a cylinder and a capsule. For a
    lathe, its number of sides, then the (radius, z) pairs of its profile. For a prism, its half-thickness in
    z, then the (x, y) pairs of a convex outline, anticlockwise."""
    at: Vec3 = (0.0, 0.0, 0.0)
    turn: Vec3 = (0.0, 0.0, 0.0)
    """Degrees about the part's x, then y, then z axis."""
    colour: Colour | None = None
    """None for a shape that is felt but not seen."""
    solid: bool = False
    """Only boxes collide."""
    light: str = ""
    """If set, the shape glows while this channel is 1 and is not there while it is 0."""


class Joint(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part's one degree of freedom against its body, in metres or radians."""

    form: Literal["slide", "hinge"]
    axis: Vec3
    limits: tuple[float, float]
    damping: float
    friction: float = 0.0
    spring: float = 0.0
    lights: tuple[str, float] | None = None
    """A light channel that is on while the robot has this joint beyond the given value."""


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """A moving piece of a fixture: a drawer, a door, a knob or a button. Its name is its channel."""

    name: str
    kind: str
    at: Vec3
    joint: Joint
    shapes: tuple[Shape, ...]
    mass: float = 0.1


class Body(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A thing in the scene. Its origin is at the middle of its base, and its name is its channel."""

    name: str
    kind: str
    """What a viewer would call it. Look-alikes share a kind."""
    shapes: tuple[Shape, ...]
    mass: float = 0.0
    """Above zero for a loose object. A fixture has none, and only the script moves it."""
    parts: tuple[Part, ...] = ()


class CameraPerturbation(msgspec.Struct, frozen=True, omit_defaults=True):
    """Departures from the standard pictures."""

    light: Colour = (1.0, 1.0, 1.0)
    """Scales the lamps' red, green and blue."""
    shift: Vec3 = (0.0, 0.0, 0.0)
    turn: Vec3 = (0.0, 0.0, 0.0)
    """How far `agentview` is off its mount, in metres and degrees."""
    noise: float = 0.0
    """Standard deviation of the pixel noise, in grey levels."""
    occlusion: bool = False
    seed: int = 0

    @property
    def flickers(self) -> bool:
        """Whether pictures of one pose differ from step to step."""
        return bool(self.noise or self.occlusion)


@dataclass(frozen=True)
class Layout:
    """Where each channel stands in a pose vector.

    The vector starts with MuJoCo's `qpos`: `arm` (7), `fingers` (2), then in the order of the bodies each
    loose object (position and wxyz quaternion) and each part. Then come the fixtures (7 each), the lights,
    and `card:text`, an index into `Scene.cards`.
    """

    channels: dict[str, slice]
    joints: slice
    fixtures: slice
    lights: tuple[str, ...]
    width: int


class Scene(msgspec.Struct, frozen=True, dict=True):
    bodies: tuple[Body, ...]
    cards: tuple[str, ...] = ()
    """The texts that the body named `card` can show."""
    optics: CameraPerturbation = CameraPerturbation()

    @property
    def pieces(self) -> list[Body | Part]:
        return [*self.bodies, *(part for body in self.bodies for part in body.parts)]

    @cached_property
    def layout(self) -> Layout:
        joints = {"arm": 7, "fingers": 2}
        for body in self.bodies:
            joints |= {body.name: 7} if body.mass else {part.name: 1 for part in body.parts}
        fixtures = {body.name: 7 for body in self.bodies if not body.mass}
        lights = {shape.light: 1 for piece in self.pieces for shape in piece.shapes if shape.light}
        channels, end = {}, 0
        for name, width in (joints | fixtures | lights | {"card:text": 1}).items():
            channels[name] = slice(end, end + width)
            end += width
        nq = sum(joints.values())
        return Layout(channels, slice(0, nq), slice(nq, nq + 7 * len(fixtures)), tuple(lights), end)
