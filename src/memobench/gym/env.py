"""A task as a Gymnasium environment, with the observation names that LeRobot expects."""

import array
import operator
from collections.abc import Sequence
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from memobench.core.actions import WIDTHS, checked_chunk
from memobench.core.look import HeldOut, Look
from memobench.core.policy import ActionMode, Camera, Image
from memobench.core.record import NOT_SHOWN, EpisodeRecord
from memobench.core.scene import Array
from memobench.core.settings import ChoresMode, Perturbation, Settings
from memobench.core.taxonomy import OPERATIONS, Level, Split
from memobench.envs.native.continuing_settings import check_continuing_settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.feasibility.check import refuse_infeasible
from memobench.envs.native.shown_cues import ShownCues
from memobench.errors import PolicyError, UsageError, unknown
from memobench.gym import task_pickling
from memobench.gym.render_process import render_image
from memobench.policies.clients.base import Profile, apply_profile
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import Task

EnvObservation = dict[str, Any]
Info = dict[str, Any]

_CHECKED_EPISODES = 50
"""How many episodes of a user's task are checked when its env is made: those of a default evaluation."""
_DEFAULTS = Settings()
_JOINT_LIMITS = np.array(
    [
        [-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973, -1],
        [2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973, 1],
    ],
    np.float32,
)
_STATE_BOUND = 10.0
_CAMERAS: dict[str, Camera] = {"image": "agentview", "image2": "wrist"}

task_pickling.register()


class TaskEnv(gymnasium.Env[EnvObservation, ArrayLike]):
    """One task as a Gymnasium environment, stepped at 20 Hz.

    Cues are shown during ordinary steps, in which the action is ignored and `info["watching"]` is true.

    An observation is a dict. `pixels` holds `image` (the front camera) and `image2` (the wrist camera), each
    uint8 RGB of shape (resolution, resolution, 3). `agent_pos` is float32 of shape (8,). With delta actions
    it is the hand's position in metres, its axis-angle in radians and both fingers' positions in metres. With
    joint actions it is the seven joint angles in radians and one finger's position in metres.

    Args:
        task: A task's name, the path of a file that defines one task, or a `Task`.
        split: The set of scenes: `train`, `val` or `test`.
        seed: 0 for the public scenes, or any other number for private ones. The seed that `reset` takes is
            an episode's number among those scenes.
        level: How much there is to remember: `easy`, `standard` or `hard`.
        delay: Extra seconds between a cue and its use, from 0 to 600.
        resolution: The width and height of each image in pixels, from 32 to 1024.
        perturb: Any of `noise`, `lighting`, `camera`, `occlusion`, `drift`, `slip` and `jolt`.
        action_mode: `delta` for end-effector deltas, or `joint` for joint targets. See `step`.
        profile: `upright`, or `libero` to mirror the observation's images left to right.
        render_mode: `rgb_array`, or None for `render` to return nothing.
        flat: Whether `image` and `image2` are keys of the observation itself, in place of `pixels`.
            stable-baselines3 needs this.
        chores: Who does the chores of a continuing task. Those of the `expert` are watched steps.
        look: `plain`, or `varied` for a kitchen, a layout and a wording that differ from scene to scene.
        unseen: Any of `rooms`, `objects` and `wordings`, to use ones that no training scene has.

    Attributes:
        task_description: The current instruction, which can change within an episode.

    Raises:
        UsageError: If an argument is not allowed, or `task` does not name exactly one task.

    Example:
        >>> env = TaskEnv("pointed-out", split="train")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(env.action_space.sample())
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012 (Gymnasium's own attribute)

    def __init__(
        self,
        task: str | Task,
        *,
        split: Split = _DEFAULTS.split,
        seed: int = _DEFAULTS.seed,
        level: Level = _DEFAULTS.level,
        delay: float = _DEFAULTS.delay,
        resolution: int = _DEFAULTS.resolution,
        perturb: Sequence[Perturbation] = (),
        action_mode: ActionMode = "delta",
        profile: Profile = "upright",
        render_mode: str | None = "rgb_array",
        flat: bool = False,
        chores: ChoresMode = _DEFAULTS.chores,
        look: Look = _DEFAULTS.look,
        unseen: Sequence[HeldOut] = (),
    ) -> None:
        for name, value, options in (
            ("action_mode", action_mode, get_args(ActionMode)),
            ("profile", profile, get_args(Profile)),
            ("render_mode", "rgb_array" if render_mode is None else render_mode, ("rgb_array",)),
        ):
            if value not in options:
                raise unknown(name, value, options)
        self._task = task if isinstance(task, Task) else _one_task(task)
        self._settings = Settings(
            split=split,
            seed=seed,
            level=level,
            delay=delay,
            resolution=resolution,
            perturb=tuple(perturb),
            chores=chores,
            look=look,
            unseen=tuple(unseen),
        )
        check_continuing_settings([self._task], self._settings)
        self._action_mode, self._profile, self.render_mode = action_mode, profile, render_mode
        self._flat = flat
        self._episode: NativeEnv | None = None
        self._cues: ShownCues | None = None
        self._actions = array.array("d")
        """The actions so far, end to end. A watched step has none."""
        refuse_infeasible([self._task], self._settings, _CHECKED_EPISODES)

        image = (resolution, resolution, 3)
        images: dict[str, Any] = {name: spaces.Box(0, 255, image, np.uint8) for name in _CAMERAS}
        self.observation_space = spaces.Dict(
            **(images if flat else {"pixels": spaces.Dict(images)}),
            agent_pos=spaces.Box(-_STATE_BOUND, _STATE_BOUND, (8,), np.float32),
        )
        self.action_space = (
            spaces.Box(*_JOINT_LIMITS) if action_mode == "joint" else spaces.Box(-1, 1, (7,), np.float32)
        )
        # LeRobot reads these two attributes. The step limit is doubled because scenes differ in length, and
        # episodes end by themselves anyway.
        self._max_episode_steps = 2 * NativeEnv(self._task, 0, self._settings).max_steps
        self.task_description = ""

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[EnvObservation, Info]:
        """Starts an episode.

        Args:
            seed: The episode's number, as `memobench eval` counts them. None draws a number from the
                environment's random generator.
            options: Ignored.

        Returns:
            The first observation, and an info dict with `instruction`, `watching` and `is_success`. That
                of a continuing task also has `visit`, which counts from 0 and rises as each visit begins.
        """
        seed = None if seed is None else operator.index(seed)
        super().reset(seed=seed)
        index = int(self.np_random.integers(1 << 31)) if seed is None else seed
        return self._observe(self._start(index))

    def step(self, action: ArrayLike | None) -> tuple[EnvObservation, float, bool, bool, Info]:
        """Advances the episode by one step of 0.05 s.

        Args:
            action: With delta actions, shape (7,): the hand's translation and axis-angle rotation in world
                axes, from −1 to 1, where 1 is 0.05 m or 0.5 rad, then the gripper. With joint actions, shape
                (8,): seven absolute angles in radians, then the gripper. A positive gripper value closes it.
                While `info["watching"]` is true the action is ignored, and may be None.

        Returns:
            The observation, the reward, `terminated`, `truncated` and the info dict. The reward is 1 at
                success and otherwise 0. `truncated` is always false, since step limits are rules of the task.
                At the end, the info dict also holds the episode's `record` and its `metrics`.
        """
        episode = self._current()
        live = not episode.done  # A vector env may step past the end, which must not be rewarded again.
        if live:
            try:
                self._play(
                    None if episode.watching else checked_chunk(action, self._action_mode, single=True)[0]
                )
            except PolicyError as error:
                episode.forfeit(str(error))
        observation, info = self._observe(episode)
        return observation, float(live and info["is_success"]), episode.done, False, info

    def render(self) -> Image | None:
        """Returns the front camera's image, uint8 (resolution, resolution, 3), which is never mirrored."""
        return self._render_camera("agentview") if self.render_mode else None

    def __getstate__(self) -> dict[str, Any]:
        """Stores the episode as its number and its actions, since a running simulation cannot be pickled."""
        if (episode := self._episode) is None:
            return dict(vars(self))
        return vars(self) | {
            "_episode": (episode.key.index, episode.time, episode.record().error),
            "_cues": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Plays the stored actions again, without rendering. The simulator is deterministic."""
        vars(self).update(state, _episode=None, _actions=array.array("d"))
        if state["_episode"] is not None:
            index, steps, error = state["_episode"]
            episode = self._start(index)
            actions = iter(np.array(state["_actions"]).reshape(-1, WIDTHS[self._action_mode]))
            for _ in range(steps):
                self._play(None if episode.watching else next(actions))
            if error is not None:
                episode.forfeit(error)

    def _start(self, index: int) -> NativeEnv:
        episode = self._episode = NativeEnv(self._task, index, self._settings)
        self._actions = array.array("d")
        self._cues = ShownCues(episode, True, render_image.arm_hides) if self._task.continuing else None
        return episode

    def _play(self, action: Array | None) -> None:
        self._actions.extend(() if action is None else action)
        if self._cues:
            self._cues.note(range(self._current().time))
        self._current().step(action, self._action_mode)

    def _render_camera(self, camera: Camera) -> Image:
        episode = self._current()
        return render_image(episode.scene, episode.pose, camera, self._settings.resolution, episode.time)

    def _current(self) -> NativeEnv:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("Call reset first.")
        return self._episode

    def _observe(self, episode: NativeEnv) -> tuple[EnvObservation, Info]:
        frame = episode.frame(())
        self.task_description = frame.instruction
        images = {
            name: apply_profile(self._render_camera(camera), self._profile)
            for name, camera in _CAMERAS.items()
        }
        observation = {
            **(images if self._flat else {"pixels": images}),
            "agent_pos": frame.joints if self._action_mode == "joint" else frame.state,
        }
        info: Info = {"instruction": frame.instruction, "watching": frame.watching, "is_success": False}
        if self._task.continuing:
            info["visit"] = frame.visit
        if episode.done:
            record = self._cues.marked(episode.record()) if self._cues else episode.record()
            info |= {"is_success": record.success, "record": record, "metrics": metrics(record)}
        return observation, info


def make_env(task: str | Task, **options: Any) -> TaskEnv:
    """Makes the Gymnasium environment of one task, with no wrappers.

    Args:
        task: A task's name, the path of a file that defines one task, or a `Task`.
        **options: Any of `split`, `level`, `delay` (seconds), `resolution` (pixels), `perturb`,
            `action_mode`, `profile`, `render_mode`, `flat` and `chores`. `TaskEnv` describes them, and
            the observations and actions.

    Returns:
        The environment. Call its `reset` before the first step.

    Example:
        >>> env = make_env("pointed-out", resolution=128)
        >>> observation, info = env.reset(seed=0)
        >>> observation["pixels"]["image"].shape
        (128, 128, 3)
    """
    return TaskEnv(task, **options)


def metrics(record: EpisodeRecord) -> dict[str, float]:
    """Returns counts that can be summed over episodes.

    A rate is a ratio of two sums: MSR is `storage_passed` over `storage_total`.
    """
    counts = {"policy_error": float(record.status == "policy_error")}
    for operation in OPERATIONS:
        outcomes = [verdict.outcome for verdict in record.checkpoints if verdict.operation == operation]
        counts |= {
            f"{operation}_passed": float(outcomes.count("passed")),
            f"{operation}_total": float(len(outcomes)),
        }
    if record.continuing:
        chosen = [c.chosen for c in record.checkpoints if c.chosen and c.expected == (NOT_SHOWN,)]
        counts["not_shown_choices"] = float(len(chosen))
        counts["false_memories"] = float(len(chosen) - chosen.count(NOT_SHOWN))
    return counts


def _one_task(selector: str) -> Task:
    task, *others = select_tasks(selector)
    if others:
        raise UsageError(f"{selector!r} names {len(others) + 1} tasks. Name one, such as {task.name!r}.")
    return task
