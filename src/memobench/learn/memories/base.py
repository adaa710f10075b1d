"""The interface that every memory implements."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from memobench.learn.token_batch import Tokens, empty_tokens

_HISTORY_NAMES = ("uses_history", "historic")


@dataclass(frozen=True)
class Query:
    """What `Memory.read` is given about the current decision, for each of B episodes.

    Args:
        now: The current frame, as `Tokens` with F = 1.
        instruction: The embedded instruction, [B, width].
        told: The oracle's text, [B, words], with a phrase id (as in `Tokens.phrases`) for each word and 0
            for padding. It is None unless the memory is `privileged`.
    """

    now: Tokens
    instruction: Tensor
    told: Tensor | None


class Memory(nn.Module):
    """The base class of a policy's memory, which is written with frames and read at each decision.

    A subclass implements `write`. If its state is not itself `Tokens`, it implements `reset` and `read` too.

    One state holds a batch of B episodes. Frames arrive in chunks of any length. An episode's state must
    depend neither on how its frames were split into chunks nor on the other episodes of the batch.

    Args:
        width: The size of a token's feature vector.

    Example:
        >>> class LastFour(Memory):
        ...     def write(self, state, frames):
        ...         return state.then(frames).last(4)
    """

    encoded: ClassVar[bool] = True
    """Set this to False if the memory does not use the frames' `features`. They are then not computed."""
    uses_history: ClassVar[bool] = True
    """Set this to False if the memory needs no past frames. `write` is then never called."""
    historic: ClassVar[bool] = True
    """Another name for `uses_history`. Setting either in a subclass or on an instance sets both."""
    privileged: ClassVar[bool] = False
    """Set this to True if the memory reads the oracle's text, `Query.told`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.uses_history != cls.historic:
            nearest = next(name for base in cls.__mro__ for name in _HISTORY_NAMES if name in vars(base))
            cls.uses_history = cls.historic = getattr(cls, nearest)

    def __setattr__(self, name: str, value: Any) -> None:
        for alias in _HISTORY_NAMES if name in _HISTORY_NAMES else (name,):
            super().__setattr__(alias, value)

    def reset(self, batch: int, device: torch.device) -> Any:
        """Creates the state before any frame.

        Args:
            batch: The number of episodes, B.
            device: The device for the state's tensors.

        Returns:
            A state of any type. By default it is `Tokens` with no frames.
        """
        return empty_tokens(batch, self.width, device)

    def write(self, state: Any, frames: Tokens) -> Any:
        """Adds the next frames of history to the state.

        Args:
            state: The result of `reset` or of the last `write`. It is not used again, so it may be changed
                in place.
            frames: The new frames, with features [B, F, T, width]. Some episodes may have none.

        Returns:
            The state after these frames.
        """
        raise NotImplementedError

    def read(self, state: Any, query: Query) -> Tokens:
        """Reads the memory for one decision.

        Args:
            state: The result of `reset` or of the last `write`.
            query: The current frame and the instruction.

        Returns:
            The tokens that the head is given and that an alignment loss acts on, with features
            [B, F, T, width] for any F and T. By default they are the state itself.
        """
        tokens: Tokens = state
        return tokens

    def loss(self, frames: Tokens, cues: Tensor) -> Tensor | None:
        """Computes an auxiliary training loss on frames that are about to be written.

        Args:
            frames: The same frames as `write` is given.
            cues: Labels, [B, F], which are true for the frames that show a cue.

        Returns:
            A scalar that is added to the training loss, or None, which is the default.
        """
        return None
