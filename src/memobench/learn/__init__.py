"""Train a policy's memory.

The public names are those in `__all__`. Each is imported when it is first used, so the losses load neither
PyTorch nor JAX.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memobench.learn.alignment_losses import (
        contrastive_alignment,
        framewise_alignment,
        semantic_alignment,
    )
    from memobench.learn.alignment_module import PAPER_WEIGHTS, Aligner
    from memobench.learn.memories.base import Memory, Query
    from memobench.learn.text_embeddings import embed_texts
    from memobench.learn.tokens import Tokens

__all__ = [
    "PAPER_WEIGHTS",
    "Aligner",
    "Memory",
    "Query",
    "Tokens",
    "contrastive_alignment",
    "embed_texts",
    "framewise_alignment",
    "semantic_alignment",
]

_HOMES = {
    "alignment_module": ("PAPER_WEIGHTS", "Aligner"),
    "alignment_losses": ("contrastive_alignment", "framewise_alignment", "semantic_alignment"),
    "text_embeddings": ("embed_texts",),
    "memories.base": ("Memory", "Query"),
    "tokens": ("Tokens",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"memobench.learn.{module}"), name)
    raise AttributeError(f"module 'memobench.learn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
