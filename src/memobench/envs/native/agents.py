"""The SPEC scheme of the built-in agents, and the `random` agent."""

import math
import random
from typing import Any, get_args

import numpy as np

from memobench.core.policy import ActionMode, BuiltinPolicy, Policy
from memobench.core.policy_spec import Scheme
from memobench.core.scene import Array
from memobench.envs.native.memory_limits import LimitKind, MemoryLimit
from memobench.errors import UsageError
from memobench.tasks.event_log import Lesion

LESIONS: dict[str, tuple[Lesion | None, bool]] = {
    **{f"lesion:{lesion}": (lesion, False) for lesion in get_args(Lesion)},
    "lesion:clumsy": (None, True),
    **{f"lesion:{lesion}+clumsy": (lesion, True) for lesion in get_args(Lesion)},
}
"""For each SPEC, the expert's memory fault and whether it is clumsy."""
LIMITS: dict[LimitKind, str] = {"window": "SECONDS", "capacity": "FACTS", "decay": "SECONDS"}
"""What follows `lesion:KIND=` in the SPEC of an expert with a planted limit."""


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
    """`expert`, `random`, `lesion:NAME` and `lesion:LIMIT=SIZE`, in any letter case."""

    forms = ("expert", "random", *LESIONS, *(f"lesion:{kind}={unit}" for kind, unit in LIMITS.items()))

    def accepts(self, spec: str) -> bool:
        return spec.lower() in self.forms or _limit_kind(spec) is not None

    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        from memobench.envs.native.expert import Expert  # This loads the simulator.

        name = spec.lower()
        if limit := _planted_limit(spec):
            return BuiltinPolicy(Expert(limit=limit))
        return BuiltinPolicy(RandomAgent() if name == "random" else Expert(*LESIONS.get(name, (None, False))))

    def stored_name(self, spec: str) -> str:
        limit = _planted_limit(spec)
        return f"lesion:{limit.kind}={limit.size:.15g}" if limit else spec.lower()


def _limit_kind(spec: str) -> LimitKind | None:
    return next((kind for kind in LIMITS if spec.lower().partition("=")[0] == f"lesion:{kind}"), None)


def _planted_limit(spec: str) -> MemoryLimit | None:
    """Returns the limit in a SPEC such as `lesion:window=60`, or None for another agent's SPEC."""
    if (kind := _limit_kind(spec)) is None:
        return None
    try:
        size = float(spec.partition("=")[2])
    except ValueError:
        size = math.nan
    if not 0 < size < math.inf or (kind == "capacity" and not size.is_integer()):
        wanted, example = ("a whole number of facts", 4) if kind == "capacity" else ("seconds", 60)
        raise UsageError(f"The policy {spec!r} needs {wanted} above 0, as in lesion:{kind}={example}.")
    return MemoryLimit(kind, size)
