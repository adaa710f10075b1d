"""What each kind of head is trained on."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from memobench.core.scene import CameraPerturbation
from memobench.learn.collate import Collator
from memobench.learn.heads.arm import CHUNK, ArmHead
from memobench.learn.network import Network
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import UnrollStep
from memobench.sim.cameras import project

READS, SAMPLES = 4, 8
"""In a step, each episode's memory is read so often, and each reading serves so many decisions."""
SHELF_LIFE = 20
"""A reading serves its own decision and those up to so many later, within the act. That makes a step several
times cheaper, and keeps the head from steering by the arm's own recent past."""
_AT_START, _OPENING = 0.3, 5
"""That share of the readings serve only so many decisions at the start of an act. Only there does the arm's
own position not yet say where it is bound, so only there is the memory needed."""
_AIM_WITHIN, _AIM_WEIGHT = 30, 0.05
"""At those readings the head also learns where the hand will be lowest, within so many decisions. Actions
alone say too little of that, too faintly, for a memory to learn from in minutes."""


class HeadLosses(NamedTuple):
    losses: Tensor
    hits: Tensor | None
    aside: Tensor | float = 0.0
    """A further loss, which is left out of the curves."""


def choice_losses(network: Network, rounds: Iterable[UnrollStep]) -> HeadLosses:
    """The loss is minus the log of the probability of choosing any right option."""
    losses, hits = [], []
    for round_ in rounds:
        logits = network.head(round_.context)
        marks = np.zeros(logits.shape, bool)
        for row, decision in zip(marks, round_.decisions, strict=True):
            row[list(decision.right)] = True
        right = torch.from_numpy(marks).to(logits.device)
        losses.append(logits.logsumexp(1) - logits.masked_fill(~right, -torch.inf).logsumexp(1))
        hits.append(right.gather(1, logits.argmax(1, keepdim=True)))
    return HeadLosses(torch.cat(losses), torch.cat(hits))


class ArmBatch:
    """Some moments of each example's acts. `examples` have only the decisions at which the memory is read."""

    def __init__(self, examples: Sequence[TrainingExample], rng: np.random.Generator) -> None:
        self._whole, self._served = examples, list[np.ndarray]()
        self._aims, self._opening = list[np.ndarray](), list[np.ndarray]()
        self.examples = []
        for example in examples:
            assert example.motions is not None
            ends = example.motions.ends
            firsts, lasts = (np.searchsorted(ends, ends, side) for side in ("left", "right"))
            reads = rng.integers(len(ends), size=READS)
            reads = np.sort(np.where(rng.random(READS) < _AT_START, firsts[reads], reads))
            spans = np.where(reads == firsts[reads], _OPENING, SHELF_LIFE)
            spans = np.minimum(lasts[reads] - reads, spans)[:, None]
            self._served.append(
                reads[:, None] + (spans * (np.arange(SAMPLES) + rng.random()) / SAMPLES).astype(int)
            )
            ahead = [example.moments.arm[n : min(n + _AIM_WITHIN, lasts[n]), :3] for n in reads]
            self._aims.append(np.array([path[path[:, 2].argmin()] for path in ahead]))
            self._opening.append(reads == firsts[reads])
            decisions = tuple(example.decisions[n] for n in reads)
            self.examples.append(
                dataclasses.replace(example, decisions=decisions, moments=example.moments[reads])
            )

    def scores(self, network: Network, packer: Collator, rounds: Sequence[UnrollStep]) -> HeadLosses:
        assert isinstance(network.head, ArmHead)
        intentions = torch.stack([network.head.intention(round_.context) for round_ in rounds], 1)
        aims = packer.tensor(project(np.array(self._aims), CameraPerturbation()).astype(np.float32))
        aiming = [
            network.head.aiming_losses(r.context, intentions[:, r.number], aims[:, r.number]) for r in rounds
        ]
        opening = packer.tensor(np.array(self._opening))
        aside = _AIM_WEIGHT * (torch.stack(aiming, 1) * opening).sum() / opening.sum().clamp(min=1)
        views, wrists, chunks = [], [], []
        for example, served in zip(self._whole, self._served, strict=True):
            assert example.motions is not None
            motions, numbers = example.motions, served.ravel()
            views.append(example.moments[numbers])
            wrists += [] if motions.wrist is None else [motions.wrist[numbers]]
            steps = np.array([example.decisions[n].step for n in numbers])[:, None] + np.arange(CHUNK)
            ends = motions.ends[numbers, None]
            chunk = motions.actions[np.minimum(steps, ends - 1)]
            chunk[..., :-1] *= (steps < ends)[..., None]  # After its act, the arm holds still.
            chunks.append(chunk)
        now, wrist = (
            packer.sensed(runs, [0] * len(runs)).singly() if runs else None for runs in (views, wrists)
        )
        assert now is not None
        intentions = intentions.flatten(0, 1).repeat_interleave(SAMPLES, 0)
        situations = network.situation(intentions, now, wrist, packer.lexicon)
        return HeadLosses(network.head.losses(situations, packer.tensor(np.concatenate(chunks))), None, aside)
