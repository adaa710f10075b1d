"""A trained network as a policy."""

import msgspec
import numpy as np
import torch

from memobench.errors import UsageError
from memobench.learn.folder import read_config, read_weights
from memobench.learn.glimpses import glimpses_of
from memobench.learn.heads.context import Context
from memobench.learn.inputs import Packer
from memobench.learn.lexicon import Lexicon
from memobench.learn.network import Network
from memobench.policies.trained import MODULE_OPTION, WEIGHTS, TrainedFolder
from memobench.rollout.policy import Frame, Observation, Policy
from memobench.rollout.senses import SIGHT_RESOLUTION

_RUN = 256
"""Frames are written to the memory at each query, or once so many have come."""


class TrainedPolicy(Policy):
    """It runs on the CPU, where so small a network is as quick and always gives the same answer."""

    cameras = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, folder: TrainedFolder) -> None:
        self.config = config = read_config(folder.path)
        weights, module = read_weights(folder.path, config), config.recipe.module
        if module.startswith("py:") and folder.module is None:
            raise UsageError(
                f"The memory of {folder.path} is the class {module}, and a folder alone runs no code. "
                f"If you trust it, give --policy '{folder.path}{MODULE_OPTION}{module}'."
            )
        if folder.module and not module.startswith("py:"):
            raise UsageError(
                f"The memory of {folder.path} is built in. Leave out {MODULE_OPTION}{folder.module}."
            )
        recipe = msgspec.structs.replace(config.recipe, module=folder.module or module)
        self.network = Network(recipe, len(config.words)).eval()
        try:
            self.network.load_state_dict(weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split())[:300]
            raise UsageError(
                f"{folder.path / WEIGHTS} does not fit its network ({cause}). "
                "Give the class that it was trained with, or train it anew."
            ) from error
        self.history = recipe.senses.every if self.network.memory.historic else 0
        self.reset()

    def reset(self) -> None:
        self.packer = Packer(Lexicon(self.config.words), self.config.recipe.senses.every, self.network.device)
        self._state = self.network.memory.reset(1, self.network.device)
        self._written, self._pending = 0, list[Frame]()

    def observe(self, frame: Frame) -> None:
        self._pending.append(frame)
        if len(self._pending) == _RUN:
            self._write()

    @torch.no_grad()
    def choose(self, observation: Observation) -> int:
        return int(self.network.head(self.recall(observation))[0].argmax())

    @torch.no_grad()
    def recall(self, observation: Observation) -> Context:
        self._write()
        now = self.packer.sensed([glimpses_of([observation], self.config.recipe.senses)], [self._written])
        size = SIGHT_RESOLUTION if observation.image is None else len(observation.image)
        places = (np.array([option.pixel for option in observation.options], np.float32) + 0.5) / size
        words = [option.words for option in observation.options]
        question = self.packer.question(
            now, [observation.instruction], [observation.memory or ""], [words], [places]
        )
        return self.network.recall(self._state, question, self.packer.lexicon)

    @torch.no_grad()
    def _write(self) -> None:
        if self._pending:
            sensed = self.packer.sensed(
                [glimpses_of(self._pending, self.config.recipe.senses)], [self._written]
            )
            self._state = self.network.memory.write(
                self._state, self.network.encode(sensed, self.packer.lexicon)
            )
            self._written, self._pending = self._written + len(self._pending), []
