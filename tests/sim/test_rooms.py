"""The rooms of the varied look: what is drawn at random, and what its images may and may not show."""

from functools import cache
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
import pytest
from msgspec.structs import asdict, replace
from PIL import Image

import memobench
from memobench.core.look import Variation
from memobench.core.room import FurnishingKind, Pattern, RoomSurface
from memobench.core.scene import CAMERAS, TABLE_HEIGHT, CameraPerturbation, Scene
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.datasets.collection import load_collection
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.replay import render_step
from memobench.sim import cameras, fixtures, gl, objects
from memobench.sim.closed_containers import Canisters, Pantry
from memobench.sim.containers import container
from memobench.sim.random_room import draw_room
from memobench.sim.rooms import kitchen
from memobench.sim.rooms.contrast import MIN_DIFFERENCE, UNLIKE, difference
from memobench.sim.rooms.finishes import finished
from memobench.sim.rooms.styles import HELD_OUT, SEEN
from memobench.sim.rooms.textures import surface_texture
from memobench.sim.shapes import BLACK, COLOURS
from memobench.sim.watch_props import AWAY, HANDS, SCREEN
from memobench.sim.world import resting_pose
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.task import EpisodeKey

SAMPLES = Path(__file__).parents[1] / "samples"
VARIED, UNSEEN = Variation("varied"), Variation("varied", ("rooms",))
ROOM = draw_room(VARIED, "a")
BODIES = (objects.item("red cup", "cup").body, objects.item("yellow cube", "cube").body, *HANDS)
SCENE = Scene(BODIES, room=ROOM)


def at(x, y, z=0.0):
    return np.array([x, y, TABLE_HEIGHT + z, 1, 0, 0, 0])


def posed(**values):
    return resting_pose(SCENE, {body.name: AWAY for body in BODIES} | values)


POSE = posed(cup=at(-0.1, 0.1), cube=at(-0.15, -0.05))


@cache
def rooms(variation):
    return [draw_room(variation, f"scene {number}") for number in range(200)]


def spec_of(name, index, variation, level="standard"):
    return find_task(name).episode_spec(EpisodeKey(name, level, "test", index, variation=variation))


def test_twins_and_paired_episodes_share_a_room_and_other_scenes_do_not():
    twins, first = find_task("pointed-out").twins("standard"), spec_of("pointed-out", 0, VARIED).scene.room
    assert first == spec_of("pointed-out", twins - 1, VARIED).scene.room
    assert first == spec_of("pointed-out", 0, Variation("varied", ("objects", "wordings"))).scene.room
    assert first != spec_of("pointed-out", twins, VARIED).scene.room
    held_out = spec_of("pointed-out", 0, UNSEEN).scene.room
    assert held_out.table != first.table and (held_out.shift, held_out.turn) == (first.shift, first.turn)


def test_a_held_out_room_under_the_plain_look_changes_nothing_else():
    plain, other = (spec_of("pointed-out", 0, v).scene for v in (Variation(), Variation("plain", ("rooms",))))
    assert other.room and replace(other, room=msgspec.UNSET) == plain
    assert (other.viewpoint.shift, other.viewpoint.turn) == (plain.optics.shift, plain.optics.turn)
    assert msgspec.json.decode(msgspec.json.encode(plain)).keys() == {"bodies", "cards", "optics"}


def names_in(room):
    surfaces = room.table, room.wall, room.worktop, room.floor
    return {room.cupboards, *(s.pattern for s in surfaces), *(thing.kind for thing in room.furnishings)}


def test_seen_and_held_out_rooms_share_no_pattern_cupboard_or_furnishing():
    seen, held_out = (set().union(*map(names_in, rooms(variation))) for variation in (VARIED, UNSEEN))
    assert seen.isdisjoint(held_out)
    assert seen | held_out >= {*get_args(Pattern), *get_args(FurnishingKind)}


def test_every_held_out_colour_is_far_from_each_seen_colour_of_the_same_thing():
    def palettes(choices):
        found = {name: v for name, v in vars(choices).items() if isinstance(v, tuple) and type(v[0]) is tuple}
        return found | {"tables": sum(choices.tables.values(), ())}

    seen, held_out = palettes(SEEN), palettes(HELD_OUT)
    gaps = {name: min(difference(a, b) for a in seen[name] for b in held_out[name]) for name in seen}
    assert gaps.pop("tints") > 5
    assert len(gaps) == 11 and min(gaps.values()) > 10


def test_the_colour_difference_is_that_of_cielab():
    assert difference((0, 0, 0), (1, 1, 1)) == pytest.approx(100, abs=0.1)
    assert difference((0, 0, 0), (1, 0, 0)) == pytest.approx(np.linalg.norm((53.24, 80.09, 67.2)), abs=0.2)


@pytest.mark.parametrize("variation", [VARIED, UNSEEN])
def test_no_table_comes_near_a_named_colour_a_finish_or_the_helper(variation):
    def margin(room, *colours):
        return min(difference(a, b) for a in colours for b in (room.table.colour, room.table.accent))

    for room in rooms(variation):
        finishes = asdict(room.finishes)
        assert margin(room, finishes.pop("tray")) > 17  # It must also be unlike the pads.
        assert margin(room, BLACK, *COLOURS.values(), *finishes.values(), room.sleeve) > MIN_DIFFERENCE - 1
        assert margin(room, room.skin) > UNLIKE - 1
        named = [colour for name, colour in COLOURS.items() if name != "white"]
        assert min(difference(a, b) for a in asdict(room.finishes).values() for b in named) > 30


@pytest.mark.parametrize("pattern", get_args(Pattern))
def test_a_pattern_shows_and_stays_near_its_two_colours(pattern):
    image = surface_texture(RoomSurface(pattern, (0.7, 0.7, 0.7), (0.6, 0.6, 0.6), 1), 0.6, 0.5, 0.004)
    assert image.shape == (125, 150, 3) and image.std() > 1
    assert image.min() >= 0.55 * 255 and image.max() <= 0.77 * 255


def test_a_finish_changes_only_colours_that_no_task_names():
    def colours(body):
        return [shape.colour for piece in (body, *body.parts) for shape in piece.shapes]

    room = draw_room(UNSEEN, "a")
    made = fixtures.Cabinet(), Pantry(), fixtures.Stove(), fixtures.Shelf(), fixtures.Turntable()
    bodies = [f.body for f in (*made, fixtures.Microwave(), fixtures.Panel(list(COLOURS)[1:]))]
    for body in [*bodies, SCREEN, *(container(kind, "it")[0] for kind in ("pad", "bowl", "tray", "bin"))]:
        changed = {
            old for old, new in zip(colours(body), colours(finished(body, room)), strict=True) if old != new
        }
        assert changed and (body.kind == "microwave" or changed.isdisjoint(COLOURS.values())), body.kind
    named = [container(f"{colour} {kind}", "it")[0] for colour in COLOURS for kind in ("pad", "bowl", "tray")]
    own = replace(fixtures.Cabinet().body, custom=True)
    for body in [*named, own, Canisters(["red", "white"]).body, fixtures.TouchPad("it").body, *BODIES[:2]]:
        assert colours(finished(body, room)) == colours(body), body.kind


def test_the_background_is_behind_the_robot_and_holds_no_kind_of_object():
    assert set(get_args(FurnishingKind)).isdisjoint(objects.KINDS)
    for room in rooms(VARIED)[:20] + rooms(UNSEEN)[:20]:
        raised = [s for s in kitchen.plain_shapes(room) if s.at[2] > 0.5 and s.colour != room.paint]
        assert raised and max(shape.at[0] for shape in raised) < -0.9


def test_the_working_area_stays_well_inside_the_picture():
    corners = np.array(
        [(x, y, TABLE_HEIGHT + z) for x in (-0.39, 0.06) for y in (-0.3, 0.3) for z in (0, 0.1)]
    )
    points = np.array([cameras.project(corners, Scene((), room=room).viewpoint) for room in rooms(VARIED)])
    assert points.min() > 0.03 and points.max() < 0.97
    assert np.ptp(points, axis=0).max() > 0.02


@pytest.mark.parametrize("size", [32, 97, 300])
def test_an_image_depends_only_on_the_scene_and_the_pose(size):
    moved = POSE.copy()
    moved[:7] += 0.2

    def compare():
        used, fresh = cameras.new_renderer(SCENE), cameras.new_renderer(SCENE)
        for pose in (POSE, moved, POSE):
            used.set_state(pose, "")
            fresh.set_state(pose, "")
            for camera in CAMERAS:
                used.render(camera, 150)
                used.segmentation(camera, size, np.zeros(used.model.ngeom, np.int64))
                assert np.array_equal(used.render(camera, size), fresh.render_in_one_pass(camera, size))
        used.free()
        fresh.free()

    gl.run_on_gl_thread(compare)


def test_a_room_leaves_no_trace_in_the_plain_images_or_in_another_room():
    scenes = Scene(BODIES), SCENE, Scene(BODIES, room=draw_room(UNSEEN, "a"))
    first = [cameras.render(scene, POSE, "agentview", 64).tobytes() for scene in scenes]
    while cameras._cached_scenes:
        gl.run_on_gl_thread(cameras._cached_scenes.popitem()[1].renderer.free)
    again = [cameras.render(scene, POSE, "agentview", 64).tobytes() for scene in reversed(scenes)]
    assert len(set(first)) == 3 and again == first[::-1]


@pytest.mark.parametrize("camera", CAMERAS)
def test_an_object_casts_a_soft_shadow_beside_it_and_a_hidden_one_casts_none(camera):
    cup = at(-0.12, 0.05)
    empty, alone, hiding = (
        cameras.render(SCENE, pose, camera, 224).astype(int)
        for pose in (posed(), posed(cup=cup), posed(cup=cup, cube=at(-0.115, 0.055)))
    )
    assert np.array_equal(alone, hiding)
    mask = cameras.segment(SCENE, posed(cup=cup), camera, 224).mask("cup")
    red = alone[..., 0] - empty[..., 0]  # The cup's own edge is redder than the table, and a shadow is not.
    darker = -red[~mask & (red < 0)]
    assert (darker > 15).sum() > 20 and len(set(darker)) > 15
    assert np.abs(np.argwhere(red) - np.argwhere(mask).mean(axis=0)).max() < 45


@pytest.mark.parametrize("camera", CAMERAS)
def test_edges_are_smooth(camera):
    def blended_share(scene):
        pose = resting_pose(scene, {"it": np.array([-0.12, 0, TABLE_HEIGHT, 0.98, 0, 0, 0.2])})
        green = cameras.render(scene, pose, camera, 224)[..., 1].astype(int)
        mask = cameras.segment(scene, pose, camera, 224).mask("it")
        rim = mask & ~(np.roll(mask, 1, 0) & np.roll(mask, -1, 0))
        return np.mean(green[rim] > np.median(green[mask]) + 10)

    pad = container("red pad", "it")[0]
    assert blended_share(Scene((pad,))) == 0 and blended_share(Scene((pad,), room=ROOM)) > 0.3


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize(("hand", "side"), [(HANDS[0].name, 1), (HANDS[1].name, -1)])
def test_the_helpers_arm_comes_in_from_outside_the_picture(camera, hand, side):
    def reaches_the_edge(scene):
        mask = cameras.segment(scene, posed(**{hand: at(-0.1, -0.3 * side, 0.03)}), camera, 96).mask(hand)
        edge = -1 if (side > 0) == (camera == "agentview") else 0
        return mask[:, edge].any() or mask[0].any()

    assert reaches_the_edge(SCENE) and not reaches_the_edge(Scene(BODIES))


def test_perturbations_add_to_the_rooms_light_and_camera():
    optics = CameraPerturbation(light=(0.6, 0.6, 0.6), shift=(0, 0.025, 0), turn=(0, 2, 0))
    scenes = SCENE, replace(SCENE, optics=optics)
    usual, perturbed = (cameras.render(scene, POSE, "agentview", 224) for scene in scenes)
    assert perturbed.mean() / usual.mean() == pytest.approx(0.63, abs=0.06)
    found = [
        np.argwhere(cameras.segment(s, POSE, "agentview", 224).mask("cube")).mean(axis=0) for s in scenes
    ]
    assert np.linalg.norm(found[0] - found[1]) > 5
    for scene, centre in zip(scenes, found, strict=True):
        assert centre == pytest.approx(cameras.pixel(scene, at(-0.15, -0.05, 0.013)[:3], 224), abs=1.5)


def test_state_observations_are_the_same_in_every_room():
    def observed(unseen):
        settings = Settings(observe="state", hands="scripted", look="varied", unseen=unseen)
        env, seen = NativeEnv(find_task("pointed-out"), 0, settings), []
        while env.watching:
            env.step()
            seen += [] if env.time % 10 else [env.frame().objects]
        return seen, env.observer.choices(env.judge.active.checkpoint, env.world)

    first = observed(())
    assert first == observed(("rooms",))
    assert any(thing.kind == "hand" for things in first[0] for thing in things)


def test_a_varied_run_and_demonstration_of_version_1_read_and_are_drawn_as_they_were():
    (run,) = memobench.load_runs([SAMPLES / "varied-run-v1"])
    collection = load_collection([SAMPLES / "varied-demos-v1"])
    traces = run.trace("two-lamps", 0), collection.trajectory(collection.demonstrations[0]).trace
    assert run.plan.settings.unseen == ("rooms",)
    drawn = [render_step(trace, 30, camera, 48) for trace in traces for camera in CAMERAS]
    stored = np.asarray(Image.open(SAMPLES / "varied-frames-v1.png")).astype(int)
    assert np.mean(np.abs(np.hstack(drawn) - stored) > 12) < 0.01  # Drivers differ a little.
    assert Trace.from_bytes(traces[0].to_bytes()).timeline == traces[0].timeline


@pytest.mark.full
@pytest.mark.parametrize("task", select_tasks(), ids=lambda task: task.name)
def test_twins_are_identical_in_each_way_of_smoothing(task):
    specs = [spec_of(task.name, index, UNSEEN, "hard") for index in range(task.twins("hard"))]
    for size in (256, 1024):
        images = [
            cameras.render_cameras(s.scene, resting_pose(s.scene, s.decisions[0].values), CAMERAS, size)
            for s in specs[:3]
        ]
        assert len({image["agentview"].tobytes() + image["wrist"].tobytes() for image in images}) == 1
