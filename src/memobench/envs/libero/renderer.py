"""Draws a pose of a LIBERO scene as LIBERO's cameras would, but only when it is asked for."""

import copy
from typing import Any

import mujoco
import numpy as np
import PIL.Image

from memobench.core.scene import Array, Camera, Image
from memobench.envs.libero.protocol import DRAWN_PIXELS
from memobench.sim import gl

_NAMES: dict[Camera, str] = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
_MAX_GEOMS = 1000
"""As in robosuite."""


class LiberoRenderer:
    """Works on a copy of the model, so drawing cannot touch the physics."""

    def __init__(self, model: Any, resolution: int) -> None:
        self._model = model = copy.copy(model)
        self._resolution, self._drawn = resolution, max(resolution, DRAWN_PIXELS)
        buffer = model.vis.global_
        buffer.offwidth, buffer.offheight = (
            max(buffer.offwidth, self._drawn),
            max(buffer.offheight, self._drawn),
        )
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, _MAX_GEOMS)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # The collision shapes.
        self._context = gl.run_on_gl_thread(
            lambda: mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        )

    @property
    def width(self) -> int:
        """Of a pose."""
        return int(self._model.nq + self._model.nsite)

    def draw(self, pose: Array, camera: Camera) -> Image:
        """Upright and not mirrored. It is drawn at 256 pixels or more, and resized as in openpi's client."""
        image = PIL.Image.fromarray(gl.run_on_gl_thread(lambda: self._render(pose, camera))[::-1])
        return np.array(image.resize((self._resolution,) * 2, PIL.Image.Resampling.BILINEAR))

    def close(self) -> None:
        gl.run_on_gl_thread(self._context.free)

    def _render(self, pose: Array, camera: Camera) -> Image:
        model, data, size = self._model, self._data, self._drawn
        data.qpos[:], model.site_rgba[:, 3] = pose[: model.nq], pose[model.nq :]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
            stage(model, data)
        eye = mujoco.MjvCamera()
        eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(_NAMES[camera]).id
        mujoco.mjv_updateScene(model, data, self._options, None, eye, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        window, image = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(window, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, window, self._context)
        return image
