"""Reduces a mesh to what is cheap to store and to draw, and carries its colours and textures over."""

import fast_simplification
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from memobench.core.scene import Array
from memobench.errors import BenchmarkError
from memobench.sim.stored_mesh import Surface
from memobench.tasks.custom.geometry import area_vectors, sample_surface

TRIANGLES = 1500
"""The number to which a mesh is reduced. The robot has about 7,000."""
_GRIDS = 100_000, 128, 64, 32, 16
"""Numbers of cells along a mesh's longest side. The first merges next to nothing."""
_SAMPLES = 40_000

Indices = NDArray[np.intp]


def reduce_surfaces(surfaces: list[Surface], name: str) -> list[Surface]:
    """Returns the same mesh with few triangles, as one surface for each texture and one for all the rest.

    The parts are simplified together, so that no cracks open between them. `name` is for a message.
    """
    corners = np.concatenate([surface.corners for surface in surfaces])
    textures = list({id(surface.texture): surface.texture for surface in surfaces}.values())
    numbers = {id(texture): number for number, texture in enumerate(textures)}
    material = np.concatenate([np.full(len(s.corners), numbers[id(s.texture)]) for s in surfaces])
    uv = np.concatenate([_projected(s.corners, corners) if s.uv is None else s.uv for s in surfaces])
    colours = np.concatenate(
        [np.zeros((len(s.corners), 3), np.uint8) if s.colours is None else s.colours for s in surfaces]
    )
    source = np.flatnonzero(np.linalg.norm(area_vectors(corners), axis=1) > 0)
    corners, uv = corners[source], uv[source]
    if len(corners) > TRIANGLES:
        kept = _simplified(corners, name)
        nearest, uv = _carried_over(corners, uv, kept, any(textures))
        corners, source = kept, source[nearest]
    groups = [(texture, material[source] == number) for number, texture in enumerate(textures)]
    return [
        Surface(corners[own], None, texture, uv[own])
        if texture
        else Surface(corners[own], colours[source][own])
        for texture, own in groups
        if own.any()
    ]


def is_solid(corners: Array) -> bool:
    """Returns whether triangles, (n, 3, 3), enclose volumes and all face outward, so that no back shows."""
    faces = _welded(corners)[1]
    edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2).tolist()
    volumes = np.bincount(_pieces(faces), np.linalg.det(corners))
    return sorted(edges) == sorted(edge[::-1] for edge in edges) and bool((volumes > 0).all())


def _projected(corners: Array, whole: Array) -> Array:
    """Returns UVs, (n, 3, 2), that stretch a texture once over each of the six sides of the mesh `whole`."""
    low, high = whole.min(axis=(0, 1)), whole.max(axis=(0, 1))
    x, y, z = np.moveaxis((corners - low) / np.maximum(high - low, 1e-9), 2, 0)
    normals = area_vectors(corners)
    side = np.concatenate([normals, -normals], axis=1).argmax(axis=1)[:, None]
    u, v = np.choose(side, [y, 1 - x, y, 1 - y, x, y]), np.choose(side, [z, z, 1 - x, z, z, x])
    return np.stack([u, v], axis=2)


def _welded(corners: Array) -> tuple[Array, Indices]:
    """Returns the distinct corners, to a micrometre, and each triangle's three indices into them."""
    rows = np.ascontiguousarray(corners.reshape(-1, corners.shape[2]).round(6) + 0.0)
    _, first, faces = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True, return_inverse=True)
    return rows[first], faces.reshape(-1, 3)


def _pieces(faces: Indices) -> Indices:
    """Returns the number of each triangle's connected piece."""
    links = np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    return np.asarray(connected_components(coo_array(links), directed=False)[1][faces[:, 0]])


def _simplified(corners: Array, name: str) -> Array:
    """Collapses edges. That stalls on slivers, and is then tried after merging vertices on a coarser grid."""
    vertices, faces = _welded(corners)
    size, area = np.ptp(vertices, axis=0).max(), np.linalg.norm(area_vectors(corners), axis=1).sum()
    for cells in _GRIDS:
        # The library's error thresholds are absolute, and suit a mesh whose size is about 1.
        points, kept_faces = _clustered(vertices / size, faces, cells)
        if len(kept_faces) > TRIANGLES:
            points, kept_faces = fast_simplification.simplify(points, kept_faces, target_count=TRIANGLES)
        kept = np.asarray(size * points[kept_faces])
        if len(kept) <= TRIANGLES and np.linalg.norm(area_vectors(kept), axis=1).sum() > area / 2:
            return kept
    raise BenchmarkError(
        f"{name} cannot be simplified to {TRIANGLES:,} triangles without losing its shape. "
        "Join its pieces into one surface, or simplify it in a mesh editor."
    )


def _clustered(vertices: Array, faces: Indices, cells: int) -> tuple[Array, Indices]:
    """Merges the vertices in each of `cells` to a unit of length, and drops the triangles that vanish."""
    cell = np.floor((vertices - vertices.min(axis=0)) * cells).astype(np.int64)
    _, merged, counts = np.unique(cell @ (cells + 1) ** np.arange(3), return_inverse=True, return_counts=True)
    points = np.column_stack([np.bincount(merged, column) / counts for column in vertices.T])
    faces = merged[faces]
    return points, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _carried_over(corners: Array, uv: Array, kept: Array, textured: bool) -> tuple[Indices, Array]:
    """Returns for each of the `kept` triangles the nearest original one, and the UVs of its corners.

    All three UVs come from one connected piece of the texture, so that no triangle stretches across a seam.
    """
    points, owners = sample_surface(corners, _SAMPLES)
    points, owners = np.concatenate([points, corners.mean(axis=1)]), np.append(owners, range(len(corners)))
    nearest = owners[KDTree(points).query(kept.mean(axis=1))[1]]
    if not textured:
        return nearest, uv[nearest]
    # As a fourth coordinate, the piece's number puts every other piece out of reach.
    piece = 10.0 * _pieces(_welded(np.concatenate([corners, uv], axis=2))[1])
    wanted = np.column_stack([kept.reshape(-1, 3), piece[nearest].repeat(3)])
    under = owners[KDTree(np.column_stack([points, piece[owners]])).query(wanted)[1]]
    origin = corners[under, :1]
    along = ((wanted[:, None, :3] - origin) @ np.linalg.pinv(corners[under, 1:] - origin))[:, 0]
    weights = np.column_stack([1 - along.sum(axis=1), along]).clip(0)
    weights /= weights.sum(axis=1, keepdims=True)
    return nearest, (weights[:, :, None] * uv[under]).sum(axis=1).reshape(-1, 3, 2)
