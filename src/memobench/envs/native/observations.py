"""Turns a pose into what a policy is given."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from memobench.core.policy import Choice, Frame, Sighting
from memobench.core.scene import Array, Camera, Scene
from memobench.core.settings import Modes, Settings
from memobench.envs.native.perturbations import ActuatorNoise
from memobench.sim import cameras
from memobench.sim.world import ArmKinematics, World
from memobench.tasks.checkpoint import Checkpoint

VISIBILITY_RESOLUTION = 224
VISIBILITY_PIXELS = 6
"""Under `--observe state`, a thing is seen if it covers this many pixels of a camera at that resolution."""


@dataclass(frozen=True)
class StepState:
    """Enough to make a frame, at any later time."""

    time: int
    pose: Array
    instruction: str
    watching: bool


_arm = cache(ArmKinematics)


class Observer:
    def __init__(self, scene: Scene, settings: Settings, wear: ActuatorNoise) -> None:
        self._scene, self._settings, self._wear = scene, settings, wear
        self._by_state = Modes.of(settings).state_observations

    def frame(self, moment: StepState, wanted: Collection[Camera]) -> Frame:
        scene, pose, time, size = self._scene, moment.pose, moment.time, self._settings.resolution
        images = {} if self._by_state else cameras.render_cameras(scene, pose, wanted, size, time)
        return Frame(
            image=images.get("agentview"),
            wrist_image=images.get("wrist"),
            state=self._wear.sensed(_arm().state(pose), time).astype(np.float32),
            joints=pose[:8].astype(np.float32),
            instruction=moment.instruction,
            watching=moment.watching,
            objects=self._sightings(moment, wanted) if self._by_state else None,
        )

    def choices(self, checkpoint: Checkpoint, world: World) -> list[tuple[Choice, str]]:
        """Each choice and its label, in an order that depends on nothing but the choices."""
        size = VISIBILITY_RESOLUTION if self._by_state else self._settings.resolution
        listed = [
            (Choice(option[0].words, cameras.pixel(self._scene, option[0].target(world), size)), label)
            for label, option in checkpoint.choices.items()
        ]
        return sorted(listed, key=lambda entry: (entry[0].pixel[::-1], entry[0].words))

    def _sightings(self, moment: StepState, wanted: Collection[Camera]) -> tuple[Sighting, ...]:
        seen = {}
        for camera in wanted:
            view = cameras.segment(self._scene, moment.pose, camera, VISIBILITY_RESOLUTION, moment.time)
            pixels = np.bincount(view.labels.ravel() + 1, minlength=len(view.elements) + 1)[1:]
            for index in np.flatnonzero(pixels >= VISIBILITY_PIXELS):
                thing = view.elements[index]
                x, y, z = (view.positions[index].round(3) + 0.0).tolist()
                text = self._scene.cards[int(moment.pose[-1])] if thing.name == "card" else ""
                seen[index] = Sighting(thing.kind, (x, y, z), text)
        return tuple(sorted(seen.values()))
