"""One scene on the GL context, and the short cuts that make drawing it cheap.

In software, a picture costs by the triangle and by the pixel. So whatever lies outside a camera's view is
left out, and whatever has not moved is drawn once and kept as a backdrop. Neither changes a pixel.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import HOME, OFF_SCENE_Y, OPEN_FINGERS, Array, Camera, Image, Scene
from memobench.sim.card_texture import card_picture
from memobench.sim.mujoco_models import light_of, visual_model
from memobench.sim.world import set_pose

_FLAG = mujoco.mjtRndFlag
_AT_HOME = np.array([*HOME, *OPEN_FINGERS], np.float32).tobytes()
_KEPT_BACKDROPS = 16

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Layer:
    """Some of the geoms, drawn. The first row is the lowest, as in OpenGL."""

    colours: Image
    nearness: NDArray[np.float32]
    """0 where nothing was drawn."""

    def before(self, backdrop: "Layer") -> Image:
        """As one pass would give it, in which the backdrop's geoms came first."""
        np.copyto(_pixels(self.colours), _pixels(backdrop.colours), where=self.nearness < backdrop.nearness)
        return self.colours


_backdrops: dict[Hashable, Layer] = {}
"""Of the room and the robot, so all scenes share them."""


class SceneRenderer:
    """Call every method on the GL thread."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.model = model = visual_model(scene)
        self.data = mujoco.MjData(model)
        model.vis.global_.offwidth = model.vis.global_.offheight = self._size = 16
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR  # As stored, so that ties stay ties.
        self._drawn = mujoco.MjvScene(model, model.ngeom + 8)
        for flag in (_FLAG.mjRND_SHADOW, _FLAG.mjRND_REFLECTION, _FLAG.mjRND_SKYBOX, _FLAG.mjRND_HAZE):
            self._drawn.flags[flag] = False
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._eye = mujoco.MjvCamera()
        self._eye.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._eyes = {"agentview": model.camera("agentview").id, "wrist": model.camera("eye_in_hand").id}
        self._sides = {camera: _sides(model.cam_fovy[eye]) for camera, eye in self._eyes.items()}

        self._roots = model.body_rootid[model.geom_bodyid]
        self._room = model.geom_bodyid <= model.body("link0").id
        self._room_and_robot = self._roots <= model.body("link0").rootid
        lights = [light_of(model, geom) for geom in range(model.ngeom)]
        self._light_geoms = np.flatnonzero(lights)
        self._light_channels = np.array([scene.layout.channels[n].start for n in lights if n], np.intp)
        self._staged: Hashable = None
        self._present = np.ones(model.ngeom, bool)
        self._at_home = False
        self._card = ""
        self._latest: dict[tuple[Camera, int], Image] = {}

    def free(self) -> None:
        self._context.free()

    def stage(self, pose: Array, text: str) -> None:
        """Set the scene, and the words on its card, for the pictures to come."""
        # A trace holds single precision, so a replayed frame equals the live one only if both start from it.
        single = pose.astype(np.float32)
        if (staged := (single.tobytes(), text)) == self._staged:
            return
        self._staged, self._latest, self._at_home = staged, {}, single[:9].tobytes() == _AT_HOME
        set_pose(self.data, self._scene, single.astype(np.float64))
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        self._present = self.data.xpos[self._roots, 1] < OFF_SCENE_Y
        self._present[self._light_geoms] &= single[self._light_channels] > 0.5
        self._write_card(text)

    def picture(self, camera: Camera, size: int) -> Image:
        """A new, upright image."""
        if (camera, size) not in self._latest:
            self._latest[camera, size] = self._compose(camera, size, numbered=False)[0]
        return self._latest[camera, size][::-1].copy()

    def segmentation(self, camera: Camera, size: int, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Which geom's label each pixel of `picture` shows. The room's and the robot's must be -1."""
        colours, drawn = self._compose(camera, size, numbered=True)
        # MuJoCo draws the geoms that are not transparent, in the model's order, and numbers them from 1.
        numbers = np.ndarray((size, size), "<u2", colours.data, strides=(3 * size, 3))
        return np.append(-1, labels[drawn]).take(numbers[::-1])

    def plain_picture(self, camera: Camera, size: int) -> Image:
        """What `picture` must equal: one pass over the whole scene, with no short cut."""
        self._render(camera, size, self._present, numbered=False)
        return self._colours()[::-1]

    def _compose(self, camera: Camera, size: int, numbered: bool) -> tuple[Image, Mask]:
        """The colours, and the geoms that were drawn for them and are not in a backdrop."""
        drawn = self._present & self._in_view(camera)
        if camera == "wrist" and not self._at_home:
            self._render(camera, size, drawn, numbered)
            return self._colours(), drawn
        # The arm is at home through every video, and that is most of the frames of a history.
        still = self._room_and_robot if self._at_home else self._room
        key = self._scene.optics, camera, size, numbered, self._at_home
        if key not in _backdrops:
            if len(_backdrops) == _KEPT_BACKDROPS:
                _backdrops.clear()
            _backdrops[key] = self._layer(camera, size, still, numbered)
            if numbered:
                _backdrops[key].colours[:] = 0
        drawn &= ~still
        return self._layer(camera, size, drawn, numbered).before(_backdrops[key]), drawn

    def _in_view(self, camera: Camera) -> Mask:
        """The geoms whose bounding boxes are not wholly beyond one side of the picture."""
        data, eye, boxes = self.data, self._eyes[camera], self.model.geom_aabb
        outward = data.cam_xmat[eye].reshape(3, 3) @ self._sides[camera]
        local = data.geom_xmat.reshape(-1, 3, 3).transpose(0, 2, 1) @ outward
        reach = (boxes[:, :3, None] * local - boxes[:, 3:, None] * np.abs(local)).sum(axis=1)
        return np.asarray(((data.geom_xpos - data.cam_xpos[eye]) @ outward + reach).max(axis=1) < 1e-3)

    def _layer(self, camera: Camera, size: int, geoms: Mask, numbered: bool) -> Layer:
        self._render(camera, size, geoms, numbered)
        nearness = np.empty((size, size), np.float32)
        return Layer(self._colours(nearness), nearness)

    def _colours(self, nearness: NDArray[np.float32] | None = None) -> Image:
        colours = np.empty((self._size, self._size, 3), np.uint8)
        mujoco.mjr_readPixels(colours, nearness, mujoco.MjrRect(0, 0, self._size, self._size), self._context)
        return colours

    def _render(self, camera: Camera, size: int, geoms: Mask, numbered: bool) -> None:
        if size != self._size:  # A buffer that is larger than the picture is slower to clear.
            mujoco.mjr_resizeOffscreen(size, size, self._context)
            self._size = size
        self.model.geom_rgba[:, 3] = geoms
        self._eye.fixedcamid = self._eyes[camera]
        self._drawn.flags[_FLAG.mjRND_SEGMENT] = self._drawn.flags[_FLAG.mjRND_IDCOLOR] = numbered
        mujoco.mjv_updateScene(
            self.model, self.data, self._options, None, self._eye, mujoco.mjtCatBit.mjCAT_ALL, self._drawn
        )
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(mujoco.MjrRect(0, 0, size, size), self._drawn, self._context)

    def _write_card(self, text: str) -> None:
        if text != self._card:
            texture, pixels = self.model.texture("card"), card_picture(text).ravel()
            self.model.tex_data[texture.adr[0] : texture.adr[0] + len(pixels)] = pixels
            mujoco.mjr_uploadTexture(self.model, self._context, texture.id)
            self._card = text


def _sides(fovy: float) -> Array:
    """(3, 4): the outward normals of a square view's sides, in the axes of a camera that looks along -z."""
    cos, sin = math.cos(math.radians(fovy / 2)), math.sin(math.radians(fovy / 2))
    return np.array([[cos, -cos, 0, 0], [0, 0, cos, -cos], [sin] * 4])


def _pixels(image: Image) -> NDArray[np.void]:
    """Each pixel as one value, which NumPy copies far faster than it does three."""
    return image.view("V3")[..., 0]
