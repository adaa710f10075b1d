"""Unrolls the network over a batch of examples, writing and reading the memory one decision at a time."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.training_examples import LabelledDecision, TrainingExample

STRETCH_FRAMES = 64


@dataclass(frozen=True)
class UnrollStep:
    """The n-th decision of each example that has at least that many."""

    examples: Sequence[TrainingExample]
    decisions: Sequence[LabelledDecision]
    head_input: HeadInput
    memory_loss: Tensor | None
    """The result of `Memory.loss` on the frames that were written last."""


class Stretch(NamedTuple):
    """Some frames of each example's history, on the way to the decision of a given number."""

    number: int
    starts: list[int]
    stops: list[int]
    decides: bool
    """Whether the frames reach the decision."""


class Unrolling:
    """Divides a batch into stretches. The memory gets each frame once, and none from after a decision.

    There is a stretch for each decision. With long examples there are more, of at most `STRETCH_FRAMES`.
    """

    def __init__(self, network: Network, examples: Sequence[TrainingExample]) -> None:
        self._network, self._examples = network, sorted(examples, key=lambda e: -len(e.decisions))
        self.stretches: list[Stretch] = []
        most = STRETCH_FRAMES if any(example.is_long for example in examples) else sys.maxsize
        written = [0] * len(examples)
        for number in range(len(self._examples[0].decisions)):
            ends = written
            if network.memory.uses_history:
                ends = [e.decisions[n].step // network.collator.every + 1 for e, n in self._current(number)]
            stops = None
            while stops != ends:
                stops = [min(start + most, end) for start, end in zip(written, ends, strict=True)]
                self.stretches.append(Stretch(number, written, stops, stops == ends))
                written = stops

    def first_state(self) -> Any:
        return self._network.memory.reset(len(self._examples), self._network.collator.device)

    def write(self, state: Any, stretch: Stretch) -> tuple[Any, Tensor | None]:
        """Returns the memory's state after the stretch's frames and, in training, `Memory.loss` on them."""
        if stretch.stops == stretch.starts:
            return state, None
        network = self._network
        new = list(zip(self._examples, map(slice, stretch.starts, stretch.stops), strict=True))
        frames = network.encode([example.history[rows] for example, rows in new], stretch.starts)
        cues = network.collator.stack([example.cues[rows] for example, rows in new])
        loss = network.memory.loss(frames, cues) if network.training else None
        return network.memory.write(state, frames), loss

    def read(self, state: Any, stretch: Stretch, memory_loss: Tensor | None = None) -> UnrollStep:
        """Reads the memory at the decision that the stretch reaches."""
        collator, current = self._network.collator, self._current(stretch.number)
        decisions = [example.decisions[n] for example, n in current]
        now = collator.frames([example.decision_frames[n : n + 1] for example, n in current], stretch.stops)
        head_input = self._network.read_memory(state, now, decisions)
        count = sum(len(example.decisions) > stretch.number for example in self._examples)
        if count < len(self._examples):
            head_input = head_input.episodes(torch.arange(count, device=collator.device))
        return UnrollStep(self._examples[:count], decisions[:count], head_input, memory_loss)

    def _current(self, number: int) -> list[tuple[TrainingExample, int]]:
        """An example with no decision left repeats its last one, and is then cut from the head's input."""
        return [(example, min(number, len(example.decisions) - 1)) for example in self._examples]


def unroll(network: Network, examples: Sequence[TrainingExample]) -> Iterator[UnrollStep]:
    """Yields the decisions in order."""
    unrolling = Unrolling(network, examples)
    state = unrolling.first_state()
    for stretch in unrolling.stretches:
        state, loss = unrolling.write(state, stretch)
        if stretch.decides:
            yield unrolling.read(state, stretch, loss)
