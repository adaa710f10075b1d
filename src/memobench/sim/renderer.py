"""Renders one scene with OpenGL, using two optimisations that change no pixel.

A software renderer's time grows with the numbers of triangles and pixels. So geoms outside the camera's view
are culled, and geoms that have not moved are rendered once and cached as a background.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import HOME, OFF_SCENE_Y, OPEN_FINGERS, Array, Camera, Image, Scene
from memobench.sim.card_texture import render_card
from memobench.sim.mujoco_models import light_channel, visual_model
from memobench.sim.world import set_pose

_FLAG = mujoco.mjtRndFlag
_AT_HOME = np.array([*HOME, *OPEN_FINGERS], np.float32).tobytes()
_MAX_BACKGROUNDS = 64

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Layer:
    """A rendering of some of the geoms. Its first row is the bottom of the image, as in OpenGL."""

    colours: Image
    inverse_depth: NDArray[np.float32]
    """Shape (size, size). Larger values are nearer to the camera, and 0 means that nothing was drawn."""

    def over(self, background: "Layer") -> Image:
        """Composites this layer with `background` by depth, in place, and returns the colours.

        The result equals that of a single pass in which the background's geoms are drawn first.
        """
        np.copyto(
            _pixels(self.colours),
            _pixels(background.colours),
            where=self.inverse_depth < background.inverse_depth,
        )
        return self.colours


_backgrounds: dict[Hashable, Layer] = {}
"""The cached backgrounds. They show only the plain room and the robot, so all plain scenes share them."""


class SceneRenderer:
    """Renders the cameras of one scene. Create it, and call its methods, on the GL thread."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.model = model = visual_model(scene)
        self.data = mujoco.MjData(model)
        model.vis.global_.offwidth = model.vis.global_.offheight = self._size = self._buffer = 16
        self._buffer_slack = 1
        """How many times wider than the picture the buffer may be. A larger one is slower to clear."""
        self._backgrounds = _backgrounds
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR  # Unconverted, so ties are kept.
        self._gl_scene = mujoco.MjvScene(model, model.ngeom + 8)
        for flag in (_FLAG.mjRND_SHADOW, _FLAG.mjRND_REFLECTION, _FLAG.mjRND_SKYBOX, _FLAG.mjRND_HAZE):
            self._gl_scene.flags[flag] = False
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera_ids = {
            "agentview": model.camera("agentview").id,
            "wrist": model.camera("eye_in_hand").id,
        }
        self._frustum_normals = {
            camera: _frustum_normals(model.cam_fovy[camera_id])
            for camera, camera_id in self._camera_ids.items()
        }

        self._roots = model.body_rootid[model.geom_bodyid]
        self._room = model.geom_bodyid <= model.body("link0").id
        self._room_and_robot = self._roots <= model.body("link0").rootid
        lights = [light_channel(model, geom) for geom in range(model.ngeom)]
        self._light_geoms = np.flatnonzero(lights)
        self._light_channels = np.array([scene.layout.channels[n].start for n in lights if n], np.intp)
        self._state_key: Hashable = None
        self._present = np.ones(model.ngeom, bool)
        self._at_home = False
        self._card = ""
        self._latest: dict[tuple[Camera, int], Image] = {}

    def free(self) -> None:
        """Releases its OpenGL resources."""
        self._context.free()

    def set_state(self, pose: Array, text: str) -> None:
        """Sets the pose vector and the card's text for the images that follow."""
        # Traces store float32 poses. Rounding live poses too makes replayed frames equal to live ones.
        single = pose.astype(np.float32)
        if (key := (single.tobytes(), text)) == self._state_key:
            return
        self._state_key, self._latest, self._at_home = key, {}, single[:9].tobytes() == _AT_HOME
        set_pose(self.data, self._scene, single.astype(np.float64))
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        self._present = self.data.xpos[self._roots, 1] < OFF_SCENE_Y
        self._present[self._light_geoms] &= single[self._light_channels] > 0.5
        self._write_card(text)

    def render(self, camera: Camera, size: int) -> Image:
        """Returns a new, upright RGB image of shape (size, size, 3)."""
        if (camera, size) not in self._latest:
            self._latest[camera, size] = self._image(camera, size)
        return self._latest[camera, size][::-1].copy()

    def segmentation(self, camera: Camera, size: int, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the label of the geom that each pixel of `render` shows, with shape (size, size).

        `labels`, (ngeom,), holds each geom's label. It must be -1 for the geoms of the room and the robot.
        """
        colours, drawn = self._compose(camera, size, segmenting=True)
        # MuJoCo draws the geoms that are not transparent, in the model's order, and numbers them from 1.
        numbers = np.ndarray((size, size), "<u2", colours.data, strides=(3 * size, 3))
        return np.append(-1, labels[drawn]).take(numbers[::-1])

    def render_in_one_pass(self, camera: Camera, size: int) -> Image:
        """Renders without culling or a cached background. This is the reference that `render` must equal."""
        self._draw(camera, size, self._present, segmenting=False)
        return self._read_pixels()[::-1]

    def _image(self, camera: Camera, size: int) -> Image:
        """Renders an image, bottom row first."""
        return self._compose(camera, size, segmenting=False)[0]

    def _compose(self, camera: Camera, size: int, segmenting: bool) -> tuple[Image, Mask]:
        """Returns the image, bottom row first, and a mask of the geoms drawn over the background."""
        drawn = self._present & self._in_view(camera)
        if camera == "wrist" and not self._at_home:
            self._draw(camera, size, drawn, segmenting)
            return self._read_pixels(), drawn
        # The arm joins the background while it is at home, as in watch segments: most frames of a history.
        static = self._room_and_robot if self._at_home else self._room
        key = self._scene.optics, camera, size, segmenting, self._at_home
        if key not in self._backgrounds:
            if len(self._backgrounds) == _MAX_BACKGROUNDS:
                self._backgrounds.clear()
            self._backgrounds[key] = self._layer(camera, size, static, segmenting)
            if segmenting:
                self._backgrounds[key].colours[:] = 0
        drawn &= ~static
        return self._layer(camera, size, drawn, segmenting).over(self._backgrounds[key]), drawn

    def _in_view(self, camera: Camera) -> Mask:
        """Returns a mask of the geoms whose bounding boxes are not wholly beyond one side of the frustum."""
        data, camera_id, boxes = self.data, self._camera_ids[camera], self.model.geom_aabb
        outward = data.cam_xmat[camera_id].reshape(3, 3) @ self._frustum_normals[camera]
        local = data.geom_xmat.reshape(-1, 3, 3).transpose(0, 2, 1) @ outward
        reach = (boxes[:, :3, None] * local - boxes[:, 3:, None] * np.abs(local)).sum(axis=1)
        return np.asarray(((data.geom_xpos - data.cam_xpos[camera_id]) @ outward + reach).max(axis=1) < 1e-3)

    def _layer(self, camera: Camera, size: int, geoms: Mask, segmenting: bool) -> Layer:
        self._draw(camera, size, geoms, segmenting)
        inverse_depth = np.empty((size, size), np.float32)
        return Layer(self._read_pixels(inverse_depth), inverse_depth)

    def _read_pixels(self, inverse_depth: NDArray[np.float32] | None = None) -> Image:
        colours = np.empty((self._size, self._size, 3), np.uint8)
        mujoco.mjr_readPixels(
            colours, inverse_depth, mujoco.MjrRect(0, 0, self._size, self._size), self._context
        )
        return colours

    def _draw(self, camera: Camera, size: int, geoms: Mask, segmenting: bool) -> None:
        if not size <= self._buffer <= self._buffer_slack * size:
            mujoco.mjr_resizeOffscreen(size, size, self._context)
            self._buffer = size
        self._size = size
        self.model.geom_rgba[:, 3] = geoms
        self._camera.fixedcamid = self._camera_ids[camera]
        self._gl_scene.flags[_FLAG.mjRND_SEGMENT] = self._gl_scene.flags[_FLAG.mjRND_IDCOLOR] = segmenting
        mujoco.mjv_updateScene(
            self.model,
            self.data,
            self._options,
            None,
            self._camera,
            mujoco.mjtCatBit.mjCAT_ALL,
            self._gl_scene,
        )
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(mujoco.MjrRect(0, 0, size, size), self._gl_scene, self._context)

    def _write_card(self, text: str) -> None:
        if text != self._card:
            texture, pixels = self.model.texture("card"), render_card(text).ravel()
            self.model.tex_data[texture.adr[0] : texture.adr[0] + len(pixels)] = pixels
            mujoco.mjr_uploadTexture(self.model, self._context, texture.id)
            self._card = text


def _frustum_normals(fovy: float) -> Array:
    """Returns the outward normals, (3, 4), of the four sides of a square frustum of `fovy` degrees.

    They are in the frame of a camera that looks along -z.
    """
    cos, sin = math.cos(math.radians(fovy / 2)), math.sin(math.radians(fovy / 2))
    return np.array([[cos, -cos, 0, 0], [0, 0, cos, -cos], [sin] * 4])


def _pixels(image: Image) -> NDArray[np.void]:
    """Views each RGB pixel as one 3-byte value, which NumPy copies far faster than three separate ones."""
    return image.view("V3")[..., 0]
