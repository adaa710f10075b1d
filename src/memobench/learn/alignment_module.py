"""An alignment loss as a PyTorch module, with its learned projection and temperature."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal

from memobench.errors import UsageError, install_hint, unknown
from memobench.learn import alignment_losses as losses

try:
    import torch
except ModuleNotFoundError as error:
    raise UsageError(f"Aligner needs torch. {install_hint('learn')}") from error

LossKind = Literal["semantic", "contrastive", "framewise"]

PAPER_WEIGHTS: Mapping[str, float] = MappingProxyType(
    {"semantic": 0.1, "contrastive": 0.1, "framewise": 0.05}
)
"""The paper's λ in `action loss + λ × alignment loss`, for each kind of loss."""
INITIAL_TEMPERATURE = 0.07
MIN_TEMPERATURE = 0.01
"""CLIP's bound, which keeps logits within ±100."""


class Aligner(torch.nn.Module):
    """Projects a memory to the text's width and computes an alignment loss. Only training needs it.

    Give its parameters to your optimiser.

    Args:
        kind: "semantic", "contrastive" or "framewise".
        memory_width: The size M of a memory token.
        text_width: The size D of a text embedding.

    Attributes:
        projection: The learned linear map from M to D.
        log_temperature: The logarithm of the contrastive loss's learned temperature. None for the others.

    Example:
        >>> aligner = Aligner("semantic", memory_width=32, text_width=768)
        >>> memory, text, mask = torch.randn(4, 6, 32), torch.randn(4, 768), torch.ones(4, 6)
        >>> loss = PAPER_WEIGHTS["semantic"] * aligner(memory, text, mask)
    """

    def __init__(self, kind: LossKind, memory_width: int, text_width: int) -> None:
        super().__init__()
        if kind not in PAPER_WEIGHTS:
            raise unknown("alignment", str(kind), PAPER_WEIGHTS)
        if min(memory_width, text_width) < 1:
            raise UsageError(f"An Aligner's widths must be 1 or more, not {memory_width} and {text_width}.")
        self.kind = kind
        self.projection = torch.nn.Linear(memory_width, text_width)
        # Only the contrastive loss gets one: DistributedDataParallel refuses a parameter with no gradient.
        initial = torch.tensor(math.log(INITIAL_TEMPERATURE))
        self.log_temperature = torch.nn.Parameter(initial) if kind == "contrastive" else None

    @property
    def temperature(self) -> torch.Tensor | None:
        """The contrastive loss's temperature, which starts at 0.07 and is at least 0.01. Otherwise None."""
        if self.log_temperature is None:
            return None
        return self.log_temperature.exp().clamp(min=MIN_TEMPERATURE)

    def forward(self, memory: torch.Tensor, text: Any, mask: Any, positives: Any = None) -> torch.Tensor:
        """Computes the loss.

        Args:
            memory: N tokens per sample, [B, N, M]. The framewise loss takes F frames of T, [B, F, T, M].
            text: The text embeddings, [B, D], or [B, F, D] for the framewise loss. It may be a NumPy array.
            mask: True or non-zero where the memory is valid, [B, N], or [B, F] for the framewise loss.
            positives: [B, B], as for `contrastive_alignment`. The other losses ignore it.

        Returns:
            The unweighted loss, as a scalar.
        """
        framewise = self.kind == "framewise"
        axes = losses.FRAME_AXES if framewise else losses.TOKEN_AXES
        axes = axes | {"memory": axes["memory"][:-1] + "M"}  # The memory is not yet of the text's width.
        _, text, mask = losses.check_inputs(axes, memory, text, mask)
        widths = self.projection.in_features, self.projection.out_features
        if (memory.shape[-1], text.shape[-1]) != widths:
            raise UsageError(
                f"This Aligner is for memory of width {widths[0]} and text of width {widths[1]}, "
                f"but got {memory.shape[-1]} and {text.shape[-1]}."
            )
        # The mean of projected tokens is the projection of their mean, so one token stands for them all.
        pooled, valid = (losses.pool_frames if framewise else losses.pool_tokens)(memory, mask)
        token: torch.Tensor = self.projection(pooled.to(self.projection.weight.dtype)).unsqueeze(-2)
        if framewise:
            return losses.framewise_alignment(token, text, valid)
        mask = valid[:, None]
        if self.kind == "semantic":
            return losses.semantic_alignment(token, text, mask)
        return losses.contrastive_alignment(token, text, mask, self.temperature, positives=positives)

    def extra_repr(self) -> str:
        return repr(self.kind)
