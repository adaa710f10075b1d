"""Glimpses and options of several episodes, as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from memobench.core.scene import RATE, CameraPerturbation
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.word_index import WordIndex, split_words
from memobench.sim.cameras import project


@dataclass(frozen=True)
class FrameTensors:
    """Up to L frames of each of B episodes."""

    valid: Tensor
    """[B, L]."""
    times: Tensor
    arm: Tensor
    """[B, L, 8]."""
    images: Tensor
    """[valid frames, size, size, 3]."""
    phrases: Tensor
    """[B, L, N]: 0 for padding."""
    positions: Tensor
    """[B, L, 1 + N, 3]: of the arm's grip site, then of the things."""
    places: Tensor
    """[B, L, 1 + N, 2]: the same in `agentview`, if the camera is on its mount."""

    def singly(self) -> "FrameTensors":
        """Each frame as an episode of its own."""
        parts = {name: value[self.valid][:, None] for name, value in vars(self).items() if name != "images"}
        return FrameTensors(**parts, images=self.images)


@dataclass(frozen=True)
class Question:
    """What is put to the policy in each of B episodes."""

    now: FrameTensors
    instruction: Tensor
    """[B, words]."""
    told: Tensor
    """[B, words]: the oracle's text, each word as a phrase."""
    options: Tensor
    """[B, K, words]."""
    places: Tensor
    """[B, K, 2]."""
    offered: Tensor
    """[B, K]: false for padding."""


@dataclass(frozen=True)
class Collator:
    lexicon: WordIndex
    every: int
    device: torch.device

    def sensed(self, runs: Sequence[FrameBatch], starts: Sequence[int]) -> FrameTensors:
        """`starts` says how many frames of history came before each run."""
        phrases = [np.array([*map(self.lexicon.phrase, run.names.tolist()), 0])[run.things] for run in runs]
        valid, arm = (
            pad_and_stack([np.ones(len(run), bool) for run in runs]),
            pad_and_stack([run.arm for run in runs]),
        )
        positions = np.concatenate([arm[:, :, None, :3], pad_and_stack([run.positions for run in runs])], 2)
        times = (np.array(starts)[:, None] + np.arange(valid.shape[1])) * self.every / RATE
        return FrameTensors(
            *map(
                self.tensor,
                (
                    valid, times.astype(np.float32), arm, np.concatenate([run.images for run in runs]),
                    pad_and_stack(phrases), positions, project(positions, CameraPerturbation()).astype(np.float32),
                ),
            )
        )  # fmt: skip

    def question(
        self, now: FrameTensors, instructions: Sequence[str], told: Sequence[str],
        options: Sequence[Sequence[str]], places: Sequence[NDArray[np.float32]],
    ) -> Question:  # fmt: skip
        def numbered(texts: Sequence[str]) -> NDArray[np.int64]:
            return pad_and_stack(
                [np.array([*self.lexicon.words(text), 0]) for text in texts] or [np.zeros(1, int)]
            )

        return Question(
            now,
            self.tensor(numbered(instructions)),
            self.tensor(
                pad_and_stack([np.array([*map(self.lexicon.phrase, split_words(text)), 0]) for text in told])
            ),
            self.tensor(pad_and_stack([numbered(words)[: len(words)] for words in options])),
            self.tensor(pad_and_stack(places)),
            self.tensor(pad_and_stack([np.ones(len(words), bool) for words in options])),
        )

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def pad_and_stack(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Stacked, with zeros after each along every axis."""
    stack = np.zeros(
        (len(arrays), *map(max, zip(*(array.shape for array in arrays), strict=True))), arrays[0].dtype
    )
    for row, array in zip(stack, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stack
