"""Meshes as people have them are read alike, and each fault gets its own message. The pictures are real."""

import numpy as np
import pytest
import trimesh
from PIL import Image

from memobench.core.scene import TABLE_HEIGHT, Scene
from memobench.errors import BenchmarkError
from memobench.kit import CustomObject, MeshFile
from memobench.sim import cameras
from memobench.sim.world import resting_pose
from memobench.tasks.custom import mesh_reading, mesh_reduction

RED, GREEN, BLUE, YELLOW = (230, 20, 20), (20, 230, 20), (20, 20, 230), (230, 230, 20)
SIZE = (0.03, 0.05, 0.06)
QUARTERS = [(0.015, y, z) for z in (0.045, 0.015) for y in (-0.0125, 0.0125)]
"""The middles of the quarters of the box's front, in reading order."""


def picture():
    image = Image.new("RGB", (2, 2))
    image.putdata([RED, GREEN, BLUE, YELLOW])
    return image.resize((64, 64), Image.Resampling.NEAREST)


def box(subdivisions=0):
    mesh = trimesh.creation.box(SIZE)
    for _ in range(subdivisions):
        mesh = mesh.subdivide()
    return mesh


def labelled(mesh):
    """Maps the picture onto the front, and gives the back a piece of the texture of its own."""
    mesh.unmerge_vertices()
    uv = mesh.vertices[:, 1:] / SIZE[1:] * 0.98 + 0.5
    uv[np.repeat(mesh.face_normals[:, 0] < 0.5, 3)] *= 0.1
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=picture())
    mesh.visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    return mesh


def save_obj(folder, mesh=None):
    mesh = labelled(mesh or box())
    lines = ["mtllib box.mtl", "usemtl label", *(f"v {x} {y} {z}" for x, y, z in mesh.vertices)]
    lines += [f"vt {u} {v}" for u, v in mesh.visual.uv]
    lines += ["f " + " ".join(f"{i}/{i}" for i in face) for face in mesh.faces + 1]
    (folder / "box.obj").write_text("\n".join(lines) + "\n")
    (folder / "box.mtl").write_text("newmtl label\nKd 0.8 0.8 0.8\nmap_Kd label.png\n")
    picture().save(folder / "label.png")
    return folder / "box.obj"


def item(path, **options):
    return CustomObject("thing", MeshFile(path, **options))._item("thing")


def seen(thing, points=QUARTERS):
    """Returns the colours at points of an item in `agentview`, each scaled to be as bright as it can."""
    scene, at = Scene((thing.body,)), np.array([0.05, 0, TABLE_HEIGHT])
    image = cameras.render(scene, resting_pose(scene, {"thing": [*at, 1, 0, 0, 0]}), "agentview", 320)
    colours = np.array([image[cameras.pixel(scene, at + point, 320)] for point in points], float)
    return colours / colours.max(axis=1, keepdims=True)


def like(*colours):
    return pytest.approx(np.array(colours) / np.max(colours, axis=1, keepdims=True), abs=0.2)


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def test_a_texture_is_drawn_upright_from_obj_glb_and_projection(tmp_path):
    turned = labelled(box()).apply_transform(
        np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    )
    turned.export(tmp_path / "y-up.glb")
    turned.export(tmp_path / "y-up.gltf")
    box().export(tmp_path / "bare.stl")
    obj = save_obj(tmp_path)
    things = [item(obj), item(tmp_path / "y-up.glb"), item(tmp_path / "y-up.gltf")]
    (tmp_path / "box.mtl").unlink()
    things += [item(path, texture=tmp_path / "label.png") for path in (obj, tmp_path / "bare.stl")]
    for thing in things:
        assert thing.size == pytest.approx(SIZE) and seen(thing) == like(RED, GREEN, BLUE, YELLOW)


def test_a_dense_mesh_is_reduced_and_keeps_its_size_and_texture(tmp_path):
    thing = item(save_obj(tmp_path, box(subdivisions=5)))
    assert len(thing.body.shapes[0].mesh.faces) // 6 <= mesh_reduction.TRIANGLES
    assert thing.size == pytest.approx(SIZE, abs=2e-4) and seen(thing) == like(RED, GREEN, BLUE, YELLOW)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: [edit(f / name, b"\n", b"\r\n") for name in ("box.obj", "box.mtl")],
        lambda f: [p.write_bytes(b"\xef\xbb\xbf" + p.read_bytes()) for p in f.glob("box.*")],
        lambda f: edit(f / "box.obj", b"\nv ", b"\n  v\t"),
        lambda f: edit(f / "box.obj", b"usemtl", b"# W\xfcrfel\n\nusemtl"),
        lambda f: edit(f / "box.mtl", b"label.png", rb"C:\Users\me\Label.PNG"),
        lambda f: edit(f / "box.mtl", b"label.png", b"-s 1 1 1 -clamp on label.png"),
        lambda f: (f / "box.obj").rename(f / "BOX.OBJ"),
        lambda f: picture().convert("RGBA").save(f / "label.png"),
        lambda f: picture().quantize().save(f / "label.png"),
    ],
)
def test_files_as_people_save_them_give_the_same_object(tmp_path, change):
    (tmp_path / "other").mkdir()
    clean = item(save_obj(tmp_path))
    save_obj(tmp_path / "other")
    change(tmp_path / "other")
    assert item(next((tmp_path / "other").glob("*.[oO]*"))) == clean


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.STL", {}), ("b.stl", {"file_type": "stl_ascii"}), ("c.ply", {}), ("d.ply", {"encoding": "ascii"})],
)
def test_units_origin_and_up_axis_are_undone(tmp_path, name, options):
    path = tmp_path / name
    trimesh.creation.box((50, 60, 30)).apply_translation((900, -70, 4)).export(path, **options)
    if options:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(BenchmarkError, match=r"50 × 30 × 60 metres|50 × 60 × 30 metres.*0.001 for millim"):
        item(path)
    for scaling in ({"scale": 0.001}, {"height": 0.06}):
        thing = item(path, up="y", **scaling)
        assert thing.size == pytest.approx(SIZE) and thing.body.shapes[0].at == (0, 0, 0.03)


@pytest.mark.parametrize("form", ["glb", "ply", "obj", "materials.glb", "materials.obj"])
def test_parts_keep_their_places_and_colours(tmp_path, form):
    scene = trimesh.Scene()
    for colour, z in ((RED, 0.03), (BLUE, 0.0)):
        part = trimesh.creation.box((0.03, 0.05, 0.03))
        part.visual.vertex_colors = colour
        if "materials" in form:
            linear = (np.array([*colour, 255]) / 255) ** (2.2 if "glb" in form else 1)
            part.visual = trimesh.visual.TextureVisuals(
                material=trimesh.visual.material.PBRMaterial(name=str(z), baseColorFactor=linear)
            )
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix((0, 0, z)))
    scene.export(tmp_path / f"parts.{form}")
    assert seen(item(tmp_path / f"parts.{form}", up="z")) == like(RED, RED, BLUE, BLUE)
    assert seen(item(tmp_path / f"parts.{form}", up="z", colour="green"))[:, 1] == pytest.approx(1)


def test_a_mesh_that_is_inside_out_shows_its_front(tmp_path):
    path = save_obj(tmp_path)
    lines = [line.split() for line in path.read_text().splitlines()]
    path.write_text("\n".join(" ".join(["f", *w[:0:-1]] if w[0] == "f" else w) for w in lines))
    assert seen(item(path)) == like(RED, GREEN, BLUE, YELLOW)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.jpg", Image.new("L", (9, 7), 90), (90, 90, 90)),
        ("deep.png", Image.new("I;16", (9, 7), 90 * 257), (90, 90, 90)),
        ("clear.png", Image.new("LA", (9, 7), (0, 0)), (255, 255, 255)),
        ("print.JPEG", Image.new("CMYK", (900, 7), (0, 255, 255, 0)), (255, 0, 0)),
    ],
)
def test_any_kind_of_image_becomes_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    (surface,), _ = mesh_reading.read_surfaces(save_obj(tmp_path), tmp_path / name, None)
    assert surface.texture.getpixel((3, 3)) == pytest.approx(expected, abs=3)


def test_a_mesh_is_read_again_only_when_one_of_its_files_changes(tmp_path):
    path = save_obj(tmp_path)
    first = item(path).body.shapes[0].mesh
    assert item(path).body.shapes[0].mesh is first
    Image.new("RGB", (4, 4), RED).save(tmp_path / "label.png")
    assert item(path).body.shapes[0].mesh != first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: (f / "box.obj").unlink(), "cannot be read: No such file.*task file's folder"),
        (lambda f: (f / "box.mtl").unlink(), "needs box.mtl, which is missing.*`texture` or `colour`"),
        (lambda f: (f / "label.png").unlink(), "needs label.png, which is missing"),
        (lambda f: (f / "label.png").write_text("<html>"), "label.png cannot be read as an image"),
        (lambda f: (f / "label.png").write_bytes((f / "label.png").read_bytes()[:70]), "is damaged"),
        (lambda f: Image.new("1", (9000, 1)).save(f / "label.png"), "over 8,192 pixels"),
        (lambda f: (f / "box.obj").write_text(""), "has no triangles"),
        (lambda f: (f / "box.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\n"), "has no triangles"),
        (lambda f: (f / "box.obj").write_text("v 0 0 0\nf 1 2 3\n"), "cannot be read as OBJ"),
        (lambda f: (f / "box.obj").write_text("v 0 0 0\nv 0 0 0\nv 0 0 0\nf 1 2 3\n"), "flat or empty"),
        (lambda f: edit(f / "box.obj", b"v -0.015", b"v nan"), "not finite"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, change, message):
    path = save_obj(tmp_path)
    change(tmp_path)
    with pytest.raises(BenchmarkError, match=message):
        item(path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_FILE_TRIANGLES", "MAX_TEXTURES"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(mesh_reading, limit, 0)
    with pytest.raises(BenchmarkError, match=r"the limit (is|of) 0"):
        item(save_obj(tmp_path))


@pytest.mark.parametrize("form", ["glb", "gltf", "stl", "ply", "fbx"])
def test_a_file_that_is_no_mesh_is_refused(tmp_path, form):
    (path := tmp_path / f"pointer.{form}").write_text("version git-lfs\noid sha256:0\nsize 12345\n" * 4)
    with pytest.raises(BenchmarkError, match=rf"pointer.{form} .*Export"):
        item(path)


def test_a_mesh_of_slivers_is_reduced_too(tmp_path):
    trimesh.creation.uv_sphere(0.025, count=(110, 110)).export(tmp_path / "globe.stl")
    thing = item(tmp_path / "globe.stl")
    assert len(thing.body.shapes[0].mesh.faces) // 6 <= mesh_reduction.TRIANGLES
    assert thing.size == pytest.approx([0.05] * 3, abs=1e-3)
