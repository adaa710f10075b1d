"""Works out the `Identity` of a loaded policy, and keeps it up to date as the policy plays."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from memobench.core.batch_policy import BatchPolicy
from memobench.core.identity import LABEL_ATTRIBUTE, NAMES_MODEL, Identity, checked_label, digest
from memobench.core.policy import Policy, privileged_agent
from memobench.core.policy_spec import class_name, policy_identity, stored_name
from memobench.core.weights import PARAMETERS, digest_held
from memobench.errors import InfrastructureError

MAX_SHARE = 0.05
"""The largest share of a worker's time that goes to digesting the policy again, after the first episode."""
MAX_METADATA = 200

_SECRET = r"(api|access|private).?key|^key$|token|secret|password|auth|authorization|credentials?"
_PER_START = (
    r"time|timestamp|ts|date|started|created|uptime|elapsed|now|at|latency|pid|port|host|hostname|device|gpus?"
    r"|(harness|protocol)_version"
)
_IGNORED_KEY = re.compile(rf"(?<![a-z])({_SECRET}|{_PER_START})(?![a-z])")
_PLACE_KEY = re.compile(
    r"(?<![a-z])(url|address|ip|uuid|session|instance|connections?|requests?|nonce|node|worker|job|boot"
    r"|(server|client|process)_(id|name))(?![a-z])"
)
_UUID_OR_TIME = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")


def declared_identity(policy: str | Policy, label: str | None) -> Identity:
    """Returns what is known of a policy without loading it, reading its weights or asking its server."""
    if isinstance(policy, str):
        return Identity(label=checked_label(label), provisional=stored_name(policy).startswith("py:"))
    return Identity(label=checked_label(label) or _own_label(policy), class_name=class_name(policy))


def server_identity(policy: Policy) -> dict[str, str] | None:
    """Returns digests of the metadata of a policy's server, or None if it has none or cannot be reached.

    Secrets and what changes at each start are left out.
    """
    with suppress(InfrastructureError):
        if (metadata := policy._memobench_metadata()) is not None:
            return dict(sorted(_digests(metadata, ()))[:MAX_METADATA])
    return None


def describe_served(policy: Policy) -> dict[str, str]:
    """Returns the metadata by which a client of `memobench serve` can tell which model it has reached."""
    identity, name = IdentityTracker(policy, None).identity, policy_identity(stored_name(policy))
    described = {"policy": name}
    if identity.label:
        described["label"] = identity.label
    if identity.weights or not name.startswith("py:"):
        described["checkpoint"] = digest(identity.weights)
    return described


class IdentityTracker:
    """Tells a policy's weights from its episode state by seeing which values an episode changes."""

    def __init__(self, policy: Policy, label: str | None) -> None:
        self._policy, self._label, self._due = policy, label, 0.0
        self.identity = self._look()

    def after_episode(self) -> Identity:
        before = self.identity
        if (start := time.monotonic()) >= self._due:
            now = self._look()
            self._due = start + (time.monotonic() - start) / MAX_SHARE
            old, new = (one.weights | one.arrays | one.attributes for one in (before, now))
            # A module that appears is a model that was loaded at the first reset.
            loaded = {place for place in new.keys() - old.keys() if place.endswith(PARAMETERS)}
            changed = {place for place, _ in old.items() ^ new.items()} - loaded
            self.identity = before.joined(replace(now, state=tuple(changed)))
        if (server := server_identity(self._policy)) is not None:
            self.identity = replace(self.identity, server=server)
        return self.identity

    def _look(self) -> Identity:
        policy, own_label = self._policy, _own_label(self._policy)
        weights, arrays = ({}, {}) if privileged_agent(policy) else digest_held(policy)
        if (origin := policy._memobench_origin) and origin.inner_name:
            arrays["SPEC"] = digest(policy_identity(origin.inner_name))
        if self._label and own_label:
            arrays[LABEL_ATTRIBUTE] = digest(own_label)
        attributes = {
            name: digest(value)
            for name, value in (vars(policy) if weights else {}).items()
            if isinstance(value, str | int | float) and not _IGNORED_KEY.search(name.lower())
        }
        if isinstance(policy, BatchPolicy):
            attributes.pop("batch_size", None)
        return Identity(label=self._label or own_label, weights=weights, arrays=arrays, attributes=attributes)


def _own_label(policy: Policy) -> str | None:
    return checked_label(getattr(policy, LABEL_ATTRIBUTE), f"The policy's `{LABEL_ATTRIBUTE}`")


def _digests(value: object, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    place = ".".join(keys)[:100]
    names_model = bool(keys and NAMES_MODEL.search(keys[-1]))
    if keys and (_IGNORED_KEY.search(keys[-1]) or (_PLACE_KEY.search(keys[-1]) and not names_model)):
        return
    if len(keys) > 8:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            words = re.sub(r"[^a-z0-9]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", str(key)).lower())
            yield from _digests(item, (*keys, words))
    elif isinstance(value, list | tuple):
        yield place, digest([sorted(_digests(item, (*keys, ""))) for item in value])
    elif isinstance(value, np.ndarray | np.generic):
        yield place, digest(value.tolist())
    elif value is not None and (
        names_model or not (isinstance(value, str) and _UUID_OR_TIME.fullmatch(value))
    ):
        yield place, digest(value)
