"""The tasks as a benchmark for vla-eval's own runner: `memobench.policies.vla_benchmark:MemoryBenchmark`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from memobench.core.look import HeldOut, Look
from memobench.core.settings import Perturbation
from memobench.core.taxonomy import OPERATIONS, Level, Split
from memobench.errors import InfrastructureError, UsageError
from memobench.gym.env import EnvObservation, Info, TaskEnv
from memobench.policies.clients.base import Profile
from memobench.policies.clients.failures import describe_reply, holds_numbers, reported_failure
from memobench.policies.clients.vla_eval import check_observation_params, libero_observation
from memobench.policies.transport.codec import Message
from memobench.tasks.registry import select_tasks

try:
    from vla_eval import specs
    from vla_eval.benchmarks.base import StepBenchmark, StepResult
except ModuleNotFoundError as error:
    raise UsageError(
        "This module is a plug-in for vla-eval. Install that with: pip install vla-eval"
    ) from error


class MemoryBenchmark(StepBenchmark):  # type: ignore[misc]
    """memobench's tasks as a benchmark for vla-eval's runner, which calls the methods below.

    Cues are shown during ordinary steps, in which the action is ignored. Each observation holds both cameras,
    as uint8 RGB of shape (resolution, resolution, 3), the instruction, and the state of shape (8,). The state
    and the delta actions, of shape (7,), have the units that `TaskEnv` gives.

    Args:
        tasks: Names, families, globs or task files, separated by commas. None selects all tasks.
        split: The set of scenes: `train`, `val` or `test`.
        level: How much there is to remember: `easy`, `standard` or `hard`.
        delay: Extra seconds between a cue and its use.
        resolution: The width and height of each image in pixels.
        perturb: The perturbations to apply, as for `TaskEnv`.
        profile: `upright`, or `libero` to mirror the images left to right.
        send_wrist_image: Ignored, since the wrist image is always sent.
        send_state: Ignored, since the state is always sent.
        send_video_history: Must be false. Only vla-eval's bridge to RoboMME sets it, and that bridge stores
            no frame after the first query.
        env_seed: Ignored, since an episode's number decides its scene.
        quat_no_antipodal: Ignored.
        scene_seed: The `seed` of `TaskEnv`. It has another name because a server may set `seed` itself.
        absolute_action: Must be false. A server sets it if its actions are absolute poses, as X-VLA's does.
        look: `plain` or `varied`, as for `TaskEnv`.
        unseen: Any of `rooms`, `objects` and `wordings`, as for `TaskEnv`.

    Example:
        In the config file of `vla-eval run`::

            benchmarks:
              - benchmark: memobench.policies.vla_benchmark:MemoryBenchmark
                params: {tasks: pointed-out}
    """

    render_backends = frozenset({"cpu", "gpu"})

    def __init__(
        self,
        tasks: str | None = None,
        split: Split = "test",
        level: Level = "standard",
        delay: float = 0.0,
        resolution: int = 224,
        perturb: Sequence[Perturbation] = (),
        profile: Profile = "upright",
        # vla-eval passes these when a server asks for them.
        send_wrist_image: bool = True,
        send_state: bool = True,
        send_video_history: bool = False,
        env_seed: int | None = None,
        quat_no_antipodal: bool = True,
        *,
        scene_seed: int = 0,
        absolute_action: bool = False,
        look: Look = "plain",
        unseen: Sequence[HeldOut] = (),
    ) -> None:
        super().__init__()
        check_observation_params(
            {"send_video_history": send_video_history, "absolute_action": absolute_action}
        )
        make = partial(TaskEnv, split=split, level=level, delay=delay, resolution=resolution, perturb=perturb)
        make = partial(make, look=look, unseen=unseen)
        self._envs = {task.name: make(task, seed=scene_seed, profile=profile) for task in select_tasks(tasks)}
        self._env = next(iter(self._envs.values()))

    @classmethod
    def configure_render(cls, mode: str) -> dict[str, str]:
        return {}  # The simulator finds a working back end by itself.

    def get_tasks(self) -> list[Message]:
        return [{"name": name, "suite": "memobench"} for name in self._envs]

    def reset(self, task: Message) -> tuple[EnvObservation, Info]:
        """Starts the episode `task["episode_idx"]` of the task `task["name"]`. Returns as `TaskEnv.reset`."""
        self._env = self._envs[task["name"]]
        # The runner later sends `task` to the model. The episode's number could reveal the answer.
        return self._env.reset(seed=task.pop("episode_idx", 0))

    def step(self, action: Message) -> Any:
        """Executes the action, of shape (7,), under the key `actions` or `action`. Returns a `StepResult`."""
        actions: Any = action.get("actions", action.get("action"))
        if reported_failure(action) or not holds_numbers(actions):
            raise InfrastructureError(f"The model server failed. It sent: {describe_reply(action)}")
        observation, reward, done, _, info = self._env.step(actions)
        self._recorder.record_video(observation["pixels"]["image"])
        return StepResult(obs=(observation, info), reward=reward, done=done, info=info)

    def make_obs(self, raw_obs: tuple[EnvObservation, Info], task: Message) -> Message:
        """Returns the observation for the model, with the keys of vla-eval's LIBERO benchmark."""
        observation, info = raw_obs
        images = observation["pixels"]
        return libero_observation(
            images["image"],
            images["image2"],
            observation["agent_pos"],
            info["instruction"],
            info.get("visit", 0),
        )

    def get_step_result(self, step_result: Any) -> Message:
        """Returns a finished episode's `success`, and its counts of checkpoints by operation."""
        if not step_result.done:
            raise UsageError(
                "max_steps cut an episode short. Leave it out of the config: tasks end by themselves."
            )
        return {"success": step_result.info["is_success"], **step_result.info["metrics"]}

    def get_metric_keys(self) -> dict[str, str]:
        counts = [f"{operation}_{part}" for operation in OPERATIONS for part in ("passed", "total")]
        return {"success": "mean"} | dict.fromkeys(["policy_error", *counts], "sum")

    def get_metadata(self) -> Message:
        return {"max_steps": max(env._max_episode_steps for env in self._envs.values())}

    def get_action_spec(self) -> Message:
        return {
            "position": specs.POSITION_DELTA,
            "rotation": specs.ROTATION_AA,
            "gripper": specs.GRIPPER_CLOSE_POS,
        }

    def get_observation_spec(self) -> Message:
        images = {"agentview": specs.IMAGE_RGB, "wrist": specs.IMAGE_RGB}
        return images | {"state": specs.STATE_EEF_POS_AA_GRIP, "language": specs.LANGUAGE}
