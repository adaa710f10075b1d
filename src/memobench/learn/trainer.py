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

from memobench.errors import UsageError
from memobench.learn.encoders import PixelEncoder
from memobench.learn.examples import Example
from memobench.learn.inputs import Packer
from memobench.learn.lessons import choice_losses, right_options, rounds
from memobench.learn.lexicon import Lexicon, common_words, split
from memobench.learn.memories import memory_type
from memobench.learn.network import Network
from memobench.learn.recipe import Recipe
from memobench.learn.scoring import answers
from memobench.rollout.record import EpisodeRecord
from memobench.tasks.words import GRANULARITIES

HELD_OUT = 10
"""Every tenth scene of each task is kept out of training, for the curves."""
_WARM_UP = 0.03
_WEIGHT_DECAY = 0.05

Twins = list[Example]


class Losses(NamedTuple):
    head: float
    alignment: float
    accuracy: float


class Trainer:
    def __init__(self, recipe: Recipe, examples: Sequence[Example], device: torch.device) -> None:
        self.recipe, self._level = recipe, GRANULARITIES.index(recipe.granularity)
        self._privileged = memory_type(recipe.module).privileged
        scenes = defaultdict[tuple[str, int], Twins](list)
        for example in examples:
            scenes[example.record.task, example.record.scene].append(example)
        self._scenes = [twins for (_, scene), twins in scenes.items() if (scene + 1) % HELD_OUT]
        self._held_out = [example for example in examples if not (example.record.scene + 1) % HELD_OUT]
        taught = [example for twins in self._scenes for example in twins]
        self.words = common_words((twins[0].record.task, self._texts(twins)) for twins in self._scenes)
        self.packer = Packer(Lexicon(self.words), recipe.senses.every, device)
        self._number_everything(examples)
        torch.manual_seed(recipe.seed)
        self.network = Network(recipe, len(self.words))
        if isinstance(self.network.encoder, PixelEncoder):
            sample = np.concatenate(
                [example.history.images[::8] for example in taught[:: 1 + len(taught) // 200]]
            )
            self.network.encoder.background.copy_(torch.from_numpy(np.median(sample, axis=0)))
        self.model = nn.ModuleDict({"network": self.network})
        if recipe.align != "none":
            from memobench.learn.supervision import Supervisor

            self.model["supervisor"] = Supervisor(recipe, taught)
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

    def step(self, number: int, progress: float) -> Losses:
        """`progress` is the share of the budget that is spent."""
        recipe, network = self.recipe, self.network
        torch.manual_seed(random.Random(f"{recipe.seed}/{number}").getrandbits(63))
        losses, hits, aligned, own = list[Tensor](), list[Tensor](), list[Tensor](), list[Tensor]()
        for round_ in rounds(network, self.packer, self._batch(number), self._level):
            logits = network.head(round_.context)
            right = right_options(round_.decisions, logits)
            losses.append(choice_losses(logits, right))
            hits.append(right.gather(1, logits.argmax(1, keepdim=True)))
            if "supervisor" in self.model:
                aligned.append(self.model["supervisor"](round_) * len(logits))
            if round_.memory_loss is not None:
                own.append(round_.memory_loss)
        head = torch.cat(losses).mean()
        alignment = sum(aligned, head.new_zeros(())) / sum(map(len, losses))
        loss = head + recipe.weight * alignment + sum(own) / max(len(own), 1)
        if not loss.isfinite():
            raise UsageError(f"The loss is {loss.item()} at step {number}. Train anew with a lower --rate.")
        self.optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for group in self.optimiser.param_groups:
            group["lr"] = recipe.rate * min(0.1 + progress / _WARM_UP, 1.0, 2 * (1 - progress))
        self.optimiser.step()
        return Losses(head.item(), alignment.item(), torch.cat(hits).float().mean().item())

    @torch.no_grad()
    def warm_up(self) -> None:
        """Compile what the memory has to, so that the budget does not pay for it."""
        answers(self.network, self.packer, self._scenes[0][:1], self._level)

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

    def check(self) -> list[EpisodeRecord]:
        """On the scenes that are held out, if there are any."""
        return answers(self.network, self.packer, self._held_out, self._level)

    def _batch(self, number: int) -> list[Example]:
        """Whole sets of twins, so that only what must be remembered tells a batch's answers apart."""
        epoch, place = divmod(number, len(self._scenes) // self._per_step)
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(len(self._scenes))
        return [
            example for n in order[place * self._per_step :][: self._per_step] for example in self._scenes[n]
        ]

    def _number_everything(self, examples: Sequence[Example]) -> None:
        """Now, so that the numbers do not depend on the step that a training resumes at."""
        lexicon = self.packer.lexicon
        for text in dict.fromkeys(self._texts(list(examples))):
            lexicon.words(text)
        for example in examples:
            told = (split(d.checkpoint.memory[self._level]) for d in example.decisions if self._privileged)
            for name in chain(example.history.names.tolist(), *told):
                lexicon.phrase(name)

    def _texts(self, twins: Twins) -> Iterator[str]:
        for example in twins:
            yield from example.history.names.tolist()
            for decision in example.decisions:
                yield from (decision.instruction, *decision.words)
                if self._privileged:
                    yield decision.checkpoint.memory[self._level]
