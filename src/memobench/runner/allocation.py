"""Decides how many workers a run gets, where they run, and which server each one uses."""

from dataclasses import dataclass

from memobench.core.policy import Policy
from memobench.core.policy_spec import scheme_of, stored_name
from memobench.errors import UsageError, option, unknown
from memobench.process_pool import usable_cores
from memobench.runner.backend import Backend, InProcessBackend
from memobench.runner.process_backend import ProcessBackend

BACKENDS = ("local", "ray")
MAX_WORKERS = 4096


@dataclass(frozen=True)
class Allocation:
    backend: Backend
    workers: int
    specs: list[str]
    """The policy SPEC of each worker, followed by one for each spare server."""
    clients: int = 0
    """For servers, how many workers there may be in all if they turn out to hold many episodes."""


def check_workers(policy: str | Policy, workers: int | None, backend: str) -> None:
    """Raises `UsageError` for a backend or a number of workers that is invalid or cannot run this policy."""
    if backend not in BACKENDS:
        raise unknown(option("backend"), backend, BACKENDS)
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UsageError(f"{option('workers')} is {workers}. Give a count from 1 to {MAX_WORKERS}.")
    if not isinstance(policy, str) and (backend != "local" or (workers or 1) > 1):
        raise UsageError(
            "A Policy object runs in this process. For more workers or for Ray, "
            "give it as 'py:module:name', so that each worker can load its own."
        )


def allocate_workers(policy: str | Policy, workers: int | None, backend: str) -> Allocation:
    """Returns the workers of a run. `workers` is None for the default. The caller closes the backend."""
    if not isinstance(policy, str):
        return Allocation(InProcessBackend(), 1, [stored_name(policy)])
    spec, scheme = policy.strip(), scheme_of(policy)
    addresses, holds_model = list(dict.fromkeys(scheme.servers(spec))), scheme.large_model
    chosen: Backend
    if backend == "ray":
        from memobench.runner.ray_backend import RayBackend

        chosen = cluster = RayBackend()
        default = cluster.share_gpus(workers) if holds_model else cluster.cores
    else:
        chosen = ProcessBackend()
        default = 1 if holds_model else usable_cores()
    count = workers or (default if holds_model else max(default, len(addresses)))
    if scheme.is_stateful(spec):
        return Allocation(chosen, min(workers or len(addresses), len(addresses)), addresses, count)
    specs = [addresses[i % len(addresses)] for i in range(max(count, len(addresses)))]
    return Allocation(chosen, count, specs)
