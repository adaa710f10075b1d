"""Renders a pose of a LIBERO scene on demand, with the same pixels as LIBERO's cameras."""

import copy
from contextlib import suppress
from typing import Any

import mujoco
import numpy as np
import PIL.Image

from memobench.core.scene import Array, Camera, Image
from memobench.sim import gl

MIN_RENDER_SIZE = 256
_NAMES: dict[Camera, str] = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
_MAX_GEOMS = 1000
"""The same limit as robosuite's."""


class LiberoRenderer:
    """Renders from a copy of the MuJoCo model, so that rendering cannot affect the physics."""

    def __init__(self, model: Any, resolution: int) -> None:
        self._model = model = copy.copy(model)
        self._resolution, self._render_size = resolution, max(resolution, MIN_RENDER_SIZE)
        buffer = model.vis.global_
        buffer.offwidth = max(buffer.offwidth, self._render_size)
        buffer.offheight = max(buffer.offheight, self._render_size)
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # Hide the collision geometry.
        font = mujoco.mjtFontScale.mjFONTSCALE_150
        self._context = gl.run_on_gl_thread(lambda: mujoco.MjrContext(model, font))

    @property
    def width(self) -> int:
        """The length of a pose vector."""
        return int(self._model.nq + self._model.nsite)

    def render(self, pose: Array, camera: Camera) -> Image:
        """Returns an upright, unmirrored uint8 RGB image of shape (resolution, resolution, 3).

        It is rendered at 256 pixels or more, and resized as in openpi's client.
        """
        image = PIL.Image.fromarray(gl.run_on_gl_thread(lambda: self._render_raw(pose, camera))[::-1])
        return np.array(image.resize((self._resolution,) * 2, PIL.Image.Resampling.BILINEAR))

    def close(self) -> None:
        with suppress(RuntimeError):  # At Python's exit, the GL thread has ended already.
            gl.run_on_gl_thread(self._context.free)

    def _render_raw(self, pose: Array, camera: Camera) -> Image:
        model, data, size = self._model, self._data, self._render_size
        data.qpos[:], model.site_rgba[:, 3] = pose[: model.nq], pose[model.nq :]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
            stage(model, data)
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(_NAMES[camera]).id
        mujoco.mjv_updateScene(
            model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        window, image = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(window, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, window, self._context)
        return image
