"""Plays a watch segment. Nothing is simulated, so it ends exactly on the script's resting state."""

import math
from collections.abc import Iterator

import numpy as np

from memobench.core.scene import Array, Scene
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, Watch
from memobench.tasks.nominal_state import ease


def watch_poses(scene: Scene, watch: Watch, pose: Array) -> Iterator[Array]:
    """The pose after each step."""
    channels = scene.layout.channels
    if watch.tidy_to is not None:
        rest = resting_pose(scene, watch.tidy_to)
        yield from _tidy(scene, pose, rest)
        pose = rest
    for animation in watch.animations:
        for step in range(1, animation.steps + 1):
            if changes := animation.at(step / animation.steps):
                pose = pose.copy()
                for name, value in changes.items():
                    pose[channels[name]] = value
            yield pose


def largest_displacement(scene: Scene, a: Array, b: Array) -> float:
    """The largest distance between an object's positions in two poses."""
    starts = (scene.layout.channels[body.name].start for body in scene.bodies if body.mass)
    return max((math.dist(a[i : i + 3], b[i : i + 3]) for i in starts), default=0.0)


def _tidy(scene: Scene, start: Array, rest: Array) -> Iterator[Array]:
    """The fingers open, the arm goes up and home, and whatever is out of place glides back."""
    channels, joints = scene.layout.channels, scene.layout.joints
    start = start.copy()
    turns = [
        slice(channels[body.name].start + 3, channels[body.name].stop) for body in scene.bodies if body.mass
    ]
    for turn in turns:
        start[turn] *= math.copysign(1, start[turn] @ rest[turn])
    for step in range(1, TIDY_STEPS):
        t, pose = step / TIDY_STEPS, rest.copy()
        share = np.full(joints.stop, ease(1.5 * t - 0.5))
        share[channels["arm"]], share[channels["fingers"]] = ease(1.25 * t - 0.2), ease(6 * t)
        pose[joints] = start[joints] + share * (rest[joints] - start[joints])
        pose[1] -= 0.2 * ease(3 * min(t - 0.1, 1 - t))  # The shoulder lifts the hand clear of the table.
        for turn in turns:
            pose[turn] /= np.linalg.norm(pose[turn])
        yield pose
    yield rest
