"""Makes a policy's observations from a pose vector."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cache

import msgspec
import numpy as np

from memobench.core.policy import Choice, Frame, VisibleObject
from memobench.core.scene import Array, Camera, Scene
from memobench.core.settings import Modes, Settings
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.sim import cameras
from memobench.sim.answer_mark import MARK, shown_mark
from memobench.sim.visit_marker import visit_number
from memobench.sim.world import ArmKinematics, World
from memobench.tasks.checkpoint import Checkpoint

VISIBILITY_RESOLUTION = 224
VISIBILITY_PIXELS = 6
"""With state observations, an object is visible if it covers this many pixels at that resolution."""


@dataclass(frozen=True)
class StepState:
    """What is needed to make the `Frame` of one step, at any later time."""

    time: int
    pose: Array
    instruction: str
    watching: bool


_arm = cache(ArmKinematics)


class Observer:
    """Makes the frames and the options of one episode, as its settings ask."""

    def __init__(self, scene: Scene, settings: Settings, noise: ActuatorNoise) -> None:
        self._by_state = Modes.of(settings).state_observations
        if self._by_state and scene.room:  # A room changes images only.
            scene = msgspec.structs.replace(scene, room=msgspec.UNSET)
        self._scene, self._settings, self._noise = scene, settings, noise
        self._latest: tuple[Hashable, tuple[VisibleObject, ...]] = None, ()

    def frame(self, step_state: StepState, wanted: Collection[Camera]) -> Frame:
        scene, pose, time, size = self._scene, step_state.pose, step_state.time, self._settings.resolution
        images = {} if self._by_state else cameras.render_cameras(scene, pose, wanted, size, time)
        return Frame(
            image=images.get("agentview"),
            wrist_image=images.get("wrist"),
            state=self._noise.perturb_state(_arm().state(pose), time).astype(np.float32),
            joints=pose[:8].astype(np.float32),
            instruction=step_state.instruction,
            watching=step_state.watching,
            objects=self._objects(step_state, wanted) if self._by_state else None,
            visit=visit_number(scene, pose),
        )

    def choices(self, checkpoint: Checkpoint, world: World) -> list[tuple[Choice, str]]:
        """Returns each `Choice` with its label, from left to right, so that the order reveals no answer."""
        size = VISIBILITY_RESOLUTION if self._by_state else self._settings.resolution
        listed = [
            (Choice(option[0].words, cameras.pixel(self._scene, option[0].target(world), size)), label)
            for label, option in checkpoint.choices.items()
        ]
        return sorted(listed, key=lambda entry: (entry[0].pixel[::-1], entry[0].words))

    def _objects(self, step_state: StepState, wanted: Collection[Camera]) -> tuple[VisibleObject, ...]:
        """Returns the visible objects, and looks for them again only if the picture may have changed."""
        key = step_state.pose.tobytes(), tuple(wanted), step_state.time * self._scene.optics.occlusion
        if key != self._latest[0]:
            self._latest = key, self._visible_objects(step_state, wanted)
        return self._latest[1]

    def _visible_objects(
        self, step_state: StepState, wanted: Collection[Camera]
    ) -> tuple[VisibleObject, ...]:
        seen = {}
        for camera in wanted:
            view = cameras.segment(
                self._scene, step_state.pose, camera, VISIBILITY_RESOLUTION, step_state.time
            )
            pixels = np.bincount(view.labels.ravel() + 1, minlength=len(view.elements) + 1)[1:]
            for index in np.flatnonzero(pixels >= VISIBILITY_PIXELS):
                element = view.elements[index]
                x, y, z = (view.positions[index].round(3) + 0.0).tolist()
                text = self._scene.cards[int(step_state.pose[-1])] if element.name == "card" else ""
                seen[index] = VisibleObject(element.kind, (x, y, z), text)
        objects = list(seen.values())
        if "agentview" in wanted and (mark := shown_mark(self._scene, step_state.pose)):
            x, y, z = (mark[0].round(3) + 0.0).tolist()
            objects.append(VisibleObject(MARK.kind, (x, y, z), mark[1]))
        return tuple(sorted(objects))
