"""A scene as plain data (everything but the robot and the table), and the layout of its pose vector."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.room import Room

Array = NDArray[np.float64]
Vec3 = tuple[float, float, float]
Colour = tuple[float, float, float]
Camera = Literal["agentview", "wrist"]
Image = NDArray[np.uint8]

CAMERAS: tuple[Camera, ...] = get_args(Camera)
TABLE_HEIGHT = 0.9
"""The world z of the table top, in metres."""
HOME = (0.0, -0.161037389, 0.0, -2.44459747, 0.0, 2.2267522, 0.785398163)
"""The arm's joint angles at reset, in radians. They are LIBERO's."""
OFF_SCENE_Y = 0.9
"""A body whose world y exceeds this, in metres, is out of the scene, and no camera shows it."""
OPEN_FINGERS = (0.04, -0.04)
RATE = 20
"""The control frequency in Hz."""
POSITION_SCALE = 0.05
ROTATION_SCALE = 0.5
"""The offset of the controller's goal for a delta action of 1, in metres and in radians."""


class StoredMesh(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A user's mesh, held in the scene so that a trace needs no other file. All numbers are little-endian."""

    vertices: bytes
    """int16 of shape (n, 3), where 32,767 stands for the shape's half-size."""
    faces: bytes
    """uint16 of shape (m, 3): indices of vertices, anticlockwise from outside."""
    colours: bytes = b""
    """uint8 of shape (m, 3): each triangle's RGB, if there is no texture."""
    uv: bytes = b""
    """float16 of shape (n, 2): each vertex's point in the texture, from its bottom left."""
    texture: bytes = b""
    """A JPEG file."""
    two_sided: bool = False
    """Whether the triangles are drawn from behind too, as those of an open surface must be."""


class Shape(msgspec.Struct, frozen=True, omit_defaults=True):
    """One geometric primitive of a body or a part. Lengths are in metres, in the frame of its owner."""

    form: Literal["box", "cylinder", "capsule", "ellipsoid", "lathe", "prism", "mesh"]
    size: tuple[float, ...]
    """Half-sizes for a box and an ellipsoid; radius and half-height for a cylinder and a capsule. For a
    lathe, its number of sides, then the (radius, z) pairs of its profile. For a prism, its half-thickness in
    z, then the (x, y) pairs of a convex outline, anticlockwise. For a mesh, the half-sizes of its bounds."""
    at: Vec3 = (0.0, 0.0, 0.0)
    turn: Vec3 = (0.0, 0.0, 0.0)
    """Degrees about the part's x, then y, then z axis."""
    colour: Colour | None = None
    """RGB from 0 to 1, or None for an invisible shape that only collides."""
    solid: bool = False
    """Whether it collides. Only a box can."""
    light: str = ""
    """The name of a light channel, or empty. The shape glows while that is 1, and is hidden while it is 0."""
    mesh: StoredMesh | None = None


class Joint(msgspec.Struct, frozen=True, omit_defaults=True):
    """The one degree of freedom of a part relative to its body, in metres (slide) or radians (hinge)."""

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
    """An object or a fixture. Its origin is at the centre of its base, and its name is its pose channel."""

    name: str
    kind: str
    """What a viewer would call it. Identical-looking bodies have the same kind."""
    shapes: tuple[Shape, ...]
    mass: float = 0.0
    """In kilograms. It is above 0 for a loose object, and 0 for a fixture, which only the script moves."""
    parts: tuple[Part, ...] = ()
    custom: bool = False
    """Whether a user described it. Its kind then says nothing of its shapes, and no look changes them."""


class CameraPerturbation(msgspec.Struct, frozen=True, omit_defaults=True):
    """Changes to the lighting, the camera's pose and the images. The defaults change nothing."""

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
        """Whether images of the same pose differ from step to step."""
        return bool(self.noise or self.occlusion)


@dataclass(frozen=True)
class Layout:
    """The slice of the pose vector that each named channel occupies.

    The vector starts with MuJoCo's `qpos`: `arm` (7), `fingers` (2), and then, in the order of the bodies,
    each loose object (position and wxyz quaternion) and each part. It goes on with the fixtures (7 each), the
    lights, and `card:text`, which is an index into `Scene.cards`.
    """

    channels: dict[str, slice]
    joints: slice
    fixtures: slice
    lights: tuple[str, ...]
    width: int

    def columns(self, names: Iterable[str]) -> NDArray[np.intp]:
        """Returns the indices in the pose vector of these channels, in their order."""
        slices = [self.channels[name] for name in names]
        return np.array([i for part in slices for i in range(part.start, part.stop)], np.intp)


class Scene(msgspec.Struct, frozen=True, dict=True):
    """The bodies on the table, the room around them, and how the cameras are perturbed."""

    bodies: tuple[Body, ...]
    cards: tuple[str, ...] = ()
    """The texts that the body named `card` can show."""
    optics: CameraPerturbation = CameraPerturbation()
    room: Room | msgspec.UnsetType = msgspec.UNSET
    """It is unset for the plain room. It is then false, and is left out when the scene is stored."""

    @cached_property
    def viewpoint(self) -> CameraPerturbation:
        """`optics`, with the room's light and its change of camera added."""
        if not self.room:
            return self.optics
        optics, room = self.optics, self.room
        return msgspec.structs.replace(
            optics,
            light=tuple(np.multiply(optics.light, room.light).tolist()),
            shift=tuple(np.add(optics.shift, room.shift).tolist()),
            turn=tuple(np.add(optics.turn, room.turn).tolist()),
        )

    @property
    def pieces(self) -> list[Body | Part]:
        """All bodies, followed by all their parts."""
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
