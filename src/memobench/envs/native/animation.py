"""Animates a watch segment. It uses no physics, so it ends exactly on the script's resting state."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from memobench.core.scene import Array, Scene
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, Watch
from memobench.tasks.nominal_state import ease


def watch_poses(scene: Scene, watch: Watch, pose: Array) -> Iterator[Array]:
    """Yields the pose vector after each step of a watch segment that starts from `pose`."""
    channels = scene.layout.channels
    if watch.tidy_to is not None:
        rest = resting_pose(scene, watch.tidy_to)
        yield from _tidy_poses(scene, pose, rest)
        pose = rest
    for animation in watch.animations:
        for step in range(1, animation.steps + 1):
            if changes := animation.at(step / animation.steps):
                pose = pose.copy()
                for name, value in changes.items():
                    pose[channels[name]] = value
            yield pose


def largest_displacement(scene: Scene, a: Array, b: Array, ignoring: Collection[str] = ()) -> float:
    """Returns the largest distance, in metres, between a loose object's positions in two pose vectors."""
    loose = (body.name for body in scene.bodies if body.mass and body.name not in ignoring)
    starts = (scene.layout.channels[name].start for name in loose)
    return max((math.dist(a[i : i + 3], b[i : i + 3]) for i in starts), default=0.0)


def _tidy_poses(scene: Scene, start: Array, rest: Array) -> Iterator[Array]:
    """Yields poses in which the fingers open, the arm rises and goes home, and objects glide to `rest`."""
    channels, joints = scene.layout.channels, scene.layout.joints
    start = start.copy()
    loose = [channels[body.name] for body in scene.bodies if body.mass]
    quaternions = [slice(channel.start + 3, channel.stop) for channel in loose]
    for quaternion in quaternions:
        start[quaternion] *= math.copysign(1, start[quaternion] @ rest[quaternion])
    for step in range(1, TIDY_STEPS):
        t, pose = step / TIDY_STEPS, rest.copy()
        share = np.full(joints.stop, ease(1.5 * t - 0.5))
        share[channels["arm"]], share[channels["fingers"]] = ease(1.25 * t - 0.2), ease(6 * t)
        pose[joints] = start[joints] + share * (rest[joints] - start[joints])
        pose[1] -= 0.2 * ease(3 * min(t - 0.1, 1 - t))  # The shoulder lifts the hand clear of the table.
        for quaternion in quaternions:
            pose[quaternion] /= np.linalg.norm(pose[quaternion])
        yield pose
    yield rest
