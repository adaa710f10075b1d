"""From a policy SPEC, as given to `--policy`, to a policy."""

from memobench.core.policy import Policy
from memobench.errors import unknown
from memobench.learn.policy_spec import PREFIX, TrainedFolder, trained_folder
from memobench.policies.clients import CLIENTS
from memobench.policies.python_policy import import_policy
from memobench.policies.server_spec import CONNECTION_OPTIONS, ServerSpec, parse_address, without_secrets
from memobench.policies.transport.timeouts import (
    DEFAULT_TIMEOUT,
    FIRST_REPLY_FACTOR,
    ReplyTimeout,
    check_timeout,
)


def load_policy(spec: str, timeout: float = DEFAULT_TIMEOUT, *, first_timeout: float | None = None) -> Policy:
    """The policy that `spec` names. A server's client connects at `reset`; of a list, it takes the first.

    `timeout` is the seconds allowed for a server's reply. The first reply, for which a model may have
    to compile, gets `first_timeout`: by default ten times as long.
    """
    check_timeout(timeout)
    if address := _address(spec):
        endpoint = address.endpoints[0]
        endpoint.api_key()  # A missing key is better said before a run starts.
        patience = ReplyTimeout(endpoint, timeout, first_timeout or FIRST_REPLY_FACTOR * timeout)
        return address.policy_type(endpoint, address.options, patience)
    if folder := _folder(spec):
        return folder.load()
    name = policy_identity(spec)
    if name.startswith("py:"):
        return import_policy(name)

    from memobench.envs.native.agents import AGENTS  # These load the simulator.

    if name not in AGENTS:
        others = ["py:module:name", "a folder made by train", *(f"{d}://host:port" for d in CLIENTS)]
        raise unknown("policy", spec, [*AGENTS, *others])
    return AGENTS[name]()


def servers(spec: str) -> list[str]:
    """One SPEC for each server of a comma-separated list, or the SPEC itself if it names no server."""
    address = _address(spec)
    return [f"{endpoint}{address.query()}" for endpoint in address.endpoints] if address else [spec]


def is_stateful(spec: str) -> bool:
    """Whether each of the SPEC's servers can hold only one live episode."""
    address = _address(spec)
    return address is not None and address.options.stateful


def public_spec(spec: str) -> str:
    """The SPEC as it may be stored and shown."""
    if folder := _folder(spec):
        return folder.name
    return without_secrets(spec.strip()) if "://" in spec else policy_identity(spec)


def policy_identity(spec: str) -> str:
    """What must be equal to resume or merge runs: the dialect and its options, but not where it runs."""
    if address := _address(spec):
        return f"{address.endpoints[0].dialect}://{address.query(without=CONNECTION_OPTIONS)}"
    spec = spec.strip()
    if spec.startswith(PREFIX):  # As `public_spec` gives it. The folder's name does not count.
        return f"{PREFIX}@{spec.rpartition('@')[2]}"
    return f"py:{spec[3:]}" if spec[:3].lower() == "py:" else spec.lower()


def _folder(spec: str) -> TrainedFolder | None:
    """A folder with the name of a built-in agent is given as ./NAME."""
    word = spec.strip().lower()
    if "://" in word or word in ("expert", "random") or word.startswith(("py:", "lesion:")):
        return None
    return trained_folder(spec)


def _address(spec: str) -> ServerSpec | None:
    return parse_address(spec) if "://" in spec else None
