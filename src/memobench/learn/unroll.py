"""Unrolls the network over a batch of examples, writing and reading the memory one decision at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.training_examples import LabelledDecision, TrainingExample


@dataclass(frozen=True)
class UnrollStep:
    """The n-th decision of each example that has at least that many."""

    examples: Sequence[TrainingExample]
    decisions: Sequence[LabelledDecision]
    head_input: HeadInput
    memory_loss: Tensor | None
    """The result of `Memory.loss` on the frames that were written since the decision before."""


def unroll(network: Network, examples: Sequence[TrainingExample]) -> Iterator[UnrollStep]:
    """Yields the decisions in order. The memory gets each frame once, and none from after the decision."""
    examples = sorted(examples, key=lambda example: -len(example.decisions))
    memory, collator, written = network.memory, network.collator, [0] * len(examples)
    state = memory.reset(len(examples), collator.device)
    for number in range(len(examples[0].decisions)):
        # An example with no decision left repeats its last one, and is then cut from the head's input.
        current = [(example, min(number, len(example.decisions) - 1)) for example in examples]
        decisions, loss = [example.decisions[n] for example, n in current], None
        if memory.uses_history:
            stops = [decision.step // collator.every + 1 for decision in decisions]
            new = list(zip(examples, map(slice, written, stops), strict=True))
            if stops != written:
                frames = network.encode([example.history[rows] for example, rows in new], written)
                cues = collator.stack([example.cues[rows] for example, rows in new])
                loss = memory.loss(frames, cues) if network.training else None
                state, written = memory.write(state, frames), stops
        now = collator.frames([example.decision_frames[n : n + 1] for example, n in current], written)
        head_input = network.read_memory(state, now, decisions)
        count = sum(len(example.decisions) > number for example in examples)
        if count < len(examples):
            head_input = head_input.episodes(torch.arange(count, device=collator.device))
        yield UnrollStep(examples[:count], decisions[:count], head_input, loss)
