"""Custom objects and fixtures in tasks, with real physics, and in stored runs."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import memobench
from memobench.core.scene import TABLE_HEIGHT, Scene
from memobench.core.settings import Settings
from memobench.envs.native.feasibility.check import check_task
from memobench.envs.native.replay import render_step
from memobench.envs.native.suite import NativeSuite
from memobench.errors import BenchmarkError, UsageError
from memobench.kit import (
    Box,
    Cabinet,
    Canisters,
    CustomFixture,
    CustomObject,
    Cylinder,
    Fetch,
    MeshFile,
    Open,
    Press,
    Put,
    Script,
    Sphere,
    task,
)
from memobench.sim import cameras
from memobench.sim.world import World, resting_pose
from memobench.tasks.task import EpisodeKey

ROOT = Path(__file__).parents[2]
MAKE_FILES, TOYS, PICTURE, DESK = re.findall(
    r"(?s)```python\n(.*?)```", (ROOT / "docs/own-objects.md").read_text("utf-8")
)
TEXTS = ("The {answer}.", "It is the {answer}.")
CUBE = Box((0.03, 0.03, 0.03), "red")
SLAB = Box((0.2, 0.3, 0.02), "grey")


@pytest.fixture
def toys(tmp_path, monkeypatch):
    """The example of the docs, in a folder that is not the working directory."""
    (folder := tmp_path / "my toys").mkdir()
    monkeypatch.chdir(folder)
    exec(MAKE_FILES, {})
    (folder / "toys.py").write_text(TOYS)
    monkeypatch.chdir(tmp_path)
    return folder / "toys.py"


def script():
    return Script("standard", "seed", lambda *_: 0)


def in_new_process(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "memobench", *map(str, arguments)], capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def test_state_observations_name_custom_objects_where_they_are(toys):
    seen = {}

    class Looker(memobench.Policy):
        def choose(self, observation):
            seen.update((one.kind, one.position) for one in observation.objects)
            return 0

    settings = Settings(observe="state", hands="scripted")
    memobench.evaluate(Looker(), "run", tasks=str(toys), episodes=1, settings=settings)
    assert {"toy tree", "snowman", "stand"} <= seen.keys()
    assert seen["painted egg"][::2] == pytest.approx((-0.14, TABLE_HEIGHT + 0.03), abs=0.02)


@pytest.mark.full
@pytest.mark.parametrize("look", ["plain", "varied"])
def test_the_example_passes_the_whole_audit_in_workers(toys, look):
    code, said = in_new_process("audit", "--tasks", "my toys/toys.py", "--look", look, "--workers", 2)
    assert code == 0, said


@pytest.mark.full
def test_demonstrations_export_and_replay_without_the_files(toys, command):
    assert command("collect", "--tasks", toys, "--episodes", 1, "--out", "demos", "--workers", 1)[0] == 0
    shutil.rmtree(toys.parent)
    flags = ["--format", "lerobot-v2", "--resolution", 32, "--drop-watched", "--workers", 1]
    assert in_new_process("export", "demos", *flags, "--out", "set")[0] == 0
    assert in_new_process("replay", "demos", "chosen-toy", 0, "--resolution", 128)[0] == 0


def test_a_run_with_another_texture_neither_resumes_nor_merges_nor_pairs(toys, command):
    def evaluate(file, out, *flags):
        return command("eval", "--policy", "expert", "--tasks", file, "--episodes", 2, "--out", out, *flags)

    moved, changed = (shutil.copytree(toys.parent, name) for name in ("moved", "changed"))
    Image.new("RGB", (4, 4), "red").save(Path(changed, "stripes.png"))
    first, second = ("--shard", "0/2", "--workers", 1), ("--shard", "1/2", "--workers", 1)
    assert evaluate(toys, "a", *first)[0] == evaluate(f"{moved}/toys.py", "a", *first)[0] == 0
    code, _, err = evaluate(f"{changed}/toys.py", "a", *first)
    assert code == 2 and "the custom objects of chosen-toy" in err
    assert evaluate(f"{changed}/toys.py", "b", *second)[0] == 0
    code, out, err = command("report", "a", "b")
    assert re.search("custom objects of chosen-toy|different versions", out + err)
    code, _, err = command("compare", "a", "b")
    assert code == 2 and "other custom objects" in err


def test_a_mesh_that_changes_during_a_run_stops_it(toys):
    inline = TOYS.replace("[EGG, ", '[CustomObject("egg", MeshFile("egg.obj", height=0.05)), ')
    toys.write_text(inline)
    suite = NativeSuite.select(str(toys))
    suite.refuse_changed("chosen-toy")
    trimesh.creation.box().export(toys.with_name("egg.obj"))
    with pytest.raises(UsageError, match="not those with which this process began"):
        suite.refuse_changed("chosen-toy")


def test_a_stored_run_of_version_1_draws_its_meshes():
    (run,) = memobench.load_runs([ROOT / "tests/samples/custom-run-v1"])
    trace = run.trace("two-meshes", 0)
    image = render_step(trace, 0, "agentview", 224)
    view = cameras.segment(trace.timeline.scene, trace.poses[0].astype(float), "agentview", 224)
    assert run.plan.tasks[0].custom and run.records[0].success
    for name, channel in (("textured", 0), ("coloured", 2)):
        assert (image[view.mask(name)].argmax(axis=1) == channel).mean() > 0.95


def test_a_task_without_custom_objects_stores_nothing_of_them(tmp_path):
    run = memobench.evaluate("expert", tmp_path, tasks="pointed-out", episodes=1, workers=1)
    assert "custom" not in json.loads((tmp_path / "run.json").read_bytes())["tasks"][0]
    assert not re.search(b"custom|mesh", np.load(next(tmp_path.rglob("*.npz")))["timeline"].tobytes())
    assert run.records[0].success


@pytest.mark.parametrize("count", [12, pytest.param(300, marks=pytest.mark.full)])
def test_the_expert_moves_what_is_accepted(count):
    _, results = runpy.run_path(str(ROOT / "benchmarks/custom_objects.py"))["sweep"](count, seed=7)
    assert sum(placed for _, placed, _ in results) >= 0.99 * count


@pytest.mark.parametrize(
    ("shapes", "mass", "message"),
    [
        (Cylinder(0.08, 0.09, "red"), 0.1, "too wide: its top is 8 cm across.*at most 86% of"),
        (Box((0.12, 0.03, 0.03), "red", turn=(0, 0, 30)), 0.1, "too wide.*Turn it by -30 degrees"),
        (Box((0.05, 0.004, 0.02), "red"), 0.1, "too thin"),
        (Box((0.05, 0.05, 0.005), "red"), 0.1, "too low"),
        (Cylinder(0.05, 0.2, "red"), 0.1, "too tall.*smaller. Sizes"),
        (Cylinder(0.05, 0.14, "red"), 0.1, "too tall.*lay it down"),
        (Box((0.3, 0.03, 0.03), "red"), 0.1, "too long"),
        (CUBE, 80, "too heavy"),
        (CUBE, 0.001, "too light"),
        (Cylinder(0.008, 0.11, "red"), 0.1, "would topple: it falls at a tilt of 4 degrees"),
        ([CUBE, Box((0.1, 0.03, 0.03), "red", at=(0.04, 0, 0.03))], 0.1, "would topple: it falls unaided"),
        ([CUBE, Sphere(0.04, "red", at=(0, 0, 0.075))], 0.1, "has nothing at a height of"),
        ("duck.obj", 0.1, "needs a `Box`, `Cylinder`, `Sphere` or `MeshFile`"),
    ],
)
def test_an_object_that_the_robot_cannot_move_is_refused(shapes, mass, message):
    with pytest.raises(BenchmarkError, match=f"The thing .*{message}"):
        CustomObject("thing", shapes, mass=mass)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box((0.1, 0.1), "red"), "`size` is .* Give x, y and z"),
        (lambda: Sphere(float("nan"), "red"), "`diameter` is nan"),
        (lambda: Sphere(0.03, (255, 0, 0)), "from 0 to 1, or one of red"),
        (lambda: MeshFile("a.obj", height=0.1, scale=1), "both `height` and `scale`"),
        (lambda: CustomObject("toy #1", CUBE), "cannot be a name"),
        (lambda: script().item(CUBE), "got a Box"),
        (lambda: script().add(CustomObject("toy", CUBE), 0), "or use `item`"),
        (lambda: CustomFixture("desk", Box((0.2, 0.2, 0.4), "red")), "may measure 50 × 70 × 15 cm"),
        (lambda: CustomFixture("desk", SLAB, places={"top": (0.2, 0)}), "is not on the desk"),
        (lambda: CustomFixture("desk", SLAB, places={"top": (0.095, 0)}), "on a slope or an edge"),
        (lambda: CustomFixture("desk", SLAB, places={"a": (0, 0), "b": (0, 0.05)}), "5 cm apart"),
        (lambda: CustomFixture("desk", SLAB, buttons={"go": (0, 0)}), "its x, its y and its colour"),
        (lambda: CustomFixture("desk", SLAB, lamps={"desk": (0, 0, "red")}), "are named 'desk'"),
    ],
)
def test_a_wrong_argument_is_refused(make, message):
    with pytest.raises(BenchmarkError, match=message):
        make()


def test_an_object_that_would_show_from_its_hiding_place_is_refused():
    s, tall = script(), CustomObject("vase", Cylinder(0.04, 0.08, "red"))
    drawer, hatch = s.add(Cabinet(1), -0.29).drawers[0], s.add(Canisters(["red"]), 0, 0.2).hatches[0]
    cup, vase = s.item("red cup", s.place("spot", 0, 0)), s.item(tall)
    for hide, what in (
        (lambda: s.helper.drop(vase, hatch), "red canister"),
        (lambda: s.helper.move(vase, drawer.inside), "middle drawer"),
        (lambda: s.helper.move(vase, s.where(cup)), "red cup"),
    ):
        with pytest.raises(BenchmarkError, match=f"measures 4 × 4 × 8 cm, and the {what} hides only"):
            hide()


def test_a_custom_object_may_have_one_of_our_kinds_unless_ours_is_there_too():
    s = script()
    s.item(CustomObject("apple", CUBE), name="left item")
    assert "apple" not in [item.kind for item in s.items([None] * 20)]
    with pytest.raises(BenchmarkError, match="look different have the kind 'apple'"):
        s.item("apple")


def test_no_look_changes_a_custom_object(toys):
    toys.write_text(TOYS.replace("snowman", "bread"))
    chosen = NativeSuite.select(str(toys)).task("chosen-toy")
    found = [
        [b for b in chosen.episode_spec(EpisodeKey.of(chosen.name, 0, settings)).scene.bodies if b.custom]
        for settings in (Settings(), Settings(look="varied", unseen=("objects", "rooms")))
    ]
    assert found[0] == found[1] and len(found[0]) == 4


def test_objects_go_in_drawers_under_cups_and_on_each_other():
    boot = CustomObject(
        "boot", [Box((0.1, 0.04, 0.02), "red"), Box((0.04, 0.04, 0.035), "red", at=(0.03, 0, 0.02))]
    )
    bead = CustomObject("bead", Box((0.036, 0.036, 0.05), "blue"))

    @task("spatial")
    def hide_and_stack(s):
        drawers, spot = s.add(Cabinet(2), x=-0.29).drawers, s.place("spot", 0.02, 0.15)
        shoe, small, cup = (
            s.item(boot, s.place("spot", 0, 0, "start")),
            s.item(bead, spot),
            s.item("red cup", spot),
        )
        plate, aside = s.place("plate", 0.02, -0.16), s.place("spot", 0.02, 0.27, "aside")
        with s.helper.opened(drawer := s.vary(drawers)):
            s.note("boot", drawer.name, "The boot went in.", s.helper.move(shoe, drawer.inside))
        s.act("Fetch the boot, and stack the bead on it.")
        s.checkpoint("boot", "storage", "boot", [[Open(d), Put(shoe, plate)] for d in drawers], TEXTS)
        s.require(Put(cup, aside), Put(small, shoe.top))

    check_task(hide_and_stack, Settings(), 2)


def test_a_fixtures_places_buttons_and_lamps_work_in_a_continuing_task():
    exec(DESK, names := {})
    ball = CustomObject("ball", Sphere(0.04, "red"))

    @task("temporal", continuing=True)
    def at_the_desk(s):
        desk, spots = s.add(names["DESK"], x=0.0), s.row("spot", 2, x=-0.2)
        toy, chore = s.item(ball, desk.places[0]), s.item(CustomObject("brick", CUBE), spots[0])
        s.busy_with(chore, spots)
        lit = s.vary([desk.lamps[0], desk.buttons[0].lamp])
        s.note("lit", "ball" if lit in desk.lamps else "start button", "A lamp lit.", s.helper.flash(lit))
        s.busy(20)
        s.act("Do what the lamp said.")
        s.checkpoint("lamp", "storage", "lit", [Fetch(toy, desk.places[1]), Press(desk.buttons[0])], TEXTS)

    check_task(at_the_desk, Settings(), 2)


def test_a_bowl_from_a_mesh_is_hollow_and_its_wall_collides(tmp_path):
    profile = [(0, 0), (0.06, 0), (0.08, 0.05), (0.075, 0.05), (0.055, 0.008), (0, 0.008)]
    trimesh.creation.revolve(profile).export(tmp_path / "bowl.stl")
    s, bowl = script(), CustomFixture("bowl", MeshFile(tmp_path / "bowl.stl"), places={"bowl": (0, 0)})
    s.item("red cube", s.add(bowl, 0).places[0])
    world = World(Scene(tuple(s._bodies.values())))
    world.load(resting_pose(world.scene, s._start))
    for _ in range(10):
        world.step(np.zeros(7))
    assert world["red cube"][2] - TABLE_HEIGHT == pytest.approx(0.008, abs=0.003)
    air, wall = (world["bowl"][None, :3] + (x, 0, 0.03) for x in (0.04, 0.07))
    assert world.clearance(air, "red cube") > 0 > world.clearance(wall, "red cube")


def test_the_picture_of_the_docs_is_drawn(toys, monkeypatch):
    monkeypatch.chdir(toys.parent)
    exec(PICTURE, {})
    with Image.open("toys.png") as picture:
        assert picture.size == (1024, 1024)
