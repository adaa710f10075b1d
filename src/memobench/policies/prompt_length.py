"""Warns of prompts that a model with a short token limit would cut, and so lose the oracle's answer."""

import re

from memobench.errors import option

SHORTEST_LIMIT = 48
"""The tokens of a prompt that π0 and SmolVLA read. They drop the rest."""
_LIMITS = "π0 and SmolVLA read 48 tokens, RoboMME's models 64, its symbolic ones 128, and π0.5 200"


def estimate_tokens(prompt: str) -> int:
    """Counts each word, digit and punctuation mark as a token, and adds two for the start and the end."""
    return len(re.findall(r"[^\W\d]+|\S", prompt)) + 2


def truncation_warning(prompt: str, limit: int = SHORTEST_LIMIT) -> str | None:
    """Returns a warning if a prompt with the oracle's text is likely to have more than `limit` tokens."""
    if (tokens := estimate_tokens(prompt)) <= limit:
        return None
    return (
        f"A prompt with the oracle's text has about {tokens} tokens, and the answer is at its end. A model "
        f"cuts off what is over its token limit, and then never reads the answer. By default {_LIMITS}. "
        f"Raise that limit if it is lower, or shorten the text with {option('granularity', 'coarse')}."
    )
