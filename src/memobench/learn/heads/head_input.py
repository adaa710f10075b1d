"""The input of every head."""

from dataclasses import dataclass

from torch import Tensor

from memobench.learn.token_batch import Tokens


@dataclass(frozen=True)
class HeadInput:
    """One decision of each of B episodes, with up to K options."""

    recalled: Tokens
    """What `Memory.read` returned."""
    now: Tokens
    """The current frame."""
    instruction: Tensor
    """The embedded instruction, [B, width]."""
    instruction_words: Tensor
    """Its word ids, [B, words]."""
    options: Tensor
    """The embedded text of each option, [B, K, width]."""
    option_words: Tensor
    """Their word ids, [B, K, words]."""
    places: Tensor
    """Each option's image coordinates, down and across from 0 to 1, [B, K, 2]."""
    offered: Tensor
    """[B, K], false for padding."""
    phrase_words: Tensor
    """The word ids of each phrase that `Tokens.phrases` can refer to, [phrases, words]."""
    phrases: Tensor
    """The embedding of each phrase, [phrases, width]."""

    def episodes(self, numbers: Tensor) -> "HeadInput":
        """Selects the episodes of these indices, and drops the padding that they do not need."""
        count = int(self.offered[numbers].sum(1).max())
        return HeadInput(
            self.recalled.episodes(numbers), self.now.episodes(numbers), self.instruction[numbers],
            self.instruction_words[numbers], self.options[numbers, :count],
            self.option_words[numbers, :count], self.places[numbers, :count], self.offered[numbers, :count],
            self.phrase_words, self.phrases,
        )  # fmt: skip
