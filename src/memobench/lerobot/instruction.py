"""Carries the instruction from the env to a LeRobot policy within the observation.

LeRobot copies an env's `task_description` from its worker process only at a reset, and our instructions
change within an episode.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from lerobot.configs import PipelineFeatureType
from lerobot.processor import ProcessorStep, TransitionKey

from memobench.errors import UsageError
from memobench.gym.env import EnvObservation, TaskEnv
from memobench.tasks.task import Task

MAX_BYTES = 1024
_KEY = "observation.instruction"


class InstructionEnv(gymnasium.ObservationWrapper[EnvObservation, Any, EnvObservation]):
    """Adds the instruction's UTF-8 bytes, padded with zeros, as float32, which is all that LeRobot passes."""

    def __init__(self, task: Task, **options: Any) -> None:
        self._task_env = TaskEnv(task, **options)
        super().__init__(self._task_env)
        assert isinstance(self.observation_space, spaces.Dict)
        own = {**self.observation_space, _KEY: spaces.Box(0, 255, (MAX_BYTES,), np.float32)}
        self.observation_space = spaces.Dict(own)

    @property
    def task_description(self) -> str:
        return self._task_env.task_description

    def observation(self, observation: EnvObservation) -> EnvObservation:
        text = self.task_description.encode()
        if len(text) > MAX_BYTES:
            raise UsageError(f"An instruction has {len(text)} bytes. Shorten it to {MAX_BYTES} for LeRobot.")
        return observation | {_KEY: np.frombuffer(text.ljust(MAX_BYTES, b"\0"), np.uint8).astype(np.float32)}


class InstructionStep(ProcessorStep):  # type: ignore[misc]
    """Takes those bytes out of a batch of observations, and makes them the batch's `task`."""

    def __call__(self, transition: dict[Any, Any]) -> dict[Any, Any]:
        observation = dict(transition[TransitionKey.OBSERVATION])
        texts = [row.tobytes().rstrip(b"\0").decode() for row in observation.pop(_KEY).byte().numpy()]
        other = {**(transition[TransitionKey.COMPLEMENTARY_DATA] or {}), "task": texts}
        return transition | {TransitionKey.OBSERVATION: observation, TransitionKey.COMPLEMENTARY_DATA: other}

    def transform_features(self, features: dict[Any, dict[str, Any]]) -> dict[Any, dict[str, Any]]:
        kept = {key: one for key, one in features[PipelineFeatureType.OBSERVATION].items() if key != _KEY}
        return features | {PipelineFeatureType.OBSERVATION: kept}
