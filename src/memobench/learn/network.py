"""The reference policy: an encoder, a memory and a head."""

from typing import Any

import torch
from torch import Tensor, nn

from memobench.learn.collate import FrameTensors, Question
from memobench.learn.frame_encoders import PixelEncoder, StateEncoder, WordEmbedding
from memobench.learn.heads.arm import ArmHead, FlowHead, L1Head
from memobench.learn.heads.choice import ChoiceHead
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp
from memobench.learn.memories import memory_type
from memobench.learn.memories.base import Query
from memobench.learn.tokens import Tokens
from memobench.learn.train_config import TrainConfig
from memobench.learn.word_index import WordIndex

_ARM_HEADS: dict[str, type[ArmHead]] = {"flow": FlowHead, "l1": L1Head}


class Network(nn.Module):
    def __init__(self, recipe: TrainConfig, common_words: int) -> None:
        super().__init__()
        width, senses = recipe.width, recipe.senses
        self.words, self.instruction = WordEmbedding(common_words, width), mlp(width, width, width)
        self.encoder = (
            StateEncoder(width) if senses.observe == "state" else PixelEncoder(width, senses.resolution)
        )
        self.wrist = (
            PixelEncoder(width, senses.resolution) if recipe.moving and senses.observe == "pixels" else None
        )
        self.head = (
            _ARM_HEADS[recipe.head](width, self.wrist is not None) if recipe.moving else ChoiceHead(width)
        )
        self.memory = memory_type(recipe.module)(width)  # Last, so that a seed starts the rest alike.

    @property
    def device(self) -> torch.device:
        return self.words.table.weight.device

    def encode(self, sensed: FrameTensors, lexicon: WordIndex) -> Tokens:
        """Frames of history, for the memory."""
        frames: Tokens = self.encoder(sensed, self.words(lexicon.table.to(self.device)), self.memory.encoded)
        return frames

    def situation(
        self, intention: Tensor, now: FrameTensors, wrist: FrameTensors | None, lexicon: WordIndex
    ) -> Tensor:
        """For a head that moves the arm, at one frame of each episode."""
        assert isinstance(self.head, ArmHead)
        phrases = self.words(lexicon.table.to(self.device))
        hand = None if self.wrist is None else self.wrist(wrist, phrases)
        return self.head.situation(intention, now.arm[:, 0], self.encoder(now, phrases), hand)

    def recall(self, state: Any, question: Question, lexicon: WordIndex) -> HeadInput:
        """Read the memory. This is the one place where the oracle's text can pass."""
        table = lexicon.table.to(self.device)
        phrases: Tensor = self.words(table)
        now = self.encoder(question.now, phrases)
        instruction = self.instruction(self.words(question.instruction))
        told = question.told if self.memory.privileged else None
        recalled = self.memory.read(state, Query(now, instruction, told))
        return HeadInput(
            recalled, now, instruction, question.instruction, self.words(question.options), question.options,
            question.places, question.offered, table, phrases,
        )  # fmt: skip
