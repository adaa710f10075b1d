"""The alignment loss of `memobench train`, between the memory's output and the checkpoints' texts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from memobench.core.record import CheckpointRecord
from memobench.core.scene import RATE
from memobench.core.taxonomy import GRANULARITIES
from memobench.learn.alignment_module import Aligner
from memobench.learn.collate import Collator
from memobench.learn.layers import take_rows
from memobench.learn.text_embeddings import embed_texts
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_examples import TrainingExample
from memobench.learn.unroll import UnrollStep


class MemoryTextLoss(nn.Module):
    """Embeds the memory text of every checkpoint in the examples once, and aligns the memory with them."""

    texts: Tensor
    """The embedding of each distinct text, [texts, D]."""

    def __init__(self, config: TrainConfig, examples: Sequence[TrainingExample]) -> None:
        super().__init__()
        assert config.align != "none"
        self._level = GRANULARITIES.index(config.granularity)
        texts = sorted({c.memory[self._level] for example in examples for c in example.record.checkpoints})
        self._ids = {text: number for number, text in enumerate(texts)}
        embedded = torch.from_numpy(embed_texts(texts, config.text_model, centred=config.centred))
        self.register_buffer("texts", embedded, persistent=False)
        self.aligner = Aligner(config.align, config.width, embedded.shape[1])

    def forward(self, step: UnrollStep, collator: Collator) -> Tensor:
        """Returns the unweighted loss at one decision of each example, as a scalar."""
        recalled = step.head_input.recalled
        if not recalled.mask.shape[1]:
            return recalled.features.sum()
        # A token's name is part of what is remembered. The oracle's tokens have nothing but a name.
        features = recalled.features + take_rows(step.head_input.phrases, recalled.phrases)
        if self.aligner.kind != "framewise":
            ids = torch.tensor([self._id(d.checkpoint) for d in step.decisions], device=collator.device)
            mask, positives = recalled.mask.flatten(1), ids[:, None] == ids
            return self.aligner.forward(features.flatten(1, 2), self.texts[ids], mask, positives)
        # A frame's text is that of the first checkpoint that had not been passed by then, or else the last.
        rows = [example.record.checkpoints for example in step.examples]
        ids = collator.stack([list(map(self._id, row)) for row in rows])
        passed = collator.stack([[*(float(c.step or 0) for c in row[:-1]), 0.0] for row in rows])[:, None]
        due = ((passed > 0) & (passed <= (RATE * recalled.times[..., None]).round())).sum(-1)
        mask = recalled.mask[..., None]
        frames = (features * mask).sum(2, keepdim=True) / mask.sum(2, keepdim=True).clamp(min=1)
        return self.aligner.forward(frames, self.texts[ids.gather(1, due)], recalled.valid)

    def _id(self, checkpoint: CheckpointRecord) -> int:
        return self._ids[checkpoint.memory[self._level]]
