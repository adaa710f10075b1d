"""The built-in agents, by SPEC."""

import random
from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np

from memobench.core.policy import Policy
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.scripted_executor import PrivilegedPolicy
from memobench.tasks.event_log import Lesion


class Random(PrivilegedPolicy):
    """Uniform actions or choices. It uses the episode for a seed alone."""

    def attach(self, episode: NativeEnv) -> None:
        self.seed(f"{episode.key}/random/{len(episode.judge.verdicts)}")

    def seed(self, key: str) -> None:
        self._rng = random.Random(key)

    def action(self) -> Array:
        return np.array([self._rng.uniform(-1, 1) for _ in range(7)])

    def decide(self, active: ActiveCheckpoint) -> str:
        return self._rng.choice(list(active.checkpoint.options))


AGENTS: dict[str, Callable[[], Policy]] = {
    "expert": Expert,
    "random": Random,
    **{f"lesion:{lesion}": partial(Expert, lesion) for lesion in get_args(Lesion)},
    "lesion:clumsy": partial(Expert, clumsy=True),
    **{f"lesion:{lesion}+clumsy": partial(Expert, lesion, clumsy=True) for lesion in get_args(Lesion)},
}
