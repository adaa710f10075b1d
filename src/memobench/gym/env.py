"""A task as a Gymnasium environment, with the observation names that LeRobot expects."""

import operator
from collections.abc import Sequence
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from memobench.core.policy import ActionMode, Camera, Image
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Perturbation, Settings
from memobench.core.vocabulary import OPERATIONS, Level, Split
from memobench.envs.native.env import NativeEnv
from memobench.errors import UsageError, unknown
from memobench.gym.render_process import render_image
from memobench.policies.clients.base import Profile, apply_profile
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import Task

EnvObservation = dict[str, Any]
Info = dict[str, Any]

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


class TaskEnv(gymnasium.Env[EnvObservation, ArrayLike]):
    """Watch segments are ordinary steps, in which the action is ignored and `info["watching"]` is true.

    `reset(seed=n)` starts episode n, the one that `memobench eval` numbers n. Without a seed the number is
    drawn from the environment's generator. The reward is 1 at success and otherwise 0.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012 (Gymnasium's own attribute)

    def __init__(
        self,
        task: str | Task,
        *,
        split: Split = _DEFAULTS.split,
        level: Level = _DEFAULTS.level,
        delay: float = _DEFAULTS.delay,
        resolution: int = _DEFAULTS.resolution,
        perturb: Sequence[Perturbation] = (),
        action_mode: ActionMode = "delta",
        profile: Profile = "upright",
        render_mode: str | None = "rgb_array",
    ) -> None:
        for name, value, options in (
            ("action_mode", action_mode, get_args(ActionMode)),
            ("profile", profile, get_args(Profile)),
            ("render_mode", render_mode or "rgb_array", ("rgb_array",)),
        ):
            if value not in options:
                raise unknown(name, value, options)
        self._task = task if isinstance(task, Task) else _one_task(task)
        self._settings = Settings(
            split=split, level=level, delay=delay, resolution=resolution, perturb=tuple(perturb)
        )
        self._action_mode, self._profile, self.render_mode = action_mode, profile, render_mode
        self._episode: NativeEnv | None = None

        image = (resolution, resolution, 3)
        self.observation_space = spaces.Dict(
            pixels=spaces.Dict({name: spaces.Box(0, 255, image, np.uint8) for name in _CAMERAS}),
            agent_pos=spaces.Box(-_STATE_BOUND, _STATE_BOUND, (8,), np.float32),
        )
        self.action_space = (
            spaces.Box(*_JOINT_LIMITS) if action_mode == "joint" else spaces.Box(-1, 1, (7,), np.float32)
        )
        # LeRobot reads these two. Scenes differ in length and episodes end by themselves, so it is generous.
        self._max_episode_steps = 2 * NativeEnv(self._task, 0, self._settings).max_steps
        self.task_description = ""

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[EnvObservation, Info]:
        seed = None if seed is None else operator.index(seed)
        super().reset(seed=seed)
        index = int(self.np_random.integers(1 << 31)) if seed is None else seed
        self._episode = NativeEnv(self._task, index, self._settings)
        return self._observe(self._episode)

    def step(self, action: ArrayLike | None) -> tuple[EnvObservation, float, bool, bool, Info]:
        """A segment's step limit is a rule of the task, so reaching it terminates and does not truncate."""
        episode = self._current()
        live = not episode.done  # A batch may step on past the end, which must not pay twice.
        if live:
            episode.step(action, self._action_mode)
        observation, info = self._observe(episode)
        return observation, float(live and info["is_success"]), episode.done, False, info

    def render(self) -> Image | None:
        return self._render_camera("agentview") if self.render_mode else None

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
        observation = {
            "pixels": {
                name: apply_profile(self._render_camera(camera), self._profile)
                for name, camera in _CAMERAS.items()
            },
            "agent_pos": frame.joints if self._action_mode == "joint" else frame.state,
        }
        info: Info = {"instruction": frame.instruction, "watching": frame.watching, "is_success": False}
        if episode.done:
            record = episode.record()
            info |= {"is_success": record.success, "record": record, "metrics": metrics(record)}
        return observation, info


def make_env(task: str | Task, **options: Any) -> TaskEnv:
    """The environment of a task, given by name, by a user's file or itself. `options` are `TaskEnv`'s."""
    return TaskEnv(task, **options)


def metrics(record: EpisodeRecord) -> dict[str, float]:
    """Counts, which can be added up over episodes. MSR is `storage_passed` over `storage_total`."""
    counts = {"policy_error": float(record.status == "policy_error")}
    for operation in OPERATIONS:
        outcomes = [verdict.outcome for verdict in record.checkpoints if verdict.operation == operation]
        counts |= {
            f"{operation}_passed": float(outcomes.count("passed")),
            f"{operation}_total": float(len(outcomes)),
        }
    return counts


def _one_task(selector: str) -> Task:
    task, *others = select_tasks(selector)
    if others:
        raise UsageError(f"{selector!r} names {len(others) + 1} tasks. Name one, such as {task.name!r}.")
    return task
