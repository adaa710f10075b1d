"""The poses of a continuing episode wherever the policy does not drive: chores, and the rest of each act."""

from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, Array
from memobench.envs.native.animation import watch_poses
from memobench.envs.native.chore_recording import chore_motion
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, Act, EpisodeSpec, Watch
from memobench.tasks.wiping import wiping


class ActPlayback:
    """Adds what the helper does during one act segment, and fills the steps that the robot leaves over."""

    def __init__(self, spec: EpisodeSpec, act: Act) -> None:
        self._spec, self._scene, self.act = spec, spec.scene, act
        self._start = resting_pose(spec.scene, act.start)
        self._columns = spec.scene.layout.columns(act.helpers_channels)
        moves = watch_poses(spec.scene, act.meanwhile, self._start) if act.meanwhile else ()
        self._helper = np.array([pose[self._columns] for pose in chain([self._start], moves)])

    def shown(self, pose: Array, step: int) -> Array:
        """Returns the pose with the helper's part in it, as that is after `step` steps of the act."""
        if not self.act.meanwhile:
            return pose
        pose = pose.copy()
        pose[self._columns] = self._helper[min(step, len(self._helper) - 1)]
        return pose

    @property
    def inert(self) -> list[str]:
        """The items that take no part in the physics: the helper's, and those outside the scene."""
        loose, act = (body.name for body in self._scene.bodies if body.mass), self.act
        return [name for name in loose if name in act.helpers_channels or act.start[name][1] > OFF_SCENE_Y]

    def expert_poses(self) -> Iterator[Array]:
        """Yields the pose after each of the act's nominal steps. Unless it is a chore, the arm is still."""
        if not self.act.is_chore:
            yield from map(self.shown, repeat(self._start), range(1, self.act.nominal_steps + 1))
            return
        columns, motion = chore_motion(self._spec, self.act)
        for step, values in enumerate(motion, start=1):
            pose = self._start.copy()
            pose[columns] = values
            yield self.shown(pose, step)

    def poses_after(self, pose: Array, used: int, watch: Watch, time: int) -> Iterator[Array]:
        """Yields the poses from the robot's last step to the end of the next watch segment.

        The arm goes home and the table is tidied. Once the helper is free, it wipes until the act's steps
        are used up.

        Args:
            pose: The pose after the robot's last step.
            used: The number of steps that the robot took.
            watch: The segment after the act.
            time: The episode's step at the start of the act.
        """
        poses = watch_poses(self._scene, watch, pose)
        for step, pose in enumerate(islice(poses, TIDY_STEPS), start=used + 1):
            yield self.shown(pose, step)
        busy = range(used + TIDY_STEPS + 1, len(self._helper))
        yield from map(self.shown, repeat(pose), busy)
        if (left := self.act.limit - used - len(busy)) > 0:
            yield from watch_poses(self._scene, Watch(None, [wiping(left, time)]), pose)
        yield from poses


def segment_poses(spec: EpisodeSpec, number: int, time: int = 0) -> Iterator[Array]:
    """Yields the pose after each step of one segment, without playing those before it.

    The poses are those of an episode in which the expert does the chores. In a question, the arm stays home.

    Args:
        number: The segment's index.
        time: The step at which the segment starts. It only shifts the pattern of the wiping.
    """
    segment = spec.segments[number]
    if isinstance(segment, Watch) and segment.tidy_to is None:
        return watch_poses(spec.scene, segment, resting_pose(spec.scene, segment.start))
    if isinstance(segment, Act):
        return islice(_act_and_watch(spec, number, time), segment.limit)
    before = spec.segments[number - 1].steps
    return islice(_act_and_watch(spec, number - 1, time - before), before, None)


def _act_and_watch(spec: EpisodeSpec, number: int, time: int) -> Iterator[Array]:
    act, watch = (*spec.segments[number : number + 2], None)[:2]
    assert isinstance(act, Act)
    playback = ActPlayback(spec, act)
    for pose in playback.expert_poses():
        yield pose
    if not isinstance(watch, Watch):
        watch = Watch(act.start, steps=TIDY_STEPS)
    yield from playback.poses_after(pose, act.nominal_steps, watch, time)
