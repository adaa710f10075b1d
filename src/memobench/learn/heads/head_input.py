"""All that a head is given."""

from dataclasses import dataclass

from torch import Tensor

from memobench.learn.tokens import Tokens


@dataclass(frozen=True)
class HeadInput:
    """For each of B episodes. Each `_words` holds the numbers of the words embedded beside it."""

    recalled: Tokens
    now: Tokens
    instruction: Tensor
    """[B, width]."""
    instruction_words: Tensor
    options: Tensor
    """[B, K, width]."""
    option_words: Tensor
    places: Tensor
    """[B, K, 2]."""
    offered: Tensor
    """[B, K]: false for padding."""
    phrase_words: Tensor
    phrases: Tensor
    """[phrases, width]."""

    def episodes(self, numbers: Tensor) -> "HeadInput":
        """Those episodes, with no more padding than they need."""
        count = int(self.offered[numbers].sum(1).max())
        return HeadInput(
            self.recalled.episodes(numbers), self.now.episodes(numbers), self.instruction[numbers],
            self.instruction_words[numbers], self.options[numbers, :count],
            self.option_words[numbers, :count], self.places[numbers, :count], self.offered[numbers, :count],
            self.phrase_words, self.phrases,
        )  # fmt: skip
