"""The parts for training a policy's memory: alignment losses, text embeddings and the `Memory` interface.

The public names are those in `__all__`. Each is imported when it is first used, so importing the losses
loads neither PyTorch nor JAX.
"""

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
    from memobench.learn.token_batch import Tokens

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


def __getattr__(name: str) -> Any:
    module: object
    match name:
        case "PAPER_WEIGHTS" | "Aligner":
            from memobench.learn import alignment_module as module
        case "contrastive_alignment" | "framewise_alignment" | "semantic_alignment":
            from memobench.learn import alignment_losses as module
        case "embed_texts":
            from memobench.learn import text_embeddings as module
        case "Memory" | "Query":
            from memobench.learn.memories import base as module
        case "Tokens":
            from memobench.learn import token_batch as module
        case _:
            raise AttributeError(f"module 'memobench.learn' has no attribute {name!r}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
