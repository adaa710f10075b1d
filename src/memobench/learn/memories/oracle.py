"""The privileged memory, a control that gives an upper bound for the others."""

import dataclasses

from memobench.learn.memories.base import Memory, Query
from memobench.learn.token_batch import Tokens


class OracleMemory(Memory):
    """Stores no frames. It returns the words of the oracle's text, each as a frame of one token."""

    uses_history = False
    privileged = True

    def read(self, state: Tokens, query: Query) -> Tokens:
        assert query.told is not None
        words = query.told[..., None]
        features = query.instruction.new_zeros(*words.shape, self.width)
        tokens = Tokens.of(features, words > 0, query.now.times.expand_as(query.told))
        return dataclasses.replace(tokens, phrases=words)
