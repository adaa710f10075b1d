"""The upper control."""

import dataclasses

from memobench.learn.memories.base import Memory, Query
from memobench.learn.tokens import Tokens


class OracleMemory(Memory):
    """No frames, but the words of `--memory oracle`, one after another."""

    historic = False
    privileged = True

    def read(self, state: Tokens, query: Query) -> Tokens:
        assert query.told is not None
        words = query.told[..., None]
        features = query.instruction.new_zeros(*words.shape, self.width)
        tokens = Tokens.of(features, words > 0, query.now.times.expand_as(query.told))
        return dataclasses.replace(tokens, phrases=words)
