"""The one interface of all memories."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from memobench.learn.tokens import Tokens, empty_tokens


@dataclass(frozen=True)
class Query:
    """What a memory may use in being read."""

    now: Tokens
    """The present frame."""
    instruction: Tensor
    """[B, width]."""
    told: Tensor | None
    """[B, words]: the oracle's text, each word as a phrase. None unless the memory is `privileged`."""


class Memory(nn.Module):
    """Subclass this and write `write`. If the state is not itself `Tokens`, write `reset` and `read` too.

    A state is that of B episodes. Frames come in runs of any length, and how they were cut into runs must
    not change the state, nor may the other episodes of the batch. A state is not used again once written to.
    """

    encoded: ClassVar[bool] = True
    """False for a memory that needs no `features` of the frames, which are then not computed."""
    historic: ClassVar[bool] = True
    """False for one that needs no frames at all."""
    privileged: ClassVar[bool] = False
    """True for one that reads the oracle's text."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def reset(self, batch: int, device: torch.device) -> Any:
        """The state before any frame."""
        return empty_tokens(batch, self.width, device)

    def write(self, state: Any, frames: Tokens) -> Any:
        """The state after these frames. Some episodes may have none of them."""
        raise NotImplementedError

    def read(self, state: Any, query: Query) -> Tokens:
        """What the head is given, and what an alignment loss acts on."""
        tokens: Tokens = state
        return tokens

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor | None:
        """A loss of the memory's own, in training. `cues`, [B, F], says which frames show a cue."""
        return None
