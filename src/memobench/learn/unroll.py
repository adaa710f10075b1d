"""Takes the network through a batch of examples, a round of decisions at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from memobench.learn.collate import Collator, pad_and_stack
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.network import Network
from memobench.learn.training_examples import LabelledDecision, TrainingExample


@dataclass(frozen=True)
class UnrollStep:
    """The n-th decision of each example that has one."""

    number: int
    examples: Sequence[TrainingExample]
    context: HeadInput
    memory_loss: Tensor | None

    @property
    def decisions(self) -> list[LabelledDecision]:
        return [example.decisions[self.number] for example in self.examples]


def unroll(
    network: Network, packer: Collator, examples: Sequence[TrainingExample], level: int
) -> Iterator[UnrollStep]:
    """The memory is given each frame of history once, and none from after the decision at hand.

    `level` is the granularity of the oracle's text.
    """
    examples = sorted(examples, key=lambda example: -len(example.decisions))
    memory, written = network.memory, [0] * len(examples)
    state = memory.reset(len(examples), packer.device)
    for number in range(len(examples[0].decisions)):
        # An example with no decision left repeats its last, and is then cut from the context.
        numbers = [min(number, len(example.decisions) - 1) for example in examples]
        decisions = [example.decisions[n] for example, n in zip(examples, numbers, strict=True)]
        loss = None
        if memory.historic:
            runs = [
                slice(start, d.step // packer.every + 1) for start, d in zip(written, decisions, strict=True)
            ]
            fresh = [example.history[run] for example, run in zip(examples, runs, strict=True)]
            if any(map(len, fresh)):
                frames = network.encode(packer.sensed(fresh, written), packer.lexicon)
                cues = pad_and_stack([example.cues[run] for example, run in zip(examples, runs, strict=True)])
                loss = memory.loss(frames, packer.tensor(cues)) if network.training else None
                state = memory.write(state, frames)
            written = [run.stop for run in runs]
        question = packer.question(
            packer.sensed([e.moments[n : n + 1] for e, n in zip(examples, numbers, strict=True)], written),
            [decision.instruction for decision in decisions],
            [decision.told[level] if memory.privileged else "" for decision in decisions],
            [decision.words for decision in decisions],
            [decision.places for decision in decisions],
        )
        count = sum(len(example.decisions) > number for example in examples)
        context = network.recall(state, question, packer.lexicon)
        if count < len(examples):
            context = context.episodes(torch.arange(count, device=packer.device))
        yield UnrollStep(number, examples[:count], context, loss)
