"""A trained network as a policy."""

import zlib

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from memobench.core.policy import Camera, Frame, Observation, Policy
from memobench.envs.native.observations import VISIBILITY_RESOLUTION
from memobench.errors import UsageError
from memobench.learn.collate import Collator
from memobench.learn.frame_batch import batch_frames
from memobench.learn.heads.arm import ArmHead
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.policy_folder import PolicyConfig, read_config, read_weights
from memobench.learn.policy_spec import MODULE_OPTION, WEIGHTS, TrainedFolder
from memobench.learn.word_index import WordIndex

_RUN = 256
"""Frames are written to the memory at each query, or once so many have come."""


class TrainedPolicy(Policy):
    """It runs on the CPU, where so small a network is as quick and always gives the same answer."""

    cameras: tuple[Camera, ...] = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, config: PolicyConfig, network: Network) -> None:
        self.config, self.network = config, network.eval()
        self.history = config.recipe.senses.every if self.network.memory.historic else 0
        self.reset()

    def reset(self) -> None:
        self.packer = Collator(
            WordIndex(self.config.words), self.config.recipe.senses.every, self.network.device
        )
        self._state = self.network.memory.reset(1, self.network.device)
        self._written, self._pending = 0, list[Frame]()

    def observe(self, frame: Frame) -> None:
        self._pending.append(frame)
        if len(self._pending) == _RUN:
            self._write()

    @torch.no_grad()
    def recall(self, observation: Observation) -> HeadInput:
        self._write()
        now = self.packer.sensed([batch_frames([observation], self.config.recipe.senses)], [self._written])
        size = VISIBILITY_RESOLUTION if observation.image is None else len(observation.image)
        pixels = np.array([option.pixel for option in observation.options], np.float32).reshape(-1, 2)
        places = (pixels + 0.5) / size
        words = [option.words for option in observation.options]
        question = self.packer.question(
            now, [observation.instruction], [observation.memory or ""], [words], [places]
        )
        return self.network.recall(self._state, question, self.packer.lexicon)

    @torch.no_grad()
    def _write(self) -> None:
        if self._pending:
            sensed = self.packer.sensed(
                [batch_frames(self._pending, self.config.recipe.senses)], [self._written]
            )
            self._state = self.network.memory.write(
                self._state, self.network.encode(sensed, self.packer.lexicon)
            )
            self._written, self._pending = self._written + len(self._pending), []


class ChoicePolicy(TrainedPolicy):
    @torch.no_grad()
    def choose(self, observation: Observation) -> int:
        return int(self.network.head(self.recall(observation))[0].argmax())


class ArmPolicy(TrainedPolicy):
    def __init__(self, config: PolicyConfig, network: Network) -> None:
        super().__init__(config, network)
        if network.wrist is not None:
            self.cameras = Policy.cameras

    @torch.no_grad()
    def act(self, observation: Observation) -> NDArray[np.float32]:
        network, senses = self.network, self.config.recipe.senses
        assert isinstance(network.head, ArmHead)
        intention = network.head.intention(self.recall(observation))
        now, *wrist = (
            self.packer.sensed([batch_frames([observation], senses, one)], [0]) for one in self.cameras
        )
        situation = network.situation(intention, now, wrist[0] if wrist else None, self.packer.lexicon)
        # The noise is seeded by what is seen, so the same episode is always played alike.
        seed = zlib.crc32(b"".join(part.numpy().tobytes() for part in (now.images, now.positions, now.arm)))
        return network.head.chunks(situation, torch.Generator().manual_seed(seed))[0].numpy()


def load_trained(folder: TrainedFolder) -> TrainedPolicy:
    config = read_config(folder.path)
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
    network = Network(recipe, len(config.words))
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise UsageError(
            f"{folder.path / WEIGHTS} does not fit its network ({cause}). "
            "Give the class that it was trained with, or train it anew."
        ) from error
    return (ArmPolicy if recipe.moving else ChoicePolicy)(config, network)
