import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memobench.core.policy import BuiltinPolicy
from memobench.core.scene import Scene
from memobench.core.settings import Settings
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.errors import UsageError
from memobench.sim import cameras, gl, objects
from memobench.sim.renderer import SceneRenderer
from memobench.sim.world import resting_pose
from memobench.tasks.registry import find_task

SCENE = Scene((objects.item("red block", "red").body, objects.item("blue block", "blue").body))
RED, BLUE = np.array([0.0, 0.15, 0.9, 1, 0, 0, 0]), np.array([-0.25, -0.1, 0.9, 1, 0, 0, 0])
POSE = resting_pose(SCENE, {"red": RED, "blue": BLUE})


def middle(image, channel):
    others = np.delete(image, channel, axis=2).max(axis=2).astype(int)
    return np.argwhere(image[..., channel] > others + 70).mean(axis=0)


def test_agentview_is_upright_and_not_mirrored():
    """The camera stands at +x and faces the robot, so +y is to its right and +x is low in the image."""
    image = cameras.render(SCENE, POSE, "agentview", 224)
    red, blue = middle(image, 0), middle(image, 2)
    assert red[1] > 112 > blue[1] and red[0] > blue[0]
    for found, pose in ((red, RED), (blue, BLUE)):
        assert found == pytest.approx(cameras.pixel(SCENE, pose[:3] + np.array([0, 0, 0.017]), 224), abs=2)


def test_the_wrist_camera_looks_down_with_the_table_ahead_at_the_top():
    image = cameras.render(SCENE, POSE, "wrist", 224)
    red, blue = middle(image, 0), middle(image, 2)
    assert red[1] < 112 < blue[1] and red[0] < blue[0]


def test_an_image_depends_on_the_pose_alone():
    first = cameras.render(SCENE, POSE, "agentview", 224)
    other = Scene(SCENE.bodies[:1])
    cameras.segment(SCENE, POSE, "wrist", 96)
    cameras.render(other, resting_pose(other, {"red": BLUE}), "agentview", 512)
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(cameras.render, SCENE, POSE, "agentview", 224).result(), first)


def assert_drawn_as_in_one_pass(scene, poses, size):
    def compare():
        renderer = SceneRenderer(scene)
        for pose in poses:
            renderer.set_state(pose, scene.cards[int(pose[-1])] if scene.cards else "")
            for camera in ("agentview", "wrist"):
                assert np.array_equal(
                    renderer.render(camera, size), renderer.render_in_one_pass(camera, size)
                )
        renderer.free()

    gl.run_on_gl_thread(compare)


@pytest.mark.parametrize(("task", "perturb"), [("put-back", ()), ("changed-order", ("camera", "lighting"))])
def test_culling_and_cached_backgrounds_change_no_pixel_of_an_episode(task, perturb):
    _, trace = run_episode(find_task(task), 0, BuiltinPolicy(Expert()), Settings(perturb=perturb))
    assert_drawn_as_in_one_pass(trace.timeline.scene, trace.poses[::23].astype(float), 96)


def test_culling_and_cached_backgrounds_change_no_pixel_of_objects_in_the_table_or_out_of_view():
    rng = np.random.default_rng(0)
    poses = np.tile(POSE, (40, 1))
    poses[20:, :7] += rng.uniform(-1, 1, (20, 7))
    for name in ("red", "blue"):
        place = rng.uniform((-0.7, -0.7, 0.86), (0.6, 0.7, 0.95), (40, 3))
        poses[:, SCENE.layout.channels[name]] = np.hstack([place, rng.normal(size=(40, 4))])
    assert_drawn_as_in_one_pass(SCENE, poses, 97)


def test_modifying_an_image_does_not_change_the_next():
    first = cameras.render(SCENE, POSE, "agentview", 64)
    kept, first[:] = first.copy(), 0
    assert np.array_equal(cameras.render(SCENE, POSE, "agentview", 64), kept)


def test_segmentation_marks_the_pixels_of_each_element():
    image, view = (
        cameras.render(SCENE, POSE, "agentview", 224),
        cameras.segment(SCENE, POSE, "agentview", 224),
    )
    assert np.argwhere(view.mask("blue")).mean(axis=0) == pytest.approx(middle(image, 2), abs=1)
    assert not view.mask("blue mark").any()
    lit = resting_pose(SCENE, {"red": RED, "blue": BLUE, "blue mark": np.ones(1)})
    assert cameras.segment(SCENE, lit, "agentview", 224).mask("blue mark").sum() > 50


def test_a_broken_back_end_is_skipped():
    environment = {
        k: v for k, v in os.environ.items() if k not in ("MEMOBENCH_GL", "DISPLAY", "WAYLAND_DISPLAY")
    }
    code = "from memobench.sim import gl; print(gl.renderer())"
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment | {"MUJOCO_GL": "glfw"}, capture_output=True, text=True
    )
    assert result.stdout.split(":")[0] in ("egl", "osmesa") or sys.platform != "linux"


def test_with_no_back_end_the_message_is_the_line_that_installs_one(monkeypatch):
    monkeypatch.delenv("MEMOBENCH_GL", raising=False)
    monkeypatch.setattr(
        subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, -6, "", "")
    )
    with pytest.raises(UsageError, match="sudo apt-get install -y libegl1"):
        gl._choose_backend.__wrapped__()
