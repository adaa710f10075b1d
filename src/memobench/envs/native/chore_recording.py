"""Lets the expert do a chore in real physics, and keeps the motion so that it can be shown as history.

A recording depends only on the chore and on what stands on the table, so one that comes up again is not
simulated again. Hidden items are left out of the simulation, and therefore cannot show in the arm's path.
"""

import random
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from memobench.core.scene import Array, Body, Scene
from memobench.envs.native.choice_detector import PoseSnapshot, PressDetector
from memobench.errors import BenchmarkError
from memobench.sim.watch_props import PROPS
from memobench.sim.world import World, resting_pose
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.skills import SkillController
from memobench.tasks.subtasks import Press, Subtask

TRIES = 4
"""The expert can slip, so it gets several tries with different motions."""
_SETTLE_STEPS = 4


def chore_motion(spec: EpisodeSpec, act: Act) -> tuple[NDArray[np.intp], Array]:
    """Returns the columns of the pose vector that a chore moves, and their values after each of its steps.

    Each subtask is fitted to its nominal number of steps, so the length of a chore gives nothing away.
    """
    left_out = act.out_of_play | act.helpers_channels | {prop.name for prop in PROPS}
    scene = _scene(tuple(b for b in spec.scene.bodies if b.name not in left_out))
    kept = {name: value for name, value in act.start.items() if name in scene.layout.channels}
    subtasks = tuple(entry for entry in act.entries if isinstance(entry, Subtask))
    motion = _record(scene.bodies, resting_pose(scene, kept).tobytes(), subtasks, act.broken, spec.seed)
    if isinstance(motion, Subtask):
        raise BenchmarkError(
            f"The expert could not {motion.words} in {TRIES} tries, in the chore {act.instruction!r}. "
            "Leave the gripper more room there, and check the state that the script leaves."
        )
    return spec.scene.layout.columns(_moving_channels(scene)), motion


_scene = lru_cache(maxsize=64)(Scene)


def _moving_channels(scene: Scene) -> list[str]:
    parts = [part for body in scene.bodies for part in body.parts]
    return [
        "arm",
        "fingers",
        *(body.name for body in scene.bodies if body.mass),
        *(part.name for part in parts),
        *(part.joint.lights[0] for part in parts if part.joint.lights),
    ]


@lru_cache(maxsize=64)
def _record(
    bodies: tuple[Body, ...], start: bytes, subtasks: tuple[Subtask, ...], broken: frozenset[str], seed: str
) -> Array | Subtask:
    """Returns the values of the moving channels after each step, or else the subtask that kept failing."""
    world = World(_scene(bodies))
    world.alter(broken)
    columns = world.scene.layout.columns(_moving_channels(world.scene))
    for attempt in range(TRIES):
        world.load(np.frombuffer(start).copy())
        skills, pieces = SkillController(world, random.Random(f"{seed}/chore/{attempt}")), []
        for subtask in subtasks:
            if not (poses := _perform(subtask, skills)):
                break
            pieces.append(_resampled(np.array(poses)[:, columns], subtask.steps))
        else:
            return np.concatenate(pieces)
    return subtask


def _perform(subtask: Subtask, skills: SkillController) -> Sequence[Array]:
    """Returns the pose before a subtask and after each of its steps. There are none if it fails."""
    world = skills.world
    before, poses = PoseSnapshot(world), [world.pose]
    press = PressDetector(subtask, world) if isinstance(subtask, Press) else None
    pressed = False
    for action in chain(subtask.perform(skills), skills.rest(_SETTLE_STEPS)):
        world.step(action)
        poses.append(world.pose)
        pressed = press is None or press.update(world)
    return poses if pressed and subtask.done(world, before) else ()


def _resampled(rows: Array, steps: int) -> Array:
    """Returns `steps` rows that run evenly from just after the first of `rows` to the last."""
    at = np.linspace(0, len(rows) - 1, steps + 1)[1:]
    before = np.minimum(at.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (at - before)[:, None] * (rows[before + 1] - rows[before]))
