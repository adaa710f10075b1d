"""Evaluates a choice head on stored demonstrations, without running the simulator."""

from collections.abc import Sequence

import torch
from msgspec.structs import replace

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.learn.network import Network
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import unroll

_BATCH = 16


@torch.no_grad()
def evaluate_choices(network: Network, examples: Sequence[TrainingExample]) -> list[EpisodeRecord]:
    """Returns the examples' records, with each checkpoint `passed` or `wrong` by the network's choice.

    At each checkpoint the network sees what a rollout would show it if all its earlier choices were right.
    The records are therefore valid for choice accuracy and for no other metric.
    """
    training, results = network.training, {id(example): list[CheckpointRecord]() for example in examples}
    network.eval()
    for start in range(0, len(examples), _BATCH):
        for step in unroll(network, examples[start : start + _BATCH]):
            indices = network.head(step.head_input).argmax(1).tolist()
            for example, decision, index in zip(step.examples, step.decisions, indices, strict=True):
                outcome, words = (
                    "passed" if index in decision.right else "wrong",
                    decision.options[index].words,
                )
                results[id(example)].append(replace(decision.checkpoint, outcome=outcome, chosen=words))
    network.train(training)
    return [replace(example.record, checkpoints=tuple(results[id(example)])) for example in examples]
