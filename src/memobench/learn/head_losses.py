"""The training losses of the choice head and of the arm heads."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from memobench.learn.collate import to_places
from memobench.learn.heads.arm import CHUNK_STEPS, ArmHead
from memobench.learn.network import Network
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import UnrollStep

READS, SAMPLES = 4, 8
"""In a training step, each episode's memory is read READS times, and each read serves SAMPLES decisions."""
REUSE_SPAN = 20
"""A read serves decisions from this many, starting with its own and staying within the act. That makes a step
several times cheaper, and keeps the head from steering by the arm's own recent past."""
_START_SHARE, _START_SPAN = 0.3, 5
"""This share of the reads is moved to the start of an act, where a read serves only this many decisions. The
memory is needed only there, because later the arm's own position shows where it is going."""
_AIM_SPAN, _AIM_WEIGHT = 30, 0.05
"""At the start of an act the head also learns where the gripper will be lowest within this many decisions.
The actions alone are too weak a signal for a memory to learn from in minutes."""


class HeadLosses(NamedTuple):
    losses: Tensor
    """One loss for each decision."""
    correct: Tensor | None
    """Whether each choice was right. An arm head has None."""
    auxiliary: Tensor | float = 0.0
    """A further loss, which is left out of the curves."""


def choice_losses(network: Network, steps: Iterable[UnrollStep]) -> HeadLosses:
    """Computes, for each decision, the negative log probability of choosing any right option."""
    losses, correct = [], []
    for step in steps:
        logits = network.head(step.head_input)
        right = network.collator.stack([np.isin(range(logits.shape[1]), d.right) for d in step.decisions])
        losses.append(logits.logsumexp(1) - logits.masked_fill(~right, -torch.inf).logsumexp(1))
        correct.append(right.gather(1, logits.argmax(1, keepdim=True)))
    return HeadLosses(torch.cat(losses), torch.cat(correct))


class ArmBatch:
    """A random sample of each example's decisions, for one training step of an arm head.

    Attributes:
        examples: The examples to unroll, which keep only the decisions at which the memory is read.
    """

    def __init__(self, examples: Sequence[TrainingExample], rng: np.random.Generator) -> None:
        self.examples, self._samples, aims, at_start = [], [], [], []
        for example in examples:
            ends, frames = example.act_ends, example.decision_frames
            firsts, lasts = (np.searchsorted(ends, ends, side) for side in ("left", "right"))
            reads = rng.integers(len(ends), size=READS)
            reads = np.sort(np.where(rng.random(READS) < _START_SHARE, firsts[reads], reads))
            at_start.append(reads == firsts[reads])
            spans = np.minimum(lasts[reads] - reads, np.where(at_start[-1], _START_SPAN, REUSE_SPAN))
            offsets = (spans[:, None] * (np.arange(SAMPLES) + rng.random()) / SAMPLES).astype(int)
            self._samples.append((example, (reads[:, None] + offsets).ravel()))
            paths = [frames.arm[n : min(n + _AIM_SPAN, lasts[n]), :3] for n in reads]
            aims.append([path[path[:, 2].argmin()] for path in paths])
            kept = tuple(example.decisions[n] for n in reads)
            self.examples.append(dataclasses.replace(example, decisions=kept, decision_frames=frames[reads]))
        self._aims, self._at_start = to_places(np.array(aims)), np.array(at_start)

    def losses(self, network: Network, steps: Sequence[UnrollStep], first: int = 0) -> HeadLosses:
        """Computes each sampled decision's action loss, and the aiming loss, from the unrolled `examples`.

        `steps` are some of the reads, from number `first` on. The aiming losses of all reads are to be added.
        """
        reads = slice(first, first + len(steps))
        samples = [(example, rows.reshape(READS, -1)[reads].ravel()) for example, rows in self._samples]
        head, collator = network.head, network.collator
        assert isinstance(head, ArmHead)
        summaries = torch.stack([head.summarise(step.head_input) for step in steps], 1)
        aims, at_start = collator.tensor(self._aims)[:, reads], collator.tensor(self._at_start)
        aiming = [head.aiming_losses(s.head_input, summaries[:, n], aims[:, n]) for n, s in enumerate(steps)]
        auxiliary = (
            _AIM_WEIGHT * (torch.stack(aiming, 1) * at_start[:, reads]).sum() / at_start.sum().clamp(min=1)
        )
        views = [example.decision_frames[rows] for example, rows in samples]
        wrists = [example.wrist_frames[rows] for example, rows in samples if example.wrist_frames]
        cameras = [collator.frames(frames, [0] * len(frames)) for frames in (views, wrists) if frames]
        summaries = summaries.flatten(0, 1).repeat_interleave(SAMPLES, 0)
        features = network.arm_features(summaries, *(frames.one_frame_per_row() for frames in cameras))
        chunks = np.concatenate([_expert_chunks(*sample) for sample in samples])
        return HeadLosses(head.losses(features, collator.tensor(chunks)), None, auxiliary)


def _expert_chunks(example: TrainingExample, decisions: np.ndarray) -> np.ndarray:
    """Returns the expert's next actions at the decisions of these indices, [decisions, CHUNK_STEPS, 7]."""
    steps = np.array([example.decisions[n].step for n in decisions])[:, None] + np.arange(CHUNK_STEPS)
    ends = example.act_ends[decisions, None]
    chunks: np.ndarray = example.actions[np.minimum(steps, ends - 1)]
    chunks[..., :-1] *= (steps < ends)[..., None]  # After the end of its act, the arm holds still.
    return chunks
