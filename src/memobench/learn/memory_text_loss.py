"""An alignment loss on what the memory gives the head, against the checkpoints' texts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from memobench.core.record import CheckpointRecord
from memobench.core.scene import RATE
from memobench.core.vocabulary import GRANULARITIES
from memobench.learn.alignment_module import Aligner
from memobench.learn.collate import pad_and_stack
from memobench.learn.frame_encoders import take_rows
from memobench.learn.text_embeddings import embed_texts
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import UnrollStep


class MemoryTextLoss(nn.Module):
    texts: Tensor

    def __init__(self, recipe: TrainConfig, examples: Sequence[TrainingExample]) -> None:
        super().__init__()
        assert recipe.align != "none"
        self._level = GRANULARITIES.index(recipe.granularity)
        texts = sorted(
            {one.memory[self._level] for example in examples for one in example.record.checkpoints}
        )
        self._numbers = {text: number for number, text in enumerate(texts)}
        embedded = torch.from_numpy(embed_texts(texts, recipe.text_model, centred=recipe.centred))
        self.register_buffer("texts", embedded, persistent=False)
        self.aligner = Aligner(recipe.align, recipe.width, embedded.shape[1])

    def forward(self, round_: UnrollStep) -> Tensor:
        recalled = round_.context.recalled
        if not recalled.mask.shape[1]:
            return recalled.features.sum()
        # A token's name is a part of what is remembered, and of the oracle's tokens it is the whole.
        recalled = recalled.with_features(
            recalled.features + take_rows(round_.context.phrases, recalled.phrases)
        )
        if self.aligner.kind != "framewise":
            own = self._tensor([[self._number(decision.checkpoint)] for decision in round_.decisions])[:, 0]
            features, mask = recalled.features.flatten(1, 2), recalled.mask.flatten(1)
            return self.aligner.forward(features, self.texts[own], mask, own[:, None] == own)
        # A frame's text is that of the first checkpoint that had not been passed by then, or else the last.
        rows = [example.record.checkpoints for example in round_.examples]
        numbers = self._tensor([list(map(self._number, row)) for row in rows])
        passed = self._tensor([[*(float(one.step or 0) for one in row[:-1]), 0.0] for row in rows])[:, None]
        due = ((passed > 0) & (passed <= (RATE * recalled.times[..., None]).round())).sum(-1)
        mask = recalled.mask[..., None]
        frames = (recalled.features * mask).sum(2, keepdim=True) / mask.sum(2, keepdim=True).clamp(min=1)
        return self.aligner.forward(frames, self.texts[numbers.gather(1, due)], recalled.valid)

    def _number(self, checkpoint: CheckpointRecord) -> int:
        return self._numbers[checkpoint.memory[self._level]]

    def _tensor(self, rows: Sequence[Sequence[float]]) -> Tensor:
        return torch.from_numpy(pad_and_stack(list(map(np.array, rows)))).to(self.texts.device)
