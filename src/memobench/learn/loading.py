"""Loads a trained policy, or says what to install."""

from memobench.learn.extra import require_learn
from memobench.policies.trained import TrainedFolder
from memobench.rollout.policy import Policy


def load_trained(folder: TrainedFolder) -> Policy:
    require_learn("A trained policy")

    from memobench.learn import policy

    return policy.load_trained(folder)
