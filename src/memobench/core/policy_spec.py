"""Loads a policy from its SPEC, the string that names it. Each kind of SPEC has a `Scheme`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from memobench.core.identity import digest
from memobench.core.policy import Origin, Policy, privileged_agent
from memobench.core.weights import digest_held
from memobench.errors import UsageError, option, unknown
from memobench.plugins import POLICY_SCHEMES

DEFAULT_TIMEOUT = 60.0
FIRST_REPLY_FACTOR = 10
MAX_TIMEOUT = 86_400.0

_CLIENTS, _FIRST_CLIENTS = "memobench.policies.clients.", "memobench.policies.dialects."
_FIRST_NAMES = {
    "Expert": "memobench.policies.expert:Expert",
    "RandomAgent": "memobench.policies.agents:Random",
    "ChoicePolicy": "memobench.learn.policy:Chooser",
    "ArmPolicy": "memobench.learn.policy:Mover",
    "FunctionPolicy": "memobench.policies.imported:FunctionPolicy",
}


class Scheme(ABC):
    """One kind of SPEC. Its methods are given SPECs with no surrounding whitespace."""

    forms: Sequence[str]
    """How such SPECs are written, for the message on an unknown one."""
    large_model = False
    """Whether each worker loads a model that may not fit twice, so that the default is one worker."""
    names_weights = False
    """Whether the stored name ends in a digest of the weights."""

    @abstractmethod
    def accepts(self, spec: str) -> bool:
        """Returns whether the SPEC is of this kind."""

    @abstractmethod
    def load(self, spec: str, timeout: float, first_timeout: float) -> Policy:
        """Returns the policy. The timeouts are seconds for each reply, and for the first."""

    @abstractmethod
    def stored_name(self, spec: str) -> str:
        """Returns the name under which a run stores and shows the policy. It holds no secret."""

    def identity(self, stored_name: str) -> str | None:
        """Returns the part of a stored name that says which policy it is, or None if that is all of it."""
        return None

    def trained_on(self, spec: str) -> dict[str, int]:
        """Returns the version of each task that the policy was trained on, by name, as far as it is known."""
        return {}

    def servers(self, spec: str) -> list[str]:
        """Returns one SPEC for each server that the SPEC lists, or the SPEC itself."""
        return [spec]

    def is_stateful(self, spec: str) -> bool:
        """Returns whether each of the SPEC's servers can hold only one episode at a time."""
        return False


def load_policy(spec: str, timeout: float = DEFAULT_TIMEOUT, *, first_timeout: float | None = None) -> Policy:
    """Loads the policy that a SPEC names.

    Args:
        spec: A built-in agent, `py:module:name`, a folder from `train`, or `DIALECT://host:port`. Of a list
            of servers the first is used. A server's client connects at `reset`.
        timeout: Seconds allowed for each reply of a server.
        first_timeout: Seconds allowed for the first reply, for which a model may have to compile. The
            default is ten times `timeout`.

    Returns:
        The policy. Call its `close` when you are done with it.

    Example:
        >>> policy = load_policy("openpi://localhost:8000?history=5")
    """
    check_timeout(timeout)
    scheme = scheme_of(spec)
    policy = scheme.load(spec.strip(), timeout, first_timeout or FIRST_REPLY_FACTOR * timeout)
    inner = policy._memobench_origin
    origin = Origin(
        scheme.stored_name(spec.strip()),
        digest(digest_held(policy).weights) if scheme.names_weights else None,
        inner and (inner.inner_name if inner.name.startswith("py:") else inner.name),
    )
    vars(policy)["_memobench_origin"] = origin  # The user's class may be frozen.
    return policy


def scheme_of(spec: str) -> Scheme:
    """Returns the first scheme that accepts the SPEC, or raises `UsageError`."""
    for scheme in _schemes():
        if scheme.accepts(spec.strip()):
            return scheme
    raise unknown("policy", spec, (form for scheme in _schemes() for form in scheme.forms))


def stored_name(policy: str | Policy) -> str:
    """Returns what `run.json` calls a policy. An object is named after its SPEC, or else its class."""
    if isinstance(policy, str):
        return scheme_of(policy).stored_name(policy.strip())
    if not isinstance(policy, Policy):
        raise UsageError(f"The policy is {policy!r}. Give a SPEC, or an instance of a subclass of Policy.")
    if (origin := policy._memobench_origin) is None:
        return class_name(policy)
    if origin.weights and (now := digest(digest_held(policy).weights)) != origin.weights:
        return f"{origin.name}+{now}"  # The weights were changed in memory.
    return origin.name


def class_name(policy: Policy) -> str:
    """Returns `py:module:Class`. Stored runs have the names that memobench's own classes had at first."""
    kind = type(privileged_agent(policy) or policy)
    module, name = kind.__module__.replace(_CLIENTS, _FIRST_CLIENTS), kind.__qualname__
    first = _FIRST_NAMES.get(name) if module.startswith("memobench.") else None
    return f"py:{first or f'{module}:{name}'}"


def is_opaque(name: str) -> bool:
    """Returns whether different models can have this stored name."""
    return name.startswith("py:") or "://" in name


def policy_identity(name: str) -> str:
    """Returns what must be equal in two stored names for their runs to be resumed or merged."""
    with suppress(UsageError):  # A stored run may name a policy that this installation cannot load.
        return next(filter(None, (scheme.identity(name) for scheme in _schemes())), name)
    return name


def check_timeout(seconds: float) -> None:
    if not 0 < seconds <= MAX_TIMEOUT:
        raise UsageError(
            f"{option('timeout')} is {seconds:g}. Give seconds above 0 and up to {MAX_TIMEOUT:g}."
        )


def _schemes() -> list[Scheme]:
    return [scheme for load in POLICY_SCHEMES for scheme in load()]
