"""The reference policy's network: a frame encoder, a memory and a head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from memobench.learn.collate import Collator, DecisionInput, FrameTensors
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.frame_encoders import (
    GRID,
    FeatureEncoder,
    FrameEncoder,
    PixelEncoder,
    StateEncoder,
    WordEmbedding,
)
from memobench.learn.heads.arm import ArmHead, FlowHead, L1Head
from memobench.learn.heads.choice import ChoiceHead
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp
from memobench.learn.memories import memory_type
from memobench.learn.memories.base import Query
from memobench.learn.token_batch import Tokens
from memobench.learn.train_config import TrainConfig
from memobench.learn.word_index import WordIndex, split_words


class Network(nn.Module):
    """The names of the submodules, here and within each, are the keys of stored weights and cannot change.

    Args:
        config: The training's settings.
        words: The words that have an embedding of their own.
        device: Where the inputs are put. The caller moves the weights there.
    """

    def __init__(self, config: TrainConfig, words: Sequence[str], device: torch.device | str = "cpu") -> None:
        super().__init__()
        width = config.width
        self.collator = Collator(WordIndex(words), config.inputs.every, torch.device(device))
        self.words, self.instruction = WordEmbedding(len(words), width), mlp(width, width, width)
        self.encoder = _frame_encoder(config)
        self.wrist = _frame_encoder(config, GRID) if config.uses_wrist else None
        arm_head = FlowHead if config.head == "flow" else L1Head
        cells = config.encoder.cells**2 if config.encoder else None
        self.head: nn.Module = (
            arm_head(width, config.uses_wrist) if config.moves_arm else ChoiceHead(width, cells)
        )
        # The memory is made last, so that a seed initialises the other parts the same for every memory.
        self.memory = memory_type(config.module, config.architecture)(width)

    def encode(self, history: Sequence[FrameBatch], starts: Sequence[int]) -> Tokens:
        """Encodes each episode's new frames for the memory. `starts` counts the frames written before."""
        frames = self.collator.frames(history, starts)
        return self.encoder.forward(frames, self.words(self._phrase_words()), self.memory.encoded)

    def read_memory(self, state: Any, frames: FrameTensors, decisions: Sequence[DecisionInput]) -> HeadInput:
        """Reads the memory at one decision of each episode, given that decision's frame.

        The oracle's text enters the network only here, and only for a privileged memory.
        """
        collator, index = self.collator, self.collator.index
        instruction_words = collator.tensor(collator.word_ids([d.instruction for d in decisions]))
        oracle = collator.stack([[*map(index.phrase_id, split_words(d.oracle_text)), 0] for d in decisions])
        option_words = collator.stack([collator.word_ids([o.words for o in d.options]) for d in decisions])
        phrase_words = self._phrase_words()
        phrases = self.words(phrase_words)
        now = self.encoder(frames, phrases)
        instruction = self.instruction(self.words(instruction_words))
        query = Query(now, instruction, oracle if self.memory.privileged else None)
        return HeadInput(
            self.memory.read(state, query), now, instruction, instruction_words, self.words(option_words),
            option_words, collator.stack([d.option_places for d in decisions]),
            collator.stack([np.ones(len(d.options), bool) for d in decisions]), phrase_words, phrases,
        )  # fmt: skip

    def arm_features(self, summary: Tensor, now: FrameTensors, wrist: FrameTensors | None = None) -> Tensor:
        """Encodes one frame of each episode from each camera, and returns `ArmHead.fuse` of them."""
        assert isinstance(self.head, ArmHead)
        phrases = self.words(self._phrase_words())
        wrist_tokens = None if self.wrist is None else self.wrist(wrist, phrases)
        return self.head.fuse(summary, now.arm[:, 0], self.encoder(now, phrases), wrist_tokens)

    def _phrase_words(self) -> Tensor:
        return self.collator.index.phrase_words.to(self.collator.device)


def _frame_encoder(config: TrainConfig, grid: int | None = None) -> FrameEncoder:
    """`grid` is the number of cells along a side. A pretrained encoder has its own by default."""
    if config.encoder:
        return FeatureEncoder(config.width, config.encoder, grid or config.encoder.cells)
    if config.inputs.observe == "state":
        return StateEncoder(config.width)
    return PixelEncoder(config.width, config.inputs.resolution)
