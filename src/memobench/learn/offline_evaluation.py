"""A network's choices on demonstrations. It sees what evaluation would show it after right choices."""

from collections.abc import Sequence

import msgspec
import torch

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.learn.collate import Collator
from memobench.learn.network import Network
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import unroll

_BATCH = 16


@torch.no_grad()
def evaluate_choices(
    network: Network, packer: Collator, examples: Sequence[TrainingExample], level: int
) -> list[EpisodeRecord]:
    """The examples' records, with each checkpoint `passed` or `wrong` by the network's choice.

    They are good for choice accuracy and for nothing else.
    """
    training, verdicts = network.training, {id(example): list[CheckpointRecord]() for example in examples}
    network.eval()
    for start in range(0, len(examples), _BATCH):
        for round_ in unroll(network, packer, examples[start : start + _BATCH], level):
            chosen = network.head(round_.context).argmax(1).tolist()
            for example, decision, index in zip(round_.examples, round_.decisions, chosen, strict=True):
                outcome = "passed" if index in decision.right else "wrong"
                verdicts[id(example)].append(
                    msgspec.structs.replace(
                        decision.checkpoint, outcome=outcome, chosen=decision.words[index]
                    )
                )
    network.train(training)
    return [msgspec.structs.replace(e.record, checkpoints=tuple(verdicts[id(e)])) for e in examples]
