"""Pictures of a pose. Nothing is compiled or drawn until one is asked for."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.sim import gl, rotations
from memobench.sim.cards import card_picture
from memobench.sim.models import AGENTVIEW_POSITION, AGENTVIEW_QUATERNION, visual_model
from memobench.sim.scene import BACKSTAGE, Array, Camera, Image, Optics, Scene
from memobench.sim.sensor import degrade, hidden
from memobench.sim.world import set_pose

_T = TypeVar("_T")
_FLAG = mujoco.mjtRndFlag


@dataclass(frozen=True)
class Thing:
    """A body, a part or a light."""

    name: str
    kind: str
    geoms: tuple[int, ...]


@dataclass(frozen=True)
class View:
    """Which thing each pixel shows."""

    things: tuple[Thing, ...]
    labels: NDArray[np.int64]
    """(size, size): an index into `things`, or -1 for the robot and the room."""
    positions: Array
    """(things, 3): the middle of each."""

    def mask(self, name: str) -> NDArray[np.bool_]:
        return np.isin(self.labels, [i for i, thing in enumerate(self.things) if thing.name == name])


def picture(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> Image:
    """An upright RGB image. `time` seeds the scene's noise and occlusion, if it has any."""
    image = _in_studio(scene, size, lambda studio: studio.draw(pose, camera, size))
    return degrade(image, scene.optics, camera, time)


def view(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> View:
    """The segmentation of `picture`."""
    result = _in_studio(scene, size, lambda studio: studio.segment(pose, camera, size))
    result.labels[hidden(scene.optics, camera, size, time)] = -1
    return result


def pixel(scene: Scene, point: Array, size: int) -> tuple[int, int]:
    """The row and column of a point in `agentview`."""
    row, column = np.clip(project(point, scene.optics) * size, 0, size - 1)
    return int(row), int(column)


def project(points: Array, optics: Optics) -> Array:
    """Where points, (..., 3), fall in `agentview`: down and across, from 0 to 1 within the picture."""
    turn = rotations.product(rotations.from_degrees(optics.turn), np.array(AGENTVIEW_QUATERNION))
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, turn)
    local = (points - AGENTVIEW_POSITION - optics.shift) @ axes.reshape(3, 3)
    up_and_right = local[..., 1::-1] / -local[..., 2:] / np.tan(np.radians(45 / 2))
    return np.asarray((1 + up_and_right * (-1, 1)) / 2)


class _Studio:
    """One scene's visual model, uploaded to the GL context."""

    def __init__(self, scene: Scene, size: int) -> None:
        self.scene = scene
        self._model = model = visual_model(scene)
        model.vis.global_.offwidth = model.vis.global_.offheight = size
        self._data = mujoco.MjData(model)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._drawn = mujoco.MjvScene(model, model.ngeom + 8)
        for flag in (_FLAG.mjRND_SHADOW, _FLAG.mjRND_REFLECTION, _FLAG.mjRND_SKYBOX, _FLAG.mjRND_HAZE):
            self._drawn.flags[flag] = False
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._eye = mujoco.MjvCamera()
        self._eye.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._eyes = {"agentview": model.camera("agentview").id, "wrist": model.camera("eye_in_hand").id}
        self._card = ""
        self._roots = model.body_rootid[model.geom_bodyid]
        self._things = self._list_things()
        self._owners = np.full(model.ngeom, -1)
        self._averager = np.zeros((len(self._things), model.ngeom))
        for index, thing in enumerate(self._things):
            self._owners[list(thing.geoms)] = index
            self._averager[index, list(thing.geoms)] = 1 / len(thing.geoms)
        lights = [thing for thing in self._things if thing.name in scene.layout.lights]
        self._light_geoms = [geom for light in lights for geom in light.geoms]
        self._light_channels = [
            scene.layout.channels[light.name].start for light in lights for _ in light.geoms
        ]

    def free(self) -> None:
        self._context.free()

    def draw(self, pose: Array, camera: Camera, size: int) -> Image:
        model, data = self._model, self._data
        # A trace holds single precision, so a replayed frame equals the live one only if both start from it.
        pose = pose.astype(np.float32).astype(np.float64)
        set_pose(data, self.scene, pose)
        if self.scene.cards:
            self._write_card(self.scene.cards[int(pose[-1])])
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        model.geom_rgba[:, 3] = data.xpos[self._roots, 1] < BACKSTAGE
        model.geom_rgba[self._light_geoms, 3] *= pose[self._light_channels] > 0.5
        self._eye.fixedcamid = self._eyes[camera]
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._eye, mujoco.mjtCatBit.mjCAT_ALL, self._drawn
        )
        window, image = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(window, self._drawn, self._context)
        mujoco.mjr_readPixels(image, None, window, self._context)
        return np.ascontiguousarray(image[::-1])

    def segment(self, pose: Array, camera: Camera, size: int) -> View:
        flags = self._drawn.flags
        flags[_FLAG.mjRND_SEGMENT] = flags[_FLAG.mjRND_IDCOLOR] = True
        try:
            colours = self.draw(pose, camera, size)
        finally:
            flags[_FLAG.mjRND_SEGMENT] = flags[_FLAG.mjRND_IDCOLOR] = False
        # MuJoCo draws the geoms that are not transparent, in the model's order, and numbers them from 1.
        labels = np.append(-1, self._owners[self._model.geom_rgba[:, 3] > 0])
        assert len(labels) == self._drawn.ngeom + 1
        numbers = np.ndarray((size, size), "<u2", colours.data, strides=(3 * size, 3))
        return View(self._things, labels.take(numbers), self._averager @ self._data.geom_xpos)

    def _list_things(self) -> tuple[Thing, ...]:
        kinds = {piece.name: piece.kind for piece in self.scene.pieces}
        groups: dict[tuple[str, str], list[int]] = {}
        for geom in range(self._model.ngeom):
            owner = self._model.body(self._model.geom_bodyid[geom]).name
            light = self._model.geom(geom).name.partition("#")[0]
            if owner in kinds:
                key = (light, f"{kinds[owner]} light") if light else (owner, kinds[owner])
                groups.setdefault(key, []).append(geom)
        return tuple(Thing(name, kind, tuple(geoms)) for (name, kind), geoms in groups.items())

    def _write_card(self, text: str) -> None:
        if text != self._card:
            texture, pixels = self._model.texture("card"), card_picture(text).ravel()
            self._model.tex_data[texture.adr[0] : texture.adr[0] + len(pixels)] = pixels
            mujoco.mjr_uploadTexture(self._model, self._context, texture.id)
            self._card = text


_studios: dict[Hashable, _Studio] = {}
"""The latest come last."""
_KEPT_STUDIOS = 8


@cache
def _painter() -> ThreadPoolExecutor:
    """A GL context belongs to one thread. With a thread of its own, callers may be on any, and the user's
    own GL code cannot take its place."""
    return ThreadPoolExecutor(1, "memobench-gl")


def _in_studio(scene: Scene, size: int, job: Callable[[_Studio], _T]) -> _T:
    def run() -> _T:
        gl.context()
        key = scene.bodies, scene.optics, max(size, 256)
        studio = _studios[key] = _studios.pop(key) if key in _studios else _Studio(scene, key[2])
        if len(_studios) > _KEPT_STUDIOS:
            _studios.pop(next(iter(_studios))).free()
        studio.scene = scene
        return job(studio)

    return _painter().submit(run).result()
