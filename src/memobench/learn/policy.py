"""Wraps a trained network as a `Policy`."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from memobench.core.batch_policy import BatchPolicy
from memobench.core.policy import Camera, Frame, Observation, Policy
from memobench.envs.native.observations import VISIBILITY_RESOLUTION
from memobench.errors import UsageError, option
from memobench.learn.collate import DecisionInput
from memobench.learn.frame_batch import FrameBatch, batch_frames
from memobench.learn.frame_features import FeatureStore
from memobench.learn.heads.arm import ArmHead
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.policy_folder import PolicyConfig, read_config, read_weights
from memobench.learn.pretrained_encoder import PretrainedEncoder, full_name
from memobench.learn.trained_policy_spec import ENCODER_OPTION, MODULE_OPTION, WEIGHTS, TrainedFolder
from memobench.learn.word_index import WordIndex

_MAX_PENDING = 256
"""Frames are written to the memory at each query, or as soon as this many are waiting."""
_MAX_REMEMBERED = 512
"""The features of about this many recent images are reused. Twins share many frames."""


@dataclass
class _EpisodeMemory:
    words: WordIndex
    state: Any
    written: int = 0
    pending: list[Frame] = field(default_factory=list)


class TrainedPolicy(BatchPolicy):
    """Runs on the CPU, where so small a network is as fast as on a GPU and is deterministic.

    Each episode of a batch goes through the network by itself. Stacking them would change the last bits of
    the results, and so make an episode's record depend on the others.
    """

    cameras: tuple[Camera, ...] = ("agentview",)
    history_cameras = ("agentview",)
    batch_size = 4
    _memobench_small = True

    def __init__(
        self, config: PolicyConfig, network: Network, encoder: PretrainedEncoder | None = None
    ) -> None:
        self.config, self.network, self._inputs = config, network.eval(), config.training.inputs
        self.history = self._inputs.every if network.memory.uses_history else 0
        if network.wrist is not None:
            self.cameras = Policy.cameras
        # A user's class may keep some of an episode on itself, and not in its state.
        self._memobench_on_request = config.training.module.startswith("py:")
        self._memories: dict[int, _EpisodeMemory] = {}
        self._features = FeatureStore(encoder) if encoder else None

    def begin_episode(self, episode: int) -> None:
        state = self.network.memory.reset(1, self.network.collator.device)
        self._memories[episode] = _EpisodeMemory(WordIndex(self.config.words), state)

    def forget_episode(self, episode: int) -> None:
        del self._memories[episode]

    def observe_batch(self, episodes: list[int], frames: list[list[Frame]]) -> None:
        for episode, new in zip(episodes, frames, strict=True):
            pending = self._memories[episode].pending
            pending += new
            if len(pending) >= _MAX_PENDING:
                self._write(episode)

    @torch.no_grad()
    def read_memory(self, episode: int, observation: Observation) -> HeadInput:
        """Writes the episode's waiting frames, and then reads its memory for this observation."""
        memory = self._write(episode)
        now = self.network.collator.frames([self._batch([observation])], [memory.written])
        size = VISIBILITY_RESOLUTION if observation.image is None else len(observation.image)
        decision = DecisionInput(observation.instruction, observation.memory or "", observation.options, size)
        return self.network.read_memory(memory.state, now, [decision])

    @torch.no_grad()
    def _write(self, episode: int) -> _EpisodeMemory:
        """Gives the network this episode's numbering of words, and writes the episode's waiting frames."""
        memory = self._memories[episode]
        self.network.collator.index = memory.words
        if memory.pending:
            frames = self.network.encode([self._batch(memory.pending)], [memory.written])
            memory.state = self.network.memory.write(memory.state, frames)
            memory.written, memory.pending = memory.written + len(memory.pending), []
        return memory

    def _batch(self, frames: Sequence[Frame], camera: Camera = "agentview") -> FrameBatch:
        batch = batch_frames(frames, self._inputs, camera, self.config.training.encoder)
        if self._features and self._features.count > _MAX_REMEMBERED:
            self._features = FeatureStore(self._features.encoder)
        return self._features.add(batch) if self._features else batch


class ChoicePolicy(TrainedPolicy):
    """A policy with the choice head, which picks an option for the scripted hands."""

    @torch.no_grad()
    def choose_batch(self, episodes: list[int], observations: list[Observation]) -> list[int]:
        read = map(self.read_memory, episodes, observations)
        return [int(self.network.head(head_input)[0].argmax()) for head_input in read]


class ArmPolicy(TrainedPolicy):
    """A policy with an arm head, which returns a chunk of delta actions, [50, 7], for each episode."""

    def act_batch(self, episodes: list[int], observations: list[Observation]) -> list[NDArray[np.float32]]:
        return list(map(self._chunk, episodes, observations))

    @torch.no_grad()
    def _chunk(self, episode: int, observation: Observation) -> NDArray[np.float32]:
        head, collator = self.network.head, self.network.collator
        assert isinstance(head, ArmHead)
        summary = head.summarise(self.read_memory(episode, observation))
        now, *wrist = (collator.frames([self._batch([observation], c)]) for c in self.cameras)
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
    return (ArmPolicy if config.training.moves_arm else ChoicePolicy)(
        config, network, _load_encoder(folder, config)
    )


def _load_encoder(folder: TrainedFolder, config: PolicyConfig) -> PretrainedEncoder | None:
    encoder = config.training.encoder
    if encoder is None:
        if folder.encoder:
            raise UsageError(
                f"{folder.path} has no pretrained encoder. Leave out {ENCODER_OPTION}{folder.encoder}."
            )
        return None
    try:
        return PretrainedEncoder(
            msgspec.structs.replace(encoder, name=full_name(folder.encoder or encoder.name))
        )
    except UsageError as error:
        raise UsageError(
            f"{error} The policy was trained with {encoder.name}. If that model is elsewhere now, give "
            f"{option('policy')} '{folder.path}{ENCODER_OPTION}FOLDER'."
        ) from error
