"""Reads a mesh file, with its materials and textures, into surfaces. It imports trimesh, which is slow."""

import io
import json
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import trimesh
from PIL import Image as Pillow

from memobench.core.scene import Array, Colour
from memobench.errors import BenchmarkError
from memobench.sim.stored_mesh import Surface

FORMATS = ("obj", "stl", "ply", "glb", "gltf")
MAX_FILE_BYTES = 100_000_000
MAX_FILE_TRIANGLES = 1_000_000
MAX_TEXTURES = 8
MAX_FILE_PIXELS = 8192
TEXTURE_PIXELS = 256
"""The longer side to which a texture is reduced. An object is some 20 pixels wide in `agentview`."""

_UNCOLOURED = (0.3, 0.5, 0.7)
_BOM = b"\xef\xbb\xbf"
_OR_OVERRIDE = "or give `texture` or `colour`"


def read_surfaces(
    path: Path, texture: Path | None, colour: Colour | None
) -> tuple[list[Surface], list[Path]]:
    """Returns a surface for each part of a mesh, in the file's own frame, and all the files that were read.

    `texture` or `colour` replaces the file's own materials. A surface with a texture may lack `uv`.
    """
    form = path.suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise BenchmarkError(f"{path} is not an OBJ, STL, PLY, GLB or glTF file. Export it as one of those.")
    data, files = _read(path), _NamedFiles(path, with_materials=texture is None and colour is None)
    given = None if texture is None else _reduced(_open_image(_read(texture), texture), texture)
    if form == "obj":  # trimesh skips a line that is indented or has tabs.
        data = re.sub(rb"(?m)^ +", b"", _as_utf8(data).replace(b"\t", b" "))
    try:
        if form == "gltf":  # If it is not JSON, trimesh looks for another file.
            json.loads(data)
        with np.errstate(all="ignore"):
            scene = trimesh.load_scene(io.BytesIO(data), form, resolver=files, process=False)
        placed = [scene.graph[node] for node in sorted(scene.graph.nodes_geometry, key=str)]
        parts = [(scene.geometry[name], matrix) for matrix, name in placed]
        parts = [(part, at) for part, at in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        _check_count(path, sum(len(part.faces) for part, _ in parts))
        textures: dict[bytes, Pillow.Image] = {}
        surfaces = [_surface(part, matrix, given, colour, textures, path) for part, matrix in parts]
    except BenchmarkError:
        raise
    except Exception as error:  # trimesh's parsers fail on a damaged file in many ways.
        raise files.fault or BenchmarkError(
            f"{path} cannot be read as {form.upper()} ({error!r:.100}). Export it again."
        ) from error
    if files.fault:  # trimesh goes on without a material that it cannot load.
        raise files.fault
    if not all(np.isfinite(surface.corners).all() for surface in surfaces):
        raise BenchmarkError(f"{path} has vertices that are not finite numbers. Export it again.")
    if len(textures) > MAX_TEXTURES:
        raise BenchmarkError(
            f"{path} has {len(textures)} textures, and the limit is {MAX_TEXTURES}. "
            f"Bake them into one, {_OR_OVERRIDE}."
        )
    return surfaces, [path, *files.found, *filter(None, [texture])]


class _NamedFiles(trimesh.resolvers.FilePathResolver):
    """Finds the files that a mesh names, also by a Windows path or in another letter case."""

    def __init__(self, mesh: Path, with_materials: bool) -> None:
        super().__init__(str(mesh))
        self._mesh, self._with_materials = mesh, with_materials
        self._folders = [mesh.parent]
        self.found: list[Path] = []
        self.fault: BenchmarkError | None = None

    def get(self, name: str) -> bytes:
        name = name.strip().strip('"')
        suffix = Path(name).suffix.lower()
        if suffix != ".bin" and not self._with_materials:
            raise FileNotFoundError(name)
        try:
            data = _read(path := self._find(name, "" if suffix == ".bin" else f", {_OR_OVERRIDE}"))
            if suffix == ".mtl":
                self._folders.insert(0, path.parent)
                data = _as_utf8(data)
            elif suffix != ".bin":
                _open_image(data, path)
        except BenchmarkError as error:
            self.fault = self.fault or error
            raise FileNotFoundError(name) from error
        self.found.append(path)
        return data

    def _find(self, name: str, other_remedy: str) -> Path:
        # In an MTL file, options such as `-s 1 1 1` may come before the name.
        named = PureWindowsPath(re.sub(r"^(-\w+( +([-\d.]+|on|off))+ +)+", "", name).replace("%20", " "))
        for folder in self._folders:
            for path in (folder / named.as_posix(), folder / named.name):
                alike = (
                    one for one in sorted(path.parent.glob("*")) if one.name.lower() == path.name.lower()
                )
                if found := next(filter(Path.is_file, [path, *alike]), None):
                    return found
        raise BenchmarkError(
            f"{self._mesh} needs {named.name}, which is missing. Put it beside the mesh{other_remedy}."
        )


def _read(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise BenchmarkError(
                f"{path} has {size / 1e6:.0f} MB, over the limit of {MAX_FILE_BYTES / 1e6:.0f}. Simplify it."
            )
        return path.read_bytes().removeprefix(_BOM)
    except OSError as error:
        raise BenchmarkError(
            f"{path} cannot be read: {error.strerror}. A relative path starts at the task file's folder."
        ) from error


def _as_utf8(data: bytes) -> bytes:
    return data.decode(errors="replace").encode()


def _check_count(path: Path, triangles: int) -> None:
    if not triangles:
        raise BenchmarkError(f"{path} has no triangles. Export a surface, and not points or lines.")
    if triangles > MAX_FILE_TRIANGLES:
        raise BenchmarkError(
            f"{path} has {triangles:,} triangles, and the limit is {MAX_FILE_TRIANGLES:,}. Simplify it."
        )


def _surface(
    part: trimesh.Trimesh, matrix: Array, given: Pillow.Image | None, colour: Colour | None,
    textures: dict[bytes, Pillow.Image], path: Path,
) -> Surface:  # fmt: skip
    """Returns one part as a surface. Parts with equal textures share the one that is kept in `textures`."""
    visual: Any = part.visual
    faces = part.faces[:, ::-1] if np.linalg.det(matrix) < 0 else part.faces
    corners = trimesh.transform_points(part.vertices, matrix)[faces]
    material, texture = getattr(visual, "material", None), given
    factor = getattr(material, "baseColorFactor", None)
    tint = np.ones(3) if factor is None else (factor[:3] / 255) ** (1 / 2.2)  # glTF's factor is linear.
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    # Where a file has UVs and no material, trimesh makes one up, with a grey image that came from no file.
    made_up = image is not None and image.format is None
    if given is None and colour is None and image is not None and not made_up:
        texture = Pillow.fromarray(np.rint(np.asarray(_reduced(image, path)) * tint).astype(np.uint8))
    if texture is not None:
        uv: Any = getattr(visual, "uv", None)
        has_uv = uv is not None and len(uv) == len(part.vertices) and np.ptp(uv, axis=0).any()
        texture = textures.setdefault(texture.tobytes(), texture)
        return Surface(corners, None, texture, np.nan_to_num(uv[faces][..., :2]) if has_uv else None)
    painted = getattr(visual, "vertex_attributes", {}).get("color")
    if colour is None and painted is not None:
        colours = trimesh.visual.color.to_rgba(painted)[faces, :3].mean(axis=1) * tint
    elif colour is None and visual.kind in ("vertex", "face"):
        colours = visual.face_colors[:, :3]
    elif colour is None and material is not None and not made_up:
        colours = material.diffuse[:3] if hasattr(material, "diffuse") else 255 * tint
    else:
        colours = 255 * np.array(colour or _UNCOLOURED)
    return Surface(corners, np.broadcast_to(np.rint(colours).astype(np.uint8), (len(faces), 3)))


def _open_image(data: bytes, path: Path) -> Pillow.Image:
    try:
        return Pillow.open(io.BytesIO(data), formats=["PNG", "JPEG", "BMP", "TIFF", "WEBP", "TGA"])
    except Pillow.DecompressionBombError as error:
        raise _too_large(path) from error
    except (OSError, ValueError) as error:
        raise BenchmarkError(f"{path} cannot be read as an image. Save it as PNG or JPEG.") from error


def _too_large(path: Path) -> BenchmarkError:
    return BenchmarkError(f"The texture in {path} has a side of over {MAX_FILE_PIXELS:,} pixels. Reduce it.")


def _reduced(image: Pillow.Image, path: Path) -> Pillow.Image:
    """Returns a texture as RGB, at its stored size, and white where it was transparent."""
    if max(image.size) > MAX_FILE_PIXELS:
        raise _too_large(path)
    try:
        if image.mode.startswith("I"):  # Pillow clips 16-bit grey in place of scaling it.
            image = Pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError) as error:
        raise BenchmarkError(f"The texture in {path} is damaged ({error}). Save it again.") from error
    # A tiny texture is often a palette of flat colours, which JPEG would mix unless each is enlarged.
    width, height = (min(TEXTURE_PIXELS, 8 * side) for side in image.size)
    image = image.resize((width, height), Pillow.Resampling.BOX)
    return Pillow.alpha_composite(Pillow.new("RGBA", image.size, "white"), image).convert("RGB")
