"""Loads a trained policy, or says what to install."""

from memobench.core.policy import Policy
from memobench.learn.dependencies import require_learn
from memobench.learn.policy_spec import TrainedFolder


def load_trained(folder: TrainedFolder) -> Policy:
    require_learn("A trained policy")

    from memobench.learn import policy

    return policy.load_trained(folder)
