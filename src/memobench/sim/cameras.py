"""Pictures of a pose. Nothing is compiled or drawn until one is asked for."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Camera, CameraPerturbation, Image, Scene
from memobench.sim import gl
from memobench.sim.image_noise import degrade, occluded_region
from memobench.sim.mujoco_models import AGENTVIEW_POSITION, agentview_orientation, light_channel
from memobench.sim.renderer import SceneRenderer


@dataclass(frozen=True)
class SceneElement:
    """A body, a part or a light."""

    name: str
    kind: str


@dataclass(frozen=True)
class Segmentation:
    """Which thing each pixel shows."""

    things: tuple[SceneElement, ...]
    labels: NDArray[np.int64]
    """(size, size): an index into `things`, or -1 for the robot and the room."""
    positions: Array
    """(things, 3): the middle of each."""

    def mask(self, name: str) -> NDArray[np.bool_]:
        return np.isin(self.labels, [i for i, element in enumerate(self.things) if element.name == name])


def picture(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> Image:
    """An upright RGB image. `time` seeds the scene's noise and occlusion, if it has any."""
    return pictures(scene, pose, (camera,), size, time)[camera]


def pictures(
    scene: Scene, pose: Array, cameras: Collection[Camera], size: int, time: int = 0
) -> dict[Camera, Image]:
    """The `picture` of each camera."""

    def render_all() -> dict[Camera, Image]:
        renderer = _posed(scene, pose).renderer
        return {camera: renderer.render(camera, size) for camera in cameras}

    images = gl.on_its_thread(render_all) if cameras else {}
    return {camera: degrade(image, scene.optics, camera, time) for camera, image in images.items()}


def view(scene: Scene, pose: Array, camera: Camera, size: int, time: int = 0) -> Segmentation:
    """The segmentation of `picture`."""
    result = gl.on_its_thread(lambda: _posed(scene, pose).view(camera, size))
    result.labels[occluded_region(scene.optics, camera, size, time)] = -1
    return result


def pixel(scene: Scene, point: Array, size: int) -> tuple[int, int]:
    """The row and column of a point in `agentview`."""
    row, column = np.clip(project(point, scene.optics) * size, 0, size - 1)
    return int(row), int(column)


def project(points: Array, optics: CameraPerturbation) -> Array:
    """Where points, (..., 3), fall in `agentview`: down and across, from 0 to 1 within the picture."""
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, agentview_orientation(optics))
    local = (points - AGENTVIEW_POSITION - optics.shift) @ axes.reshape(3, 3)
    up_and_right = local[..., 1::-1] / -local[..., 2:] / np.tan(np.radians(45 / 2))
    return np.asarray((1 + up_and_right * (-1, 1)) / 2)


class _SceneCameras:
    """A studio, and the things that its geoms make up."""

    def __init__(self, scene: Scene) -> None:
        self.renderer = SceneRenderer(scene)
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

    def view(self, camera: Camera, size: int) -> Segmentation:
        labels = self.renderer.segmentation(camera, size, self._element_of_geom)
        return Segmentation(self._elements, labels, self._averager @ self.renderer.data.geom_xpos)


_cached_scenes: dict[Hashable, _SceneCameras] = {}
"""The latest come last."""
_MAX_CACHED_SCENES = 8


def _posed(scene: Scene, pose: Array) -> _SceneCameras:
    key = scene.bodies, scene.optics
    found = _cached_scenes[key] = _cached_scenes.pop(key) if key in _cached_scenes else _SceneCameras(scene)
    if len(_cached_scenes) > _MAX_CACHED_SCENES:
        _cached_scenes.pop(next(iter(_cached_scenes))).renderer.free()
    found.renderer.set_state(pose, scene.cards[int(pose[-1])] if scene.cards else "")
    return found
