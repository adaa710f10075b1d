"""Queries a policy outside an episode, for the checks that show it the same frames many times."""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from memobench.core.actions import checked_choice, checked_chunk
from memobench.core.policy import Frame, Observation, Policy
from memobench.core.policy_call import call_policy


def flat_reply(policy: Policy, history: Iterable[Frame], observation: Observation) -> NDArray[np.float64]:
    """Returns the actions or the choice as one vector. The policy gets copies, which it may change."""
    for frame in history:
        call_policy("observe", policy.observe, deepcopy(frame))
    given, count = deepcopy(observation), len(observation.options)
    if count:
        return np.array([call_policy("choose", lambda: checked_choice(policy.choose(given), count))], float)
    return call_policy("act", lambda: checked_chunk(policy.act(given), policy.action_mode)).ravel()
