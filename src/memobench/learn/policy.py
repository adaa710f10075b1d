"""Wraps a trained network as a `Policy`."""

import zlib

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from memobench.core.policy import Camera, Frame, Observation, Policy
from memobench.envs.native.observations import VISIBILITY_RESOLUTION
from memobench.errors import UsageError, option
from memobench.learn.collate import DecisionInput
from memobench.learn.frame_batch import batch_frames
from memobench.learn.heads.arm import ArmHead
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.policy_folder import PolicyConfig, read_config, read_weights
from memobench.learn.trained_policy_spec import MODULE_OPTION, WEIGHTS, TrainedFolder
from memobench.learn.word_index import WordIndex

_MAX_PENDING = 256
"""Frames are written to the memory at each query, or as soon as this many are waiting."""


class TrainedPolicy(Policy):
    """Runs on the CPU, where so small a network is as fast as on a GPU and is deterministic."""

    cameras: tuple[Camera, ...] = ("agentview",)
    history_cameras = ("agentview",)

    def __init__(self, config: PolicyConfig, network: Network) -> None:
        self.config, self.network, self._inputs = config, network.eval(), config.training.inputs
        self.history = self._inputs.every if network.memory.uses_history else 0
        if network.wrist is not None:
            self.cameras = Policy.cameras
        self.reset()

    def reset(self) -> None:
        self.network.collator.index = WordIndex(self.config.words)
        self._state = self.network.memory.reset(1, self.network.collator.device)
        self._written, self._pending = 0, list[Frame]()

    def observe(self, frame: Frame) -> None:
        self._pending.append(frame)
        if len(self._pending) == _MAX_PENDING:
            self._write()

    @torch.no_grad()
    def read_memory(self, observation: Observation) -> HeadInput:
        """Writes the waiting frames, and then reads the memory for this observation."""
        self._write()
        now = self.network.collator.frames([batch_frames([observation], self._inputs)], [self._written])
        size = VISIBILITY_RESOLUTION if observation.image is None else len(observation.image)
        decision = DecisionInput(observation.instruction, observation.memory or "", observation.options, size)
        return self.network.read_memory(self._state, now, [decision])

    @torch.no_grad()
    def _write(self) -> None:
        if self._pending:
            frames = self.network.encode([batch_frames(self._pending, self._inputs)], [self._written])
            self._state = self.network.memory.write(self._state, frames)
            self._written, self._pending = self._written + len(self._pending), []


class ChoicePolicy(TrainedPolicy):
    """A policy with the choice head, which picks an option for the scripted hands."""

    @torch.no_grad()
    def choose(self, observation: Observation) -> int:
        return int(self.network.head(self.read_memory(observation))[0].argmax())


class ArmPolicy(TrainedPolicy):
    """A policy with an arm head, which returns a chunk of delta actions, [50, 7]."""

    @torch.no_grad()
    def act(self, observation: Observation) -> NDArray[np.float32]:
        head, collator = self.network.head, self.network.collator
        assert isinstance(head, ArmHead)
        summary = head.summarise(self.read_memory(observation))
        now, *wrist = (collator.frames([batch_frames([observation], self._inputs, c)]) for c in self.cameras)
        features = self.network.arm_features(summary, now, *wrist)
        # The observation seeds the noise, so the same episode always gets the same actions.
        seed = zlib.crc32(b"".join(part.numpy().tobytes() for part in (now.images, now.positions, now.arm)))
        return head.actions(features, torch.Generator().manual_seed(seed))[0].numpy()


def load_trained(folder: TrainedFolder) -> TrainedPolicy:
    """Loads a policy that `train` stored. A user's memory class is imported only if the SPEC names it."""
    path, config = folder.path, read_config(folder.path)
    weights, module = read_weights(path, config), config.training.module
    if module.startswith("py:") and folder.module is None:
        raise UsageError(
            f"The memory of {path} is the class {module}, and a folder alone runs no code. "
            f"If you trust it, give {option('policy')} '{path}{MODULE_OPTION}{module}'."
        )
    if folder.module and not module.startswith("py:"):
        raise UsageError(f"The memory of {path} is built in. Leave out {MODULE_OPTION}{folder.module}.")
    network = Network(msgspec.structs.replace(config.training, module=folder.module or module), config.words)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise UsageError(
            f"{path / WEIGHTS} does not fit its network ({cause}). "
            "Give the class that it was trained with, or train it anew."
        ) from error
    return (ArmPolicy if config.training.moves_arm else ChoicePolicy)(config, network)
