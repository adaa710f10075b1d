"""Renders a scene that has a room, with smooth edges and contact shadows.

Objects are small in `agentview`, so it is drawn at twice the size and reduced. That is cheap, because its
background is drawn only once. In the wrist camera and in large images, a filter smooths the edges instead.
"""

import math
from dataclasses import dataclass

import numpy as np

from memobench.core.scene import TABLE_HEIGHT, Array, Camera, Image, Scene
from memobench.sim.contact_shadows import cast_shadows
from memobench.sim.renderer import Layer, Mask, SceneRenderer
from memobench.sim.rooms.kitchen import COUNTER_FRONT, HALF_LENGTH, WALL_X
from memobench.sim.smoothing import merge_and_halve, smooth_edges

MAX_DOUBLED = 256
"""The largest image that is drawn at twice its size."""
_MAX_LAYERS = 8
_CASTERS = {"agentview": 224, "wrist": 112}
"""How many pixels along each side need to cast shadows, for these to be as fine as the table's grid."""


@dataclass(frozen=True)
class _ShadedSurface:
    """A level rectangle that receives shadows, and the side of a cell of its grid. All is in metres."""

    x: tuple[float, float]
    y: tuple[float, float]
    z: float
    cell: float


_TABLE = _ShadedSurface((-0.5, 0.5), (-0.6, 0.6), TABLE_HEIGHT, 0.005)


class RoomRenderer(SceneRenderer):
    """A `SceneRenderer` for a scene with a room. No other scene shares its backgrounds."""

    def __init__(self, scene: Scene) -> None:
        assert scene.room
        super().__init__(scene)
        self._backgrounds, self._buffer_slack = {}, 2  # The two cameras take turns at different sizes.
        self._light_slope = scene.room.light_slope
        counter = (WALL_X - 0.1, COUNTER_FRONT), (-HALF_LENGTH, HALF_LENGTH)
        self._worktop = _ShadedSurface(*counter, scene.room.counter_height, 0.009)
        self._still_layers: dict[tuple[str, int, bool], Layer] = {}

    def render_in_one_pass(self, camera: Camera, size: int) -> Image:
        """Renders from nothing cached, and culls nothing that moves. `render` must equal this."""
        self._still_layers.clear()
        return self._finished(camera, size, self._present, arm_is_still=False)[::-1]

    def _image(self, camera: Camera, size: int) -> Image:
        return self._finished(camera, size, self._present & self._in_view(camera), self._at_home)

    def _finished(self, camera: Camera, size: int, geoms: Mask, arm_is_still: bool) -> Image:
        moving = geoms & ~(self._room_and_robot if arm_is_still else self._room)
        if doubled := camera == "agentview" and size <= MAX_DOUBLED:
            layer = self._doubled_and_halved(size, moving, arm_is_still)
        elif camera == "agentview" or arm_is_still:
            back = self._still_layer(camera, size, arm_is_still)
            layer = _merged(self._layer(camera, size, moving, segmenting=False), back)
        else:
            layer = self._layer(camera, size, geoms, segmenting=False)
        self._shade(layer, camera, _TABLE)
        return layer.colours if doubled else smooth_edges(layer.colours)

    def _doubled_and_halved(self, size: int, moving: Mask, arm_is_still: bool) -> Layer:
        back = self._still_layer("agentview", 2 * size, arm_is_still)
        if (key := ("halved", size, arm_is_still)) not in self._still_layers:
            empty = Layer(np.zeros((size, size, 3), np.uint8), np.zeros((size, size), np.float32))
            self._still_layers[key] = _halved(back, back, empty)
        front = self._layer("agentview", 2 * size, moving, segmenting=False)
        return _halved(front, back, self._still_layers[key])

    def _still_layer(self, camera: Camera, size: int, with_arm: bool) -> Layer:
        """Returns what stands still: the room, and perhaps the resting arm."""
        if (key := (camera, size, with_arm)) not in self._still_layers:
            seen = self._in_view(camera)
            if camera == "wrist":
                layer = self._layer(camera, size, seen & self._room_and_robot, segmenting=False)
            elif with_arm:
                arm = self._layer(camera, size, seen & self._room_and_robot & ~self._room, segmenting=False)
                layer = _merged(arm, self._still_layer(camera, size, with_arm=False))
            else:
                layer = self._layer(camera, size, seen & self._room, segmenting=False)
                self._shade(layer, camera, self._worktop)
            if len(self._still_layers) >= _MAX_LAYERS:
                self._still_layers.clear()
            self._still_layers[key] = layer
        return self._still_layers[key]

    def _shade(self, layer: Layer, camera: Camera, surface: _ShadedSurface) -> None:
        """Adds the shadows that fall on a surface to the layer's colours."""
        (x0, x1), (y0, y1), z, cell = surface.x, surface.y, surface.z, surface.cell
        along_x, along_y = self._light_slope
        world_to_grid = np.array([
            [1 / cell, 0, along_x / cell, -(x0 + along_x * z) / cell],
            [0, 1 / cell, along_y / cell, -(y0 + along_y * z) / cell],
            [0, 0, 1, -z],
            [0, 0, 0, 1],
        ])  # fmt: skip
        pixel_to_world, pixel_width = self._pixel_to_world(camera, len(layer.colours))
        cells = round((x1 - x0) / cell), round((y1 - y0) / cell)
        stride = max(1, len(layer.colours) // _CASTERS[camera])
        to_grid = world_to_grid @ pixel_to_world
        cast_shadows(layer.colours, layer.inverse_depth, to_grid, cells, cell, pixel_width, stride)

    def _pixel_to_world(self, camera: Camera, size: int) -> tuple[Array, float]:
        """Returns the homogeneous map from (column, row, inverse depth, 1), and a pixel's width at 1 m."""
        number, clip = self._camera_ids[camera], self.model.vis.map
        half = math.tan(math.radians(self.model.cam_fovy[number] / 2))
        width = 2 * half / size
        pixel_to_camera = np.array([
            [width, 0, 0, width / 2 - half],
            [0, width, 0, width / 2 - half],
            [0, 0, 0, -1],
            [0, 0, 1 / clip.znear - 1 / clip.zfar, 1 / clip.zfar],
        ])  # fmt: skip
        camera_to_world = np.eye(4)
        camera_to_world[:3, :3] = self.data.cam_xmat[number].reshape(3, 3)
        camera_to_world[:3, 3] = self.data.cam_xpos[number]
        return camera_to_world @ pixel_to_camera, width


def _merged(front: Layer, back: Layer) -> Layer:
    """Composites `front` with `back`, in place."""
    return Layer(front.over(back), np.maximum(front.inverse_depth, back.inverse_depth))


def _halved(front: Layer, back: Layer, halved_back: Layer) -> Layer:
    """Returns the composite of two layers at half their size. `halved_back` is that of `back` alone."""
    colours, depth = halved_back.colours.copy(), halved_back.inverse_depth.copy()
    merge_and_halve(front.colours, front.inverse_depth, back.colours, back.inverse_depth, colours, depth)
    return Layer(colours, depth)
