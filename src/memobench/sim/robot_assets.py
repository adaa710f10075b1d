"""Reads the Panda's model files and textures from the installed robosuite, and decimates its meshes."""

import importlib.util
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from memobench.cache import cache_path, read_cached_arrays, write_cached_arrays
from memobench.core.scene import Array, Image
from memobench.errors import UsageError

Faces = NDArray[np.int64]

# The target number of triangles for each link. The hand is large in both cameras, so it gets the most.
TRIANGLES = {
    "link0": 800, "link1": 300, "link2": 240, "link3": 300, "link4": 400, "link5": 800, "link6": 1500,
    "link7": 1500, "hand": 1000, "finger": 320,
}  # fmt: skip
MESH_VERSION = 1
"""Raise this with any change to the meshes, so that cached ones are rebuilt."""


@dataclass(frozen=True)
class Mesh:
    """Vertices, (n, 3), in metres in the link's frame, and triangles, (m, 3), as indices into them."""

    vertices: Array
    faces: Faces


def robosuite_file(name: str) -> Path:
    """Returns the path of one of robosuite's assets, without importing it, which is slow and needs OpenGL."""
    spec = importlib.util.find_spec("robosuite")
    if spec is None or spec.origin is None:
        raise UsageError("The Panda model comes with robosuite. Run: pip install robosuite==1.4.0")
    return Path(spec.origin).parent / "models" / "assets" / name


@cache
def texture(name: str, size: int) -> Image:
    """Returns one of robosuite's textures as an RGB image of shape (size, size, 3)."""
    with Pillow.open(robosuite_file(f"textures/{name}.png")) as image:
        return np.asarray(image.convert("RGB").resize((size, size), Pillow.Resampling.BOX))


@cache
def robot_meshes() -> dict[str, Mesh]:
    """Returns the visual meshes, named `LINK/light` and `LINK/dark`. They are cached in the user's folder."""
    name = f"panda-{MESH_VERSION}-{version('robosuite')}-{version('fast-simplification')}.npz"
    cached = read_cached_arrays(cache_path(name)) or {}
    keys = [key.removesuffix(":v") for key in cached if key.endswith(":v")]
    if keys and all(f"{key}:f" in cached for key in keys):
        return {key: Mesh(cached[f"{key}:v"], cached[f"{key}:f"]) for key in keys}
    meshes = {f"{link}/{tone}": mesh for link in TRIANGLES for tone, mesh in _decimate(link).items()}
    vertices = {f"{key}:v": mesh.vertices for key, mesh in meshes.items()}
    write_cached_arrays(cache_path(name), vertices | {f"{key}:f": mesh.faces for key, mesh in meshes.items()})
    return meshes


def _decimate(link: str) -> dict[str, Mesh]:
    """Decimates a link as one surface, so that no cracks open, and then splits its faces by colour."""
    import fast_simplification
    from scipy.spatial import KDTree

    pieces = _pieces(link)
    triangles = np.concatenate([piece for piece, _ in pieces])
    dark = np.concatenate([np.full(len(piece), is_dark) for piece, is_dark in pieces])
    whole = _weld(triangles)
    vertices, faces = fast_simplification.simplify(whole.vertices, whole.faces, target_count=TRIANGLES[link])
    decimated = vertices[faces]
    _, nearest = KDTree(triangles.mean(axis=1)).query(decimated.mean(axis=1))
    tones = {"light": ~dark[nearest], "dark": dark[nearest]}
    return {tone: _weld(decimated[mask]) for tone, mask in tones.items() if mask.sum() >= 4}


def _pieces(link: str) -> list[tuple[Array, bool]]:
    """Returns for each of a link's materials the triangles, (n, 3, 3), and whether the material is dark."""
    if link in ("hand", "finger"):
        path = robosuite_file(f"grippers/meshes/panda_gripper/{link}_vis.stl")
        return [(_read_triangles(path), link != "hand")]
    path = robosuite_file("robots/panda/robot.xml")
    root = ElementTree.parse(path).getroot()
    files = {mesh.attrib["name"]: path.parent / mesh.attrib["file"] for mesh in root.iter("mesh")}
    dark = {m.attrib["name"]: float(m.attrib["rgba"].split()[0]) < 0.5 for m in root.iter("material")}
    geoms = root.findall(f".//body[@name='{link}']/geom[@material]")
    return [(_read_triangles(files[geom.attrib["mesh"]]), dark[geom.attrib["material"]]) for geom in geoms]


def _read_triangles(path: Path) -> Array:
    """Returns the corners of an OBJ or STL file's triangles, (n, 3, 3), in the file's order."""
    import trimesh  # Slow to import, and needed only while the cache is empty.

    return np.asarray(trimesh.load_mesh(path, process=False, skip_materials=True).triangles)


def _weld(triangles: Array) -> Mesh:
    """Builds an indexed mesh from triangles, (n, 3, 3), merging the corners that agree to 0.01 mm."""
    vertices, inverse = np.unique(triangles.reshape(-1, 3).round(5), axis=0, return_inverse=True)
    return Mesh(vertices, inverse.reshape(-1, 3).astype(np.int64))
