"""The SPEC scheme of the built-in agents, and the `random` agent."""

import random
from typing import Any, get_args

import numpy as np

from memobench.core.policy import ActionMode, BuiltinPolicy, Policy
from memobench.core.policy_spec import Scheme
from memobench.core.scene import Array
from memobench.tasks.event_log import Lesion

LESIONS: dict[str, tuple[Lesion | None, bool]] = {
    **{f"lesion:{lesion}": (lesion, False) for lesion in get_args(Lesion)},
    "lesion:clumsy": (None, True),
    **{f"lesion:{lesion}+clumsy": (lesion, True) for lesion in get_args(Lesion)},
}
"""For each SPEC, the expert's memory fault and whether it is clumsy."""


class RandomAgent:
    """A `PrivilegedPolicy` with uniform actions and choices. It reads only a seed from the env."""

    action_mode: ActionMode = "delta"
    reads_event_log = False

    def attach(self, env: Any) -> None:
        self._rng = random.Random(env.agent_seed)

    def action(self) -> Array:
        return np.array([self._rng.uniform(-1, 1) for _ in range(7)])

    def decide(self, active: Any) -> str:
        return str(self._rng.choice(list(active.checkpoint.options)))


class AgentScheme(Scheme):
    """`expert`, `random` and `lesion:NAME`, in any letter case."""

    forms = ("expert", "random", *LESIONS)

    def accepts(self, spec: str) -> bool:
        return spec.lower() in self.forms

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        from memobench.envs.native.expert import Expert  # This loads the simulator.

        name = spec.lower()
        return BuiltinPolicy(RandomAgent() if name == "random" else Expert(*LESIONS.get(name, (None, False))))

    def stored_name(self, spec: str) -> str:
        return spec.lower()
