"""Renders images and segmentations of a scene. Its visual model is compiled only when one is first needed."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Camera, CameraPerturbation, Image, Scene
from memobench.sim import gl
from memobench.sim.answer_mark import draw_mark, shown_mark
from memobench.sim.image_noise import degrade, occluded_region
from memobench.sim.mujoco_models import AGENTVIEW_POSITION, agentview_orientation, light_channel
from memobench.sim.renderer import SceneRenderer
from memobench.sim.visit_marker import cameras_are_off


@dataclass(frozen=True)
class SceneElement:
    """Something that a segmentation tells apart: a body, a moving part or a light."""

    name: str
    kind: str


@dataclass(frozen=True)
class Segmentation:
    """Says which scene element each pixel of an image shows."""

    elements: tuple[SceneElement, ...]
    labels: NDArray[np.int64]
    """Shape (size, size). An index into `elements`, or -1 for the robot, the room and occluded pixels."""
    positions: Array
    """Shape (len(elements), 3). The mean position of each element's geoms, in the world frame."""

    def mask(self, name: str) -> NDArray[np.bool_]:
        """Returns a (size, size) mask of the pixels that show the named element."""
        return np.isin(self.labels, [i for i, element in enumerate(self.elements) if element.name == name])


def render(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> Image:
    """Renders one camera's image.

    Args:
        scene: The scene, with any camera perturbation.
        pose: The scene's pose vector.
        camera: `agentview` or `wrist`.
        size: The image's height and width, in pixels.
        time: The episode's step. It seeds the scene's pixel noise and occlusion, if it has any.

    Returns:
        An upright RGB image, uint8, of shape (size, size, 3).
    """
    return render_cameras(scene, pose, (camera,), size, time)[camera]


def render_cameras(
    scene: Scene, pose: Array, cameras: Collection[Camera], size: int, time: int = 0
) -> dict[Camera, Image]:
    """Renders the same pose from several cameras. The arguments are those of `render`."""
    if cameras_are_off(scene, pose):
        return {camera: np.zeros((size, size, 3), np.uint8) for camera in cameras}

    def render_all() -> dict[Camera, Image]:
        renderer = _posed(scene, pose).renderer
        return {camera: renderer.render(camera, size) for camera in cameras}

    images = gl.run_on_gl_thread(render_all) if cameras else {}
    images = {camera: degrade(image, scene.optics, camera, time) for camera, image in images.items()}
    if "agentview" in images and (mark := shown_mark(scene, pose)):
        images["agentview"] = draw_mark(images["agentview"], pixel(scene, mark[0], size), mark[1])
    return images


def segment(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> Segmentation:
    """Returns the segmentation of the image that `render` renders from the same arguments."""
    result = gl.run_on_gl_thread(lambda: _posed(scene, pose).segment(camera, size))
    result.labels[occluded_region(scene.optics, camera, size, time)] = -1
    if cameras_are_off(scene, pose):
        result.labels[:] = -1
    return result


def pixel(scene: Scene, point: Array, size: int) -> tuple[int, int]:
    """Returns the row and column of a world point, (3,), in an `agentview` image, clipped to its edges."""
    row, column = np.clip(project(point, scene.viewpoint) * size, 0, size - 1)
    return int(row), int(column)


def project(points: Array, optics: CameraPerturbation) -> Array:
    """Projects world points into `agentview`.

    Args:
        points: Shape (..., 3), in metres.
        optics: How far the camera is from its standard pose, as `Scene.viewpoint` says.

    Returns:
        Shape (..., 2): the distance from the top edge and from the left edge, each from 0 to 1 inside the
        image.
    """
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, agentview_orientation(optics))
    local = (points - AGENTVIEW_POSITION - optics.shift) @ axes.reshape(3, 3)
    up_and_right = local[..., 1::-1] / -local[..., 2:] / np.tan(np.radians(45 / 2))
    return np.asarray((1 + up_and_right * (-1, 1)) / 2)


def new_renderer(scene: Scene) -> SceneRenderer:
    """Returns a renderer for the scene. Call it, and use and free the result, on the GL thread."""
    if not scene.room:
        return SceneRenderer(scene)
    from memobench.sim.room_renderer import RoomRenderer  # numba takes half a second to import.

    return RoomRenderer(scene)


class _SceneCameras:
    """A scene's renderer, and the element to which each of its geoms belongs."""

    def __init__(self, scene: Scene) -> None:
        self.renderer = new_renderer(scene)
        model, kinds = self.renderer.model, {piece.name: piece.kind for piece in scene.pieces}
        groups: dict[tuple[str, str], list[int]] = {}
        for geom in range(model.ngeom):
            owner, light = model.body(model.geom_bodyid[geom]).name, light_channel(model, geom)
            if owner in kinds:
                key = (light, f"{kinds[owner]} light") if light else (owner, kinds[owner])
                groups.setdefault(key, []).append(geom)
        self._elements = tuple(SceneElement(name, kind) for name, kind in groups)
        self._element_of_geom = np.full(model.ngeom, -1)
        self._averager = np.zeros((len(self._elements), model.ngeom))
        for index, geoms in enumerate(groups.values()):
            self._element_of_geom[geoms] = index
            self._averager[index, geoms] = 1 / len(geoms)

    def segment(self, camera: Camera, size: int) -> Segmentation:
        labels = self.renderer.segmentation(camera, size, self._element_of_geom)
        return Segmentation(self._elements, labels, self._averager @ self.renderer.data.geom_xpos)


_cached_scenes: dict[Hashable, _SceneCameras] = {}
"""The scenes that were rendered most recently, oldest first. An evicted one must free its GL resources."""
_MAX_CACHED_SCENES = 8
_episodes_in_play: list[None] = []
"""An entry for each episode that shares this process with others. Threads change a list safely."""


@contextmanager
def scene_kept() -> Iterator[None]:
    """Makes room in the cache for one more scene, so that episodes which take turns compile none again."""
    _episodes_in_play.append(None)
    try:
        yield
    finally:
        _episodes_in_play.pop()


def _posed(scene: Scene, pose: Array) -> _SceneCameras:
    """Returns the scene's cached renderer, set to `pose`. Call it on the GL thread."""
    key = scene.bodies, scene.optics, scene.room
    found = _cached_scenes[key] = _cached_scenes.pop(key) if key in _cached_scenes else _SceneCameras(scene)
    while len(_cached_scenes) > _MAX_CACHED_SCENES + len(_episodes_in_play):
        _cached_scenes.pop(next(iter(_cached_scenes))).renderer.free()
    found.renderer.set_state(pose, scene.cards[int(pose[-1])] if scene.cards else "")
    return found
