"""One optimisation step. Its batch and noise depend only on the seed and its number, so resuming is exact."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.errors import UsageError, option
from memobench.learn.frame_batch import FrameBatch
from memobench.learn.frame_encoders import FeatureEncoder, PixelEncoder
from memobench.learn.head_losses import ArmBatch, HeadLosses, choice_losses
from memobench.learn.heads.arm import ArmHead
from memobench.learn.memory_text_loss import MemoryTextLoss
from memobench.learn.network import Network
from memobench.learn.offline_evaluation import evaluate_choices
from memobench.learn.staged_backward import backward_in_stages
from memobench.learn.stored_frames import FramesOnDisk
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import Unrolling, UnrollStep, unroll
from memobench.learn.word_index import common_words, split_words

HELD_OUT_EVERY = 10
"""Every tenth scene of each task is kept out of training, for the curves."""
_MAX_HELD_OUT_EXAMPLES, _MAX_HELD_OUT_LONG = 32, 8
_BACKGROUND_FRAMES = 400
"""About how many frames of long demonstrations the median image is taken from."""
_MEMORY_SHARE, _MEMORY_EVERY = 0.25, 4
"""An arm head learns to move more slowly than to remember. So after this share of the budget, only every
fourth step passes gradients to the memory."""
_WARM_UP_SHARE = 0.03
_WEIGHT_DECAY = 0.05
_MIN_ARM_SCALE = np.array([0.03, 0.03, 0.03, 0.2, 0.2, 0.2, 0.01, 0.01], np.float32)
_MIN_ACTION_SCALE = 0.2
"""The lower bounds keep normalisation from amplifying a value that hardly varies."""
_TEXT_LOSS = "supervisor"
"""The prefix of the alignment loss's weights in a stored checkpoint."""

Examples = Sequence[TrainingExample]


class StepMetrics(NamedTuple):
    head_loss: float
    alignment_loss: float
    accuracy: float | None


class Trainer:
    """Holds the network, its optimiser and the examples, split into training and held-out scenes."""

    def __init__(self, config: TrainConfig, examples: Examples, device: torch.device) -> None:
        self.config, scenes = config, defaultdict[tuple[str, int], list[TrainingExample]](list)
        for example in examples:
            scenes[example.record.task, example.record.scene].append(example)
        self._scenes = [twins for (_, scene), twins in scenes.items() if (scene + 1) % HELD_OUT_EVERY]
        self._held_out = [example for example in examples if not (example.record.scene + 1) % HELD_OUT_EVERY]
        if any(example.is_long for example in examples):
            self._held_out = self._held_out[:: 1 + len(self._held_out) // _MAX_HELD_OUT_LONG]
        training = [example for twins in self._scenes for example in twins]
        self.words = common_words((twins[0].record.task, _texts(twins)) for twins in self._scenes)
        torch.manual_seed(config.seed)
        self.network = Network(config, self.words, device)
        _index_texts(self.network, examples)
        _set_normalisation(self.network, training[:: 1 + len(training) // 200])
        self.model = nn.ModuleDict({"network": self.network})
        if config.align != "none":
            self.model[_TEXT_LOSS] = MemoryTextLoss(config, training)
        self.model.to(device)
        matrices: dict[str, Any] = {"params": [p for p in self.model.parameters() if p.ndim > 1]}
        others = {"params": [p for p in self.model.parameters() if p.ndim <= 1], "weight_decay": 0.0}
        self.optimiser = torch.optim.AdamW(
            [matrices, others], betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True
        )
        self._batch_size = min(math.ceil(config.batch * len(self._scenes) / len(training)), len(self._scenes))

    def step(self, number: int, progress: float) -> StepMetrics:
        """Takes the step of this number. `progress` is the share of the budget that is spent, from 0 to 1."""
        config, seed = self.config, random.Random(f"{self.config.seed}/{number}").getrandbits(63)
        train_memory = not config.moves_arm or progress < _MEMORY_SHARE or number % _MEMORY_EVERY == 0
        examples = self._batch(number)
        self.optimiser.zero_grad()
        backward = self._backward_in_stages if any(e.is_long for e in examples) else self._backward
        loss, metrics = backward(examples, seed, train_memory)
        if not math.isfinite(loss):
            remedy = f"Train anew with a lower {option('rate')}."
            raise UsageError(f"The loss is {loss} at step {number}. {remedy}")
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        for group in self.optimiser.param_groups:
            group["lr"] = config.rate * min(0.1 + progress / _WARM_UP_SHARE, 1.0, 2 * (1 - progress))
        self.optimiser.step()
        return metrics

    def _backward(self, examples: Examples, seed: int, train_memory: bool) -> tuple[float, StepMetrics]:
        """Computes the gradients of a batch, and returns its whole loss."""
        (losses, correct, auxiliary), steps = self._forward(examples, seed, train_memory)
        head = losses.mean()
        alignment, own = head.new_zeros(()), [s.memory_loss for s in steps if s.memory_loss is not None]
        if _TEXT_LOSS in self.model:
            text_loss, total = self.model[_TEXT_LOSS], sum(len(step.examples) for step in steps)
            for step in steps:
                alignment = alignment + text_loss(step, self.network.collator) * len(step.examples) / total
        loss = head + auxiliary + self.config.weight * alignment + sum(own) / max(len(own), 1)
        loss.backward()  # type: ignore[no-untyped-call]
        accuracy = None if correct is None else correct.float().mean().item()
        return loss.item(), StepMetrics(head.item(), alignment.item(), accuracy)

    def _backward_in_stages(
        self, examples: Examples, seed: int, train_memory: bool
    ) -> tuple[float, StepMetrics]:
        """As `_backward`, but it holds the activations of one stretch of frames at a time."""
        network = self.network
        arm = ArmBatch(examples, np.random.default_rng(seed)) if self.config.moves_arm else None
        examples = arm.examples if arm else examples
        unrolling, decisions = Unrolling(network, examples), sum(len(e.decisions) for e in examples)
        writes = sum(stretch.stops != stretch.starts for stretch in unrolling.stretches)
        shares = np.zeros((len(unrolling.stretches), 4))  # Of the loss, and of each of the metrics.

        def stage(number: int, state: Any) -> tuple[Any, Tensor]:
            stretch, zero = unrolling.stretches[number], torch.zeros((), device=network.collator.device)
            torch.manual_seed(seed + number)
            with torch.set_grad_enabled(train_memory):
                state, own = unrolling.write(state, stretch)
                step = unrolling.read(state, stretch) if stretch.decides else None
            loss = zero if own is None else own / writes
            if step:
                found = arm.losses(network, [step], stretch.number) if arm else choice_losses(network, [step])
                aligned = self.model[_TEXT_LOSS](step, network.collator) if _TEXT_LOSS in self.model else zero
                correct = zero if found.correct is None else found.correct.float().mean()
                parts = torch.stack([found.losses.mean(), aligned, correct]) * len(step.examples) / decisions
                loss = loss + parts[0] + found.auxiliary + self.config.weight * parts[1]
                shares[number, 1:] = parts.tolist()
            shares[number, 0] = loss.item()
            return state, loss

        backward_in_stages([partial(stage, n) for n in range(len(shares))], unrolling.first_state())
        total, head, alignment, accuracy = shares.sum(0).tolist()
        return total, StepMetrics(head, alignment, None if arm else accuracy)

    @torch.no_grad()
    def warm_up(self) -> None:
        """Runs one example, so that numba's compile time does not count against the budget."""
        example = self._scenes[0][0]
        self._forward(
            [example if self.config.moves_arm else replace(example, decisions=example.decisions[:1])], 0
        )

    def snapshot(self) -> dict[str, Tensor]:
        """Returns the weights and the optimiser's moments, which are all that the next step depends on."""
        states = self.optimiser.state_dict()["state"]
        moments = {f"optimiser.{n}.{name}": value for n in states for name, value in states[n].items()}
        return self.model.state_dict() | moments

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        """Loads what `snapshot` returned."""
        weights, moments = dict(snapshot), defaultdict[int, dict[str, Tensor]](dict)
        for key in snapshot:
            if key.startswith("optimiser."):
                _, number, name = key.split(".")
                moments[int(number)][name] = weights.pop(key)
        try:
            self.model.load_state_dict(weights)
        except RuntimeError as error:
            cause = "The checkpoint does not fit the network, whose code has changed."
            raise UsageError(f"{cause} Give another {option('out')}.") from error
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": dict(moments)})

    @torch.no_grad()
    def evaluate_held_out(self) -> tuple[dict[Operation, float], float | None]:
        """Returns a choice head's accuracy by operation, and an arm head's loss, both to four decimals.

        The one that does not apply is empty or None, as are both if no scene is held out.
        """
        if self.config.moves_arm:
            some = self._held_out[:: 1 + len(self._held_out) // _MAX_HELD_OUT_EXAMPLES]
            return {}, round(self._forward(some, 0)[0].losses.mean().item(), 4) if some else None
        results = [c for record in evaluate_choices(self.network, self._held_out) for c in record.checkpoints]
        passes = {
            name: [c.outcome == "passed" for c in results if c.operation == name] for name in OPERATIONS
        }
        return {name: round(fmean(passed), 4) for name, passed in passes.items() if passed}, None

    def _forward(
        self, examples: Examples, seed: int, train_memory: bool = False
    ) -> tuple[HeadLosses, list[UnrollStep]]:
        torch.manual_seed(seed)
        arm = ArmBatch(examples, np.random.default_rng(seed)) if self.config.moves_arm else None
        with torch.set_grad_enabled(train_memory):
            steps = list(unroll(self.network, arm.examples if arm else examples))
        return arm.losses(self.network, steps) if arm else choice_losses(self.network, steps), steps

    def _batch(self, number: int) -> Examples:
        """Returns all twins of `_batch_size` scenes. Twins differ only in what must be remembered."""
        epoch, position = divmod(number, len(self._scenes) // self._batch_size)
        order = np.random.default_rng([self.config.seed, epoch]).permutation(len(self._scenes))
        chosen = order[position * self._batch_size :][: self._batch_size]
        return [example for scene in chosen for example in self._scenes[scene]]


def _texts(examples: Examples) -> Iterator[str]:
    """Yields every text that the network is given in these examples."""
    for example in examples:
        yield from example.history.names.tolist()
        for decision in example.decisions:
            yield from (decision.instruction, *(o.words for o in decision.options), decision.oracle_text)


def _index_texts(network: Network, examples: Examples) -> None:
    """Numbers all words and phrases in advance, so that ids do not depend on where a training resumes."""
    for text in dict.fromkeys(_texts(examples)):
        network.collator.index.word_ids(text)
    for example in examples:
        oracle_words = [word for decision in example.decisions for word in split_words(decision.oracle_text)]
        for phrase in (*example.history.names.tolist(), *oracle_words):
            network.collator.index.phrase_id(phrase)


def _sample_stride(frames: FrameBatch | FramesOnDisk, examples: int) -> int:
    return max(8, len(frames) * examples // _BACKGROUND_FRAMES) if isinstance(frames, FramesOnDisk) else 8


@torch.no_grad()
def _set_normalisation(network: Network, examples: Examples) -> None:
    """Sets each camera's median image or scales of features, and those of the arm's state and actions."""
    histories, wrists = [e.history for e in examples], [e.wrist_frames for e in examples if e.wrist_frames]
    for encoder, batches in ((network.encoder, histories), (network.wrist, wrists)):
        if isinstance(encoder, PixelEncoder):
            sample = np.concatenate(
                [batch[:: _sample_stride(batch, len(batches))].images for batch in batches]
            )
            encoder.background.copy_(torch.from_numpy(np.median(sample, axis=0)))
        elif isinstance(encoder, FeatureEncoder):
            # One frame at a time, from a different part of each example, so that memory stays bounded.
            frames = [batch[np.array([7 * n % len(batch)])] for n, batch in enumerate(batches)]
            encoder.standardise(network.collator.frames([frame]).features[0].cpu() for frame in frames)
    if isinstance(network.head, ArmHead):
        arm = np.concatenate([example.decision_frames.arm for example in examples])
        actions = np.concatenate([e.actions[[decision.step for decision in e.decisions]] for e in examples])
        network.head.arm_mean.copy_(torch.from_numpy(arm.mean(0)))
        network.head.arm_scale.copy_(torch.from_numpy(np.maximum(arm.std(0), _MIN_ARM_SCALE)))
        network.head.action_scale.copy_(torch.from_numpy(np.maximum(actions.std(0), _MIN_ACTION_SCALE)))
