"""The tasks as a benchmark for vla-eval's own runner: `memobench.policies.vla_benchmark:MemoryBenchmark`."""

from collections.abc import Sequence
from typing import Any

from memobench.core.settings import Perturbation
from memobench.core.vocabulary import OPERATIONS, Level, Split
from memobench.errors import UsageError
from memobench.gym.env import EnvObservation, Info, TaskEnv
from memobench.policies.clients.base import Profile
from memobench.policies.clients.vla_eval import check_not_robomme_bridge, libero_observation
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
    """Watch segments are ordinary steps. Both cameras and the state are always sent."""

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
        # Servers ask for these by name.
        send_wrist_image: bool = True,
        send_state: bool = True,
        send_video_history: bool = False,
        env_seed: int | None = None,
        quat_no_antipodal: bool = True,
    ) -> None:
        super().__init__()
        check_not_robomme_bridge({"send_video_history": send_video_history})
        self._envs = {
            task.name: TaskEnv(
                task,
                split=split,
                level=level,
                delay=delay,
                resolution=resolution,
                perturb=perturb,
                profile=profile,
            )
            for task in select_tasks(tasks)
        }
        self._env = next(iter(self._envs.values()))

    @classmethod
    def configure_render(cls, mode: str) -> dict[str, str]:
        return {}  # The simulator finds a working back end by itself.

    def get_tasks(self) -> list[Message]:
        return [{"name": name, "suite": "memobench"} for name in self._envs]

    def reset(self, task: Message) -> tuple[EnvObservation, Info]:
        self._env = self._envs[task["name"]]
        # The runner goes on to send this map to the model, and the number could give the answer away.
        return self._env.reset(seed=task.pop("episode_idx", 0))

    def step(self, action: Message) -> Any:
        observation, reward, done, _, info = self._env.step(action.get("actions", action.get("action")))
        self._recorder.record_video(observation["pixels"]["image"])
        return StepResult(obs=(observation, info), reward=reward, done=done, info=info)

    def make_obs(self, raw_obs: tuple[EnvObservation, Info], task: Message) -> Message:
        observation, info = raw_obs
        images = observation["pixels"]
        return libero_observation(
            images["image"], images["image2"], observation["agent_pos"], info["instruction"]
        )

    def get_step_result(self, step_result: Any) -> Message:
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
