"""Asks a run's servers, or its `py:` policy, which model they are, without playing an episode."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from memobench.core.identity import Identity
from memobench.core.identity_tracker import server_identity
from memobench.core.policy import Policy
from memobench.core.policy_spec import load_policy, scheme_of, stored_name
from memobench.errors import MemobenchError
from memobench.results.plan import WorkerSetup
from memobench.runner.allocation import allocate_workers
from memobench.runner.job import Job
from memobench.runner.scheduler import Scheduler

ASK_SECONDS = 5.0
"""A server that takes longer is compared only once it has played an episode."""


def servers_of(policy: str | Policy) -> list[str]:
    """Returns the SPEC of each server that a policy uses, which may be none."""
    if "://" not in (name := stored_name(policy)):
        return []
    return scheme_of(name).servers(name)[: None if isinstance(policy, str) else 1]


def ask_servers(specs: list[str]) -> dict[str, Identity]:
    """Returns what each server that can be reached says about itself."""

    def ask(spec: str) -> dict[str, str] | None:
        with suppress(MemobenchError), closing(load_policy(spec, first_timeout=ASK_SECONDS)) as client:
            return server_identity(client)
        return None

    with ThreadPoolExecutor() as pool:
        answers = zip(specs, pool.map(ask, specs), strict=True)
        return {spec: Identity(server=one, provisional=True) for spec, one in answers if one is not None}


def load_and_identify(
    policy: str | Policy, make_job: Callable[[str], Job[Any]], backend: str
) -> Identity | None:
    """Loads the policy in one worker, and returns its identity, or None if it cannot be loaded here."""
    with suppress(MemobenchError):
        allocation = allocate_workers(policy, 1, backend)
        with closing(allocation.backend):
            event = next(Scheduler([], [make_job(allocation.specs[0])], 1, allocation.backend).run())
            return event.identity if isinstance(event, WorkerSetup) else None
    return None
