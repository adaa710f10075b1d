"""The shapes of which a user builds an object or a fixture: boxes, cylinders, spheres and mesh files."""

import inspect
import math
import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from memobench.core.scene import Array, Colour, Shape, Vec3
from memobench.errors import BenchmarkError
from memobench.sim.shapes import ZERO, box, lathe, triangles
from memobench.sim.stored_mesh import mesh_shape
from memobench.tasks.custom.arguments import ColourLike, checked_colour, checked_positive, checked_vector
from memobench.tasks.custom.geometry import area_vectors, bounds, box_between, columns, underside

MAX_SHAPES = 32
_MESH_SIZES = 0.002, 1.0
"""In metres. A mesh whose longest side is outside this range is taken to be in other units."""
_Y_UP = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
"""Turns +y to point up, and +z, which is the front of a glTF model, toward the camera."""


class CustomShape:
    """One shape of a `CustomObject` or a `CustomFixture`."""

    _visuals: tuple[Shape, ...]
    _corners: Array
    """Its triangles, (n, 3, 3), in the same frame."""

    def _solids(self) -> list[Shape]:
        """Returns the collision boxes that it has as a part of a fixture."""
        return columns(self._corners)

    def _put(self, shape: Shape, corners: Array, at: Sequence[float], turn: Sequence[float]) -> None:
        """Makes it this primitive, whose triangles are `corners`, turned and then stood on `at`."""
        degrees = checked_vector("turn", turn, "degrees")
        corners = corners @ _rotation(degrees).T
        offset = checked_vector("at", at) - underside(corners)
        self._visuals, self._corners = (moved(replace(shape, turn=degrees), offset),), corners + offset


class Box(CustomShape):
    """A box, for a `CustomObject` or a `CustomFixture`.

    Args:
        size: Its whole length along x, y and z, in metres.
        colour: A name such as `red`, or red, green and blue from 0 to 1.
        at: Where the middle of its underside is after turning, in metres.
        turn: Degrees about x, then y, then z.
    """

    def __init__(
        self, size: Sequence[float], colour: ColourLike, *, at: Sequence[float] = ZERO,
        turn: Sequence[float] = ZERO,
    ) -> None:  # fmt: skip
        x, y, z = (checked_positive("size", side) / 2 for side in checked_vector("size", size))
        outline = Shape("prism", (z, x, y, -x, y, -x, -y, x, -y))
        self._put(box((x, y, z), ZERO, checked_colour(colour)), triangles(outline)[0], at, turn)

    def _solids(self) -> list[Shape]:
        (shape,) = self._visuals
        if not any(shape.turn[:2]):
            return [replace(shape, colour=None, solid=True)]
        square = not any(angle % 90 for angle in shape.turn)
        return [box_between(*bounds(self._corners))] if square else super()._solids()


class Cylinder(CustomShape):
    """An upright cylinder or cone, for a `CustomObject` or a `CustomFixture`.

    Args:
        diameter: In metres.
        height: In metres.
        colour: A name such as `red`, or red, green and blue from 0 to 1.
        top: The diameter at the top, if it differs. With 0 it is a cone.
        at: Where the middle of its underside is after turning, in metres.
        turn: Degrees about x, then y, then z. With (0, 90, 0) it lies along x.
    """

    def __init__(
        self, diameter: float, height: float, colour: ColourLike, *, top: float | None = None,
        at: Sequence[float] = ZERO, turn: Sequence[float] = ZERO,
    ) -> None:  # fmt: skip
        radius, half = checked_positive("diameter", diameter) / 2, checked_positive("height", height) / 2
        rim = [] if top == 0 else [(radius if top is None else checked_positive("top", top) / 2, half)]
        shape = lathe([(0, -half), (radius, -half), *rim, (0, half)], checked_colour(colour), sides=20)
        self._put(shape, triangles(shape)[0], at, turn)


class Sphere(CustomShape):
    """A sphere, for a `CustomObject` or a `CustomFixture`.

    Args:
        diameter: In metres.
        colour: A name such as `red`, or red, green and blue from 0 to 1.
        at: Where its lowest point is, in metres.
    """

    def __init__(self, diameter: float, colour: ColourLike, *, at: Sequence[float] = ZERO) -> None:
        radius = checked_positive("diameter", diameter) / 2
        angles = [math.pi * step / 8 for step in range(9)]
        profile = [(round(radius * math.sin(a), 7), round(-radius * math.cos(a), 7)) for a in angles]
        shape = lathe(profile, checked_colour(colour), sides=16)
        self._put(shape, triangles(shape)[0], at, ZERO)


class MeshFile(CustomShape):
    """A mesh from an OBJ, STL, PLY, GLB or glTF file, for a `CustomObject` or a `CustomFixture`.

    It keeps the file's colours and textures. The file's origin does not matter.

    Args:
        path: The file. A relative path starts at the folder of the Python file that makes this call.
        texture: A PNG or JPEG file, in place of the mesh's own materials. If the mesh has no UVs, the image
            is projected onto each of its six sides.
        colour: One colour in place of those materials: a name, or red, green and blue from 0 to 1.
        height: Scales the mesh to be this many metres tall, after turning.
        scale: In place of `height`, the metres in one unit of the file, such as 0.001 for millimetres. With
            neither, the file is in metres.
        up: The file's axis that points up, `y` or `z`. The default is `y` for GLB and glTF, and else `z`.
        at: Where the middle of its underside is after turning, in metres.
        turn: Degrees about x, then y, then z, once z points up.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, texture: str | os.PathLike[str] | None = None,
        colour: ColourLike | None = None, height: float | None = None, scale: float | None = None,
        up: str | None = None, at: Sequence[float] = ZERO, turn: Sequence[float] = ZERO,
    ) -> None:  # fmt: skip
        frame = inspect.currentframe()
        caller = frame.f_back.f_globals.get("__file__") if frame and frame.f_back else None
        folder = Path(caller).absolute().parent if caller else Path.cwd()
        file = folder / Path(path).expanduser()
        if texture is not None and colour is not None:
            raise BenchmarkError(f"{file.name} is given both `texture` and `colour`. Give one.")
        if height is not None and scale is not None:
            raise BenchmarkError(f"{file.name} is given both `height` and `scale`. Give one.")
        up = ("y" if file.suffix.lower() in (".glb", ".gltf") else "z") if up is None else str(up).lower()
        if up not in ("y", "z"):
            raise BenchmarkError(f"`up` is {up!r}. Give 'y' or 'z', and use `turn` for any other way up.")
        arguments = (
            file,
            None if texture is None else folder / Path(texture).expanduser(),
            None if colour is None else checked_colour(colour),
            None if height is None else checked_positive("height", height),
            1.0 if scale is None else checked_positive("scale", scale),
            up,
            checked_vector("turn", turn, "degrees"),
        )
        offset, known = np.array(checked_vector("at", at)), _loaded.get(arguments)
        if known is None or known[2] != _stamps(known[2]):
            known = _loaded[arguments] = _load(*arguments)
        self._visuals, self._corners = tuple(moved(shape, offset) for shape in known[0]), known[1] + offset


_LoadedMesh = tuple[list[Shape], Array, dict[Path, tuple[int, int]]]
"""A mesh's shapes and triangles, and the time and size of each file that it was read from."""
_loaded: dict[object, _LoadedMesh] = {}
"""A task function may name a mesh in every episode, and it is read again only if its files have changed."""


def mesh_file_stamps() -> Hashable:
    """Returns a value that changes whenever a file that this process has read for a mesh does."""
    return tuple(_stamps(path for *_, files in list(_loaded.values()) for path in files).items())


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()}


def _load(
    path: Path, texture: Path | None, colour: Colour | None, height: float | None, scale: float, up: str,
    turn: Vec3,
) -> _LoadedMesh:  # fmt: skip
    from memobench.tasks.custom.mesh_reading import read_surfaces
    from memobench.tasks.custom.mesh_reduction import is_solid, reduce_surfaces

    surfaces, files = read_surfaces(path, texture, colour)
    rotation = _rotation(turn) @ (_Y_UP if up == "y" else np.eye(3))
    corners = np.concatenate([surface.corners for surface in surfaces]) @ rotation.T
    size, base = np.ptp(bounds(corners), axis=0), underside(corners)
    if not area_vectors(corners).any() or (height and size[2] < 1e-6 * size.max()):
        raise BenchmarkError(f"{path} is flat or empty. Export a solid, without Draco or other compression.")
    scale = height / size[2] if height else scale
    if not _MESH_SIZES[0] <= scale * size.max() <= _MESH_SIZES[1]:
        x, y, z = scale * size
        remedy = "Give its `height` in metres, or its units as `scale`, such as 0.001 for millimetres."
        raise BenchmarkError(
            f"{path} would measure {x:.3g} × {y:.3g} × {z:.3g} metres. "
            + ("Check that `height` is in metres, and that `up` is right." if height else remedy)
        )
    surfaces = [changed(one, corners=scale * (one.corners @ rotation.T - base)) for one in surfaces]
    surfaces = reduce_surfaces(surfaces, str(path))
    corners = np.concatenate([surface.corners for surface in surfaces])
    # MuJoCo needs four vertices in a mesh, which a lone triangle has only if it is two-sided.
    two_sided = not is_solid(corners)
    shapes = [mesh_shape(surface, two_sided or len(surface.corners) == 1) for surface in surfaces]
    return shapes, corners, _stamps(files)


def listed_shapes(name: str, shapes: CustomShape | Iterable[CustomShape]) -> list[CustomShape]:
    """Returns the shapes that the object or fixture called `name` was given, as a checked list."""
    listed = list(shapes) if isinstance(shapes, Iterable) and not isinstance(shapes, str) else [shapes]
    if not listed or not all(isinstance(shape, CustomShape) for shape in listed):
        raise BenchmarkError(
            f"The {name} needs a `Box`, `Cylinder`, `Sphere` or `MeshFile`, or a list of them, as its shapes."
        )
    if len(listed) > MAX_SHAPES:
        raise BenchmarkError(f"The {name} has {len(listed)} shapes. Use at most {MAX_SHAPES}, or a mesh.")
    return listed


def moved(shape: Shape, offset: Array) -> Shape:
    """Returns the shape, moved by `offset`, (3,), to the nearest micrometre."""
    x, y, z = ((shape.at + offset).round(6) + 0.0).tolist()
    return replace(shape, at=(x, y, z))


def _rotation(degrees: Vec3) -> Array:
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().round(12))
