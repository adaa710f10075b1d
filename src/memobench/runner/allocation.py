"""How many workers a run gets, where they run, and which server each talks to."""

from dataclasses import dataclass

from memobench.core.policy import Policy
from memobench.core.spec import is_stateful, public_spec, servers
from memobench.errors import UsageError, unknown
from memobench.runner.backend import Backend, InProcessBackend
from memobench.runner.process_backend import ProcessBackend, usable_cores

BACKENDS = ("local", "ray")
MAX_WORKERS = 4096


@dataclass(frozen=True)
class Allocation:
    backend: Backend
    workers: int
    specs: list[str]
    """One for each worker, then one for each spare server."""


def spec_of(policy: str | Policy) -> str:
    """An object is named after its class."""
    if isinstance(policy, str):
        return policy.strip()
    if not isinstance(policy, Policy):
        raise UsageError(f"The policy is {policy!r}. Give a SPEC, or an instance of a subclass of Policy.")
    return f"py:{type(policy).__module__}:{type(policy).__qualname__}"


def stored_name(policy: str | Policy) -> str:
    """What `run.json` calls the policy."""
    return public_spec(policy) if isinstance(policy, str) else spec_of(policy)


def check_workers(policy: str | Policy, workers: int | None, backend: str) -> None:
    if backend not in BACKENDS:
        raise unknown("--backend", backend, BACKENDS)
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UsageError(f"--workers is {workers}. Give a count from 1 to {MAX_WORKERS}.")
    if not isinstance(policy, str) and (backend != "local" or (workers or 1) > 1):
        raise UsageError(
            "A Policy object runs in this process, one episode at a time. For more workers or for Ray, "
            "give it as 'py:module:name', so that each worker can load its own."
        )


def allocate_workers(policy: str | Policy, workers: int | None, backend: str) -> Allocation:
    """The caller closes the backend."""
    spec = spec_of(policy)
    if not isinstance(policy, str):
        return Allocation(InProcessBackend(policy), 1, [spec])
    addresses = list(dict.fromkeys(servers(spec)))
    # Each worker loads its own copy of such a model, and a second copy may not fit.
    holds_model = spec.lower().startswith("py:")
    place: Backend
    if backend == "ray":
        from memobench.runner.ray_backend import RayBackend

        place = cluster = RayBackend()
        default = cluster.share_gpus(workers) if holds_model else cluster.cores
    else:
        place = ProcessBackend()
        default = 1 if holds_model else usable_cores()
    if is_stateful(spec):
        return Allocation(place, min(workers or len(addresses), len(addresses)), addresses)
    count = workers or (default if holds_model else max(default, len(addresses)))
    return Allocation(
        place, count, [addresses[i % len(addresses)] for i in range(max(count, len(addresses)))]
    )
