"""Parses a server's SPEC, `DIALECT://host:port[,host:port...][/path][?option=value&...]`."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from memobench.core.policy_spec import Scheme
from memobench.errors import UsageError, unknown
from memobench.policies.clients import CLIENTS
from memobench.policies.clients.base import ClientOptions, ServerPolicy
from memobench.policies.spec_options import parse_query, query_string
from memobench.policies.transport.endpoint import DEFAULT_KEY_VARIABLE, Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

MAX_SPEC_LENGTH = 20_000
CONNECTION_OPTIONS = ("tls", "key_env")

_SCHEME = r"[A-Za-z][\w+-]*://"
_USER = re.compile(r"(?<=://)[^?]*@")
_SECRET = re.compile(
    r"(?<=[?&])(?:[\w-]*(?:key|token|secret|password)=|auth\w*=|key.env=(?!\w+(?:[&,]|$)))[^&]*&?",
    re.IGNORECASE,
)
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-f:.]*:[0-9a-f:.]*", re.ASCII)
_PATH = re.compile(r"[\w/.~%:+=-]*", re.ASCII)


@dataclass(frozen=True)
class ServerSpec:
    """One or more servers that run the same model."""

    policy_type: type[ServerPolicy]
    endpoints: tuple[Endpoint, ...]
    options: ClientOptions

    def query(self, *, without: tuple[str, ...] = ()) -> str:
        """Returns the query string, with its `?`, of the options that are not at their defaults, sorted."""
        return query_string(self.options, without=without)


class ServerScheme(Scheme):
    """`DIALECT://host:port`. The dialect and its options identify the policy, and the address does not."""

    forms = tuple(f"{dialect}://host:port" for dialect in CLIENTS)

    def accepts(self, spec: str) -> bool:
        return "://" in spec

    def load(self, spec: str, timeout: float, first_timeout: float) -> ServerPolicy:
        parsed = parse_address(spec)
        endpoint = parsed.endpoints[0]
        endpoint.api_key()  # This reports a missing key before the run starts.
        return parsed.policy_type(endpoint, parsed.options, ReplyTimeout(endpoint, timeout, first_timeout))

    def stored_name(self, spec: str) -> str:
        return without_secrets(spec)

    def identity(self, stored_name: str) -> str | None:
        if not self.accepts(stored_name):
            return None
        parsed = parse_address(stored_name)
        return f"{parsed.endpoints[0].dialect}://{parsed.query(without=CONNECTION_OPTIONS)}"

    def servers(self, spec: str) -> list[str]:
        parsed = parse_address(spec)
        return [f"{endpoint}{parsed.query()}" for endpoint in parsed.endpoints]

    def is_stateful(self, spec: str) -> bool:
        return parse_address(spec).options.stateful


def without_secrets(spec: str) -> str:
    """Returns the SPEC without any user name, password or option that looks like a key."""
    return _SECRET.sub("", _USER.sub("", spec)).rstrip("?&")


def parse_address(spec: str) -> ServerSpec:
    """Parses a SPEC. A list of servers may repeat the dialect and the options for each, or give them once."""
    if len(spec) > MAX_SPEC_LENGTH:
        raise UsageError(f"The policy SPEC is longer than {MAX_SPEC_LENGTH} characters. List fewer servers.")
    if _USER.search(spec) or _SECRET.search(spec):
        raise UsageError(
            f"The SPEC {without_secrets(spec)!r} was given with a secret in it. Put the API key in the "
            f"environment variable {DEFAULT_KEY_VARIABLE}, or name another variable with key_env=NAME."
        )
    names, addresses, queries = set(), [], []
    for part in re.split(rf",\s*(?={_SCHEME})", spec.strip()):
        name, _, rest = part.partition("://")
        hosts, _, query = rest.partition("?")
        names.add(name.lower())
        addresses += [host.strip() for host in hosts.split(",")]
        queries += [query] if query else []
    if len(names) > 1:
        raise UsageError(f"The SPEC {spec!r} mixes dialects. List servers of one model, in one dialect.")
    name = names.pop()
    if name not in CLIENTS:
        raise unknown("dialect", name, CLIENTS)
    policy_type = CLIENTS[name]
    options, *others = (
        parse_query(f"{name}://", query, policy_type.options_type) for query in queries or [""]
    )
    if any(other != options for other in others):
        raise UsageError(
            f"The servers in {spec!r} have different options. Give the options once, at the end."
        )
    port = 443 if options.tls else policy_type.default_port
    endpoints = tuple(_endpoint(name, address, port, options) for address in addresses)
    for endpoint in endpoints:
        if endpoints.count(endpoint) > 1:
            raise UsageError(f"The SPEC lists {endpoint} twice. List each server once.")
    return ServerSpec(policy_type, endpoints, options)


def _endpoint(dialect: str, address: str, default_port: int, options: ClientOptions) -> Endpoint:
    try:
        url = urlsplit(f"//{address}")
        if not _HOST.fullmatch(url.hostname or "") or url.port == 0 or not _PATH.fullmatch(url.path):
            raise ValueError(address)
    except ValueError as error:
        raise UsageError(
            f"{address!r} is not a server's address. Give a host and a port from 1 to 65535, "
            f"as in {dialect}://localhost:{default_port}."
        ) from error
    return Endpoint(
        dialect=dialect,
        host=url.hostname or "",
        port=url.port or default_port,
        path=url.path.rstrip("/"),
        tls=options.tls,
        key_env=options.key_env,
    )
