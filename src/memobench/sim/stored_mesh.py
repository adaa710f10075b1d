"""Packs a user's mesh into the form that scenes and traces hold, and adds that form to a MuJoCo model."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from memobench.core.scene import Array, Image, Shape, StoredMesh

_STEPS = 32767
"""A stored coordinate counts this many steps from the middle of the mesh's bounds to their side."""
_SMOOTH = math.cos(math.radians(40))
"""Triangles whose normals have a larger dot product are shaded as one curve, and others meet in an edge."""


@dataclass(frozen=True)
class Surface:
    """Triangles that have either one texture, or a colour each."""

    corners: Array
    """Shape (n, 3, 3)."""
    colours: NDArray[np.uint8] | None = None
    """Shape (n, 3): each triangle's RGB."""
    texture: Pillow.Image | None = None
    uv: Array | None = None
    """Shape (n, 3, 2): each corner's point in the texture, from its bottom left."""


def mesh_shape(surface: Surface, two_sided: bool) -> Shape:
    """Returns a shape that holds the surface, whose corners are in metres in the frame of its body."""
    low, high = surface.corners.min(axis=(0, 1)), surface.corners.max(axis=(0, 1))
    middle, half = ((low + high) / 2).round(6), np.maximum((high - low) / 2, 1e-5).round(6)
    rows = np.rint(((surface.corners - middle) / half).clip(-1, 1) * _STEPS).astype("<i2")
    jpeg = io.BytesIO()
    if surface.texture is not None and surface.uv is not None:
        rows = np.concatenate([rows, surface.uv.astype("<f2").view("<i2")], axis=2)
        surface.texture.save(jpeg, "JPEG", quality=85, subsampling=0, optimize=True)
    vertices, faces = np.unique(rows.reshape(-1, rows.shape[2]), axis=0, return_inverse=True)
    mesh = StoredMesh(
        vertices[:, :3].tobytes(),
        faces.astype("<u2").tobytes(),
        b"" if surface.colours is None else surface.colours.tobytes(),
        vertices[:, 3:].tobytes(),
        jpeg.getvalue(),
        two_sided,
    )
    x, y, z = middle.tolist()
    return Shape("mesh", tuple(half.tolist()), (x, y, z), colour=(1.0, 1.0, 1.0), mesh=mesh)


def add_stored_mesh(spec: mujoco.MjSpec, name: str, shape: Shape) -> Image:
    """Adds a mesh with texture coordinates to a model, and returns the RGB texture that it needs."""
    assert shape.mesh is not None
    corners, normals, uv, pixels = _unpack(shape.mesh, shape.size)
    spec.add_mesh(
        name=name, uservert=corners.ravel(), usernormal=normals.ravel(), usertexcoord=uv.ravel(),
        userface=range(3 * len(corners)), inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )  # fmt: skip
    return pixels


@lru_cache(maxsize=64)
def _unpack(mesh: StoredMesh, half: tuple[float, ...]) -> tuple[Array, Array, Array, Image]:
    """Returns each corner's position, normal and point in the texture from its top left, and the texture."""
    faces = np.frombuffer(mesh.faces, "<u2").reshape(-1, 3)
    vertices = np.frombuffer(mesh.vertices, "<i2").reshape(-1, 3)
    corners = vertices[faces] / _STEPS * half
    normals = _normals(corners, np.unique(vertices, axis=0, return_inverse=True)[1].ravel()[faces])
    if mesh.texture:
        uv = np.frombuffer(mesh.uv, "<f2").reshape(-1, 2)[faces].astype(float) * (1, -1) + (0, 1)
        pixels = np.asarray(Pillow.open(io.BytesIO(mesh.texture), formats=["JPEG"]).convert("RGB"))
    else:  # Each triangle gets one pixel of a texture. All its corners lie there, so no neighbour blurs it.
        side = 4 * math.ceil(math.sqrt(len(faces)) / 4)
        pixels = np.resize(np.frombuffer(mesh.colours, np.uint8), (side, side, 3))
        row, column = np.divmod(np.arange(len(faces)), side)
        uv = np.repeat((np.stack([column, row], axis=1)[:, None] + 0.5) / side, 3, axis=1)
    if mesh.two_sided:
        corners, uv = (np.concatenate([each, each[:, ::-1]]) for each in (corners, uv))
        normals = np.concatenate([normals, -normals[:, ::-1]])
    return corners, normals, uv, pixels


def _normals(corners: Array, faces: NDArray[np.intp]) -> Array:
    """Returns for each corner, (n, 3, 3), the mean normal of the triangles there that curve with its own."""
    weighted = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) + 1e-20
    unit = weighted / np.linalg.norm(weighted, axis=1, keepdims=True)
    touches = np.zeros((faces.max() + 1, len(faces)), bool)
    touches[faces, np.arange(len(faces))[:, None]] = True
    face, corner, other = np.nonzero(touches[faces])
    curved = (unit[face] * unit[other]).sum(axis=1) > _SMOOTH
    normals = np.zeros_like(corners)
    np.add.at(normals, (face[curved], corner[curved]), weighted[other[curved]])
    return np.asarray(normals / np.linalg.norm(normals, axis=2, keepdims=True))
