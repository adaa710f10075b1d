"""One step of training after another. Each depends on the seed and its number alone, so resuming is exact."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from memobench.core.record import EpisodeRecord
from memobench.core.vocabulary import GRANULARITIES
from memobench.errors import UsageError
from memobench.learn.collate import Collator
from memobench.learn.frame_encoders import PixelEncoder
from memobench.learn.head_losses import ArmBatch, HeadLosses, choice_losses
from memobench.learn.heads.arm import ArmHead
from memobench.learn.memories import memory_type
from memobench.learn.network import Network
from memobench.learn.offline_evaluation import evaluate_choices
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import UnrollStep, unroll
from memobench.learn.word_index import WordIndex, common_words, split_words

HELD_OUT = 10
"""Every tenth scene of each task is kept out of training, for the curves."""
_CHECKED = 32
_MEMORY_FIRST, _MEMORY_EVERY = 0.25, 4
_WARM_UP = 0.03
_WEIGHT_DECAY = 0.05
_LEAST_ARM_SCALE = np.array([0.03, 0.03, 0.03, 0.2, 0.2, 0.2, 0.01, 0.01], np.float32)
_LEAST_ACTION_SCALE = 0.2
"""A value that hardly varies is not blown up."""

Twins = list[TrainingExample]


class StepMetrics(NamedTuple):
    head: float
    alignment: float
    accuracy: float | None


class Trainer:
    def __init__(
        self, recipe: TrainConfig, examples: Sequence[TrainingExample], device: torch.device
    ) -> None:
        self.recipe, self._level = recipe, GRANULARITIES.index(recipe.granularity)
        self._privileged = memory_type(recipe.module).privileged
        scenes = defaultdict[tuple[str, int], Twins](list)
        for example in examples:
            scenes[example.record.task, example.record.scene].append(example)
        self._scenes = [twins for (_, scene), twins in scenes.items() if (scene + 1) % HELD_OUT]
        self._held_out = [example for example in examples if not (example.record.scene + 1) % HELD_OUT]
        taught = [example for twins in self._scenes for example in twins]
        self.words = common_words((twins[0].record.task, self._texts(twins)) for twins in self._scenes)
        self.packer = Collator(WordIndex(self.words), recipe.senses.every, device)
        self._number_everything(examples)
        torch.manual_seed(recipe.seed)
        self.network = Network(recipe, len(self.words))
        _calibrate(self.network, taught[:: 1 + len(taught) // 200])
        self.model = nn.ModuleDict({"network": self.network})
        if recipe.align != "none":
            from memobench.learn.memory_text_loss import MemoryTextLoss

            self.model["supervisor"] = MemoryTextLoss(recipe, taught)
        self.model.to(device)
        matrices, others = (
            [p for p in self.model.parameters() if (p.ndim > 1) == flat] for flat in (True, False)
        )
        self.optimiser = torch.optim.AdamW(
            [{"params": matrices, "weight_decay": _WEIGHT_DECAY}, {"params": others, "weight_decay": 0.0}],
            betas=(0.9, 0.98),
            fused=True,
        )
        self._per_step = min(math.ceil(recipe.batch * len(self._scenes) / len(taught)), len(self._scenes))

    def step(self, number: int, progress: float) -> StepMetrics:
        """`progress` is the share of the budget that is spent."""
        recipe, seed = self.recipe, random.Random(f"{self.recipe.seed}/{number}").getrandbits(63)
        scored, taken = self._score(self._batch(number), seed, self._teaches_memory(number, progress))
        head = scored.losses.mean()
        alignment, own = head.new_zeros(()), [r.memory_loss for r in taken if r.memory_loss is not None]
        if "supervisor" in self.model:
            sizes = [len(round_.examples) for round_ in taken]
            for round_, size in zip(taken, sizes, strict=True):
                alignment = alignment + self.model["supervisor"](round_) * size / sum(sizes)
        loss = head + scored.aside + recipe.weight * alignment + sum(own) / max(len(own), 1)
        if not loss.isfinite():
            raise UsageError(f"The loss is {loss.item()} at step {number}. Train anew with a lower --rate.")
        self.optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for group in self.optimiser.param_groups:
            group["lr"] = recipe.rate * min(0.1 + progress / _WARM_UP, 1.0, 2 * (1 - progress))
        self.optimiser.step()
        return StepMetrics(
            head.item(), alignment.item(), None if scored.hits is None else scored.hits.float().mean().item()
        )

    @torch.no_grad()
    def warm_up(self) -> None:
        """Compile what the memory has to, so that the budget does not pay for it."""
        self._score(self._scenes[0][:1], 0)

    def snapshot(self) -> dict[str, Tensor]:
        """All that the next step depends on."""
        moments = {
            f"optimiser.{number}.{name}": value
            for number, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        return self.model.state_dict() | moments

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        weights, moments = {}, defaultdict[int, dict[str, Tensor]](dict)
        for key, value in snapshot.items():
            if key.startswith("optimiser."):
                _, number, name = key.split(".")
                moments[int(number)][name] = value
            else:
                weights[key] = value
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            raise UsageError(
                "The checkpoint does not fit the network, whose code has changed. Give another --out."
            ) from error
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": dict(moments)})

    @torch.no_grad()
    def check(self) -> tuple[float | None, list[EpisodeRecord]]:
        """On the scenes that are held out, if any: the loss of an arm's head, or a choice head's answers."""
        if not self.recipe.moving:
            return None, evaluate_choices(self.network, self.packer, self._held_out, self._level)
        some = self._held_out[:: 1 + len(self._held_out) // _CHECKED]
        return self._score(some, 0)[0].losses.mean().item() if some else None, []

    def _teaches_memory(self, number: int, progress: float) -> bool:
        """Moving takes longer to learn than remembering, so most later steps pass the past no gradient."""
        return not self.recipe.moving or progress < _MEMORY_FIRST or number % _MEMORY_EVERY == 0

    def _score(
        self, examples: Sequence[TrainingExample], seed: int, past: bool = False
    ) -> tuple[HeadLosses, list[UnrollStep]]:
        torch.manual_seed(seed)
        sample = ArmBatch(examples, np.random.default_rng(seed)) if self.recipe.moving else None
        with torch.set_grad_enabled(past):
            taken = list(
                unroll(self.network, self.packer, sample.examples if sample else examples, self._level)
            )
        if sample:
            return sample.scores(self.network, self.packer, taken), taken
        return choice_losses(self.network, taken), taken

    def _batch(self, number: int) -> list[TrainingExample]:
        """Whole sets of twins, so that only what must be remembered tells a batch's answers apart."""
        epoch, place = divmod(number, len(self._scenes) // self._per_step)
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(len(self._scenes))
        return [
            example for n in order[place * self._per_step :][: self._per_step] for example in self._scenes[n]
        ]

    def _number_everything(self, examples: Sequence[TrainingExample]) -> None:
        """Now, so that the numbers do not depend on the step that a training resumes at."""
        lexicon = self.packer.lexicon
        for text in dict.fromkeys(self._texts(list(examples))):
            lexicon.words(text)
        for example in examples:
            told = (split_words(d.told[self._level]) for d in example.decisions if self._privileged)
            for name in chain(example.history.names.tolist(), *told):
                lexicon.phrase(name)

    def _texts(self, twins: Twins) -> Iterator[str]:
        for example in twins:
            yield from example.history.names.tolist()
            for decision in example.decisions:
                yield from (decision.instruction, *decision.words)
                if self._privileged:
                    yield decision.told[self._level]


@torch.no_grad()
def _calibrate(network: Network, examples: Sequence[TrainingExample]) -> None:
    """Note the usual pictures, and the scales of the arm's state and actions."""
    motions = [example.motions for example in examples if example.motions is not None]
    for encoder, reels in (
        (network.encoder, [example.history for example in examples]),
        (network.wrist, [one.wrist for one in motions if one.wrist is not None]),
    ):
        if isinstance(encoder, PixelEncoder):
            sample = np.concatenate([reel.images[::8] for reel in reels])
            encoder.background.copy_(torch.from_numpy(np.median(sample, axis=0)))
    if isinstance(network.head, ArmHead):
        arm = np.concatenate([example.moments.arm for example in examples])
        actions = np.concatenate(
            [one.actions[[d.step for d in e.decisions]] for e, one in zip(examples, motions, strict=True)]
        )
        network.head.arm_mean.copy_(torch.from_numpy(arm.mean(0)))
        network.head.arm_scale.copy_(torch.from_numpy(np.maximum(arm.std(0), _LEAST_ARM_SCALE)))
        network.head.action_scale.copy_(torch.from_numpy(np.maximum(actions.std(0), _LEAST_ACTION_SCALE)))
