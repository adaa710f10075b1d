"""An alignment loss as a PyTorch module, with the parameters that it learns."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal

from memobench.errors import UsageError, install_hint, unknown
from memobench.learn import alignment_losses as alignment

try:
    import torch
except ModuleNotFoundError as error:
    raise UsageError(f"Aligner needs torch. {install_hint('learn')}") from error

LossKind = Literal["semantic", "contrastive", "framewise"]

PAPER_WEIGHTS: Mapping[str, float] = MappingProxyType(
    {"semantic": 0.1, "contrastive": 0.1, "framewise": 0.05}
)
"""The paper's λ in `action loss + λ × alignment loss`."""
INITIAL_TEMPERATURE = 0.07
MIN_TEMPERATURE = 0.01
"""CLIP's bound, which keeps logits within ±100."""


class Aligner(torch.nn.Module):
    """Projects memory to the text's width, and gives the unweighted loss. Only training needs it."""

    def __init__(self, kind: LossKind, memory_width: int, text_width: int) -> None:
        super().__init__()
        if kind not in PAPER_WEIGHTS:
            raise unknown("alignment", str(kind), PAPER_WEIGHTS)
        if min(memory_width, text_width) < 1:
            raise UsageError(f"An Aligner's widths must be 1 or more, not {memory_width} and {text_width}.")
        self.kind = kind
        self.projection = torch.nn.Linear(memory_width, text_width)
        # Only where it is used, since DistributedDataParallel refuses a parameter without a gradient.
        self.log_temperature = (
            torch.nn.Parameter(torch.tensor(math.log(INITIAL_TEMPERATURE))) if kind == "contrastive" else None
        )

    @property
    def temperature(self) -> torch.Tensor | None:
        """That of the contrastive loss. The others have none."""
        if self.log_temperature is None:
            return None
        return self.log_temperature.exp().clamp(min=MIN_TEMPERATURE)

    def forward(self, memory: torch.Tensor, text: Any, mask: Any, positives: Any = None) -> torch.Tensor:
        """The loss, as a scalar. M is the memory's width and D the text's.

        Args:
            memory: [B, N, M], or [B, F, T, M] for the framewise loss.
            text: [B, D], or [B, F, D].
            mask: [B, N], or [B, F].
            positives: [B, B], as for `contrastive_alignment`. The other losses have no use for it.
        """
        framewise = self.kind == "framewise"
        axes = alignment.FRAME_AXES if framewise else alignment.TOKEN_AXES
        _, text, mask = alignment.check_inputs(
            axes | {"memory": axes["memory"][:-1] + "M"}, memory, text, mask
        )
        widths = self.projection.in_features, self.projection.out_features
        if (memory.shape[-1], text.shape[-1]) != widths:
            raise UsageError(
                f"This Aligner is for memory of width {widths[0]} and text of width {widths[1]}, "
                f"but got {memory.shape[-1]} and {text.shape[-1]}."
            )
        # The mean of projected tokens is the projection of their mean, so one token stands for them all.
        pooled, valid = (alignment.pool_frames if framewise else alignment.pool_tokens)(memory, mask)
        token: torch.Tensor = self.projection(pooled.to(self.projection.weight.dtype)).unsqueeze(-2)
        if framewise:
            return alignment.framewise_alignment(token, text, valid)
        if self.kind == "semantic":
            return alignment.semantic_alignment(token, text, valid[:, None])
        return alignment.contrastive_alignment(
            token, text, valid[:, None], self.temperature, positives=positives
        )

    def extra_repr(self) -> str:
        return repr(self.kind)
