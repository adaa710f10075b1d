"""`memobench serve`: serves a local policy over openpi's or RoboMME's websocket protocol."""

import hmac
import http
import ssl
import sys
import traceback
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from numpy.typing import ArrayLike
from websockets.asyncio.server import ServerConnection
from websockets.asyncio.server import serve as listen
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from memobench.core.batch_policy import BatchPolicy, batch_size_of
from memobench.core.identity_tracker import describe_served
from memobench.core.policy import ActionMode, Observation, Policy, privileged_agent
from memobench.core.settings_check import has_method
from memobench.errors import UsageError, no_effect, option, unknown, warn
from memobench.local_server import check_port
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.openpi_family import BATCH_KEY, MEMOBENCH_KEY, PIECES_KEY, RECORD_KEY
from memobench.policies.policy_host import BatchHost, PolicyHost
from memobench.policies.server_protocols import HANDLERS, ProtocolHandler
from memobench.policies.transport.codec import pack, unpack
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.websocket import SILENT_LOGGER

MAX_REQUEST_BYTES = 1 << 30


def serve(
    policy: Policy,
    *,
    host: str,
    port: int,
    protocol: str | None,
    certificate: Path | None,
    ready: Callable[[str], None],
    batch_size: int | None = None,
) -> None:
    """Serves a policy until interrupted.

    Args:
        policy: A local policy.
        host: The address to listen on.
        port: The port to listen on, or 0 for any free port.
        protocol: `openpi` or `robomme`. None picks `robomme` for joint actions, and otherwise `openpi`.
        certificate: A PEM file with a certificate and its private key, or None for no TLS.
        ready: Called once the port is open, with the SPEC that reaches the policy.
        batch_size: For a `BatchPolicy`, the most episodes in one call, in place of its own `batch_size`.
    """
    protocol = protocol or ("robomme" if policy.action_mode == "joint" else "openpi")
    if protocol not in HANDLERS:
        raise unknown(option("protocol"), protocol, HANDLERS)
    check_port(port)
    handler_type = HANDLERS[protocol]
    served = describe_served(policy)
    if (agent := privileged_agent(policy)) and not agent.reads_event_log:
        policy = _RandomChunks(handler_type.default_action_mode)
    _check_servable(policy, protocol)
    size = batch_size_of(policy, batch_size)
    if batch_size and not size:
        warn(no_effect("batch_size", "this policy plays one episode at a time"))
    policy_host = BatchHost(policy, size) if size and isinstance(policy, BatchPolicy) else PolicyHost(policy)
    tls = _tls(certificate) if certificate else None
    endpoint = Endpoint(dialect=protocol, host=host, port=port, tls=bool(tls))
    key = endpoint.api_key()

    def authenticate(connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(http.HTTPStatus.OK, "OK\n")
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if key and not hmac.compare_digest(given, f"Api-Key {key}".encode()):
            return connection.respond(http.HTTPStatus.UNAUTHORIZED, "Send the API key.\n")
        return None

    async def run() -> None:
        try:
            server = await listen(
                lambda connection: _handle_connection(connection, handler_type, policy_host, served),
                host,
                port,
                ssl=tls,
                process_request=authenticate,
                origins=[None],  # A web page in the user's browser could otherwise reach a loopback port.
                compression=None,
                max_size=MAX_REQUEST_BYTES,
                ping_interval=None,
                close_timeout=1,
                logger=SILENT_LOGGER,
            )
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", error)
            raise UsageError(
                f"Cannot listen on {host}:{port} ({cause}). "
                f"Choose another {option('port')} or {option('host')}."
            ) from error
        async with server:
            bound = next(iter(server.sockets)).getsockname()[1]
            ready(_spec(replace(endpoint, port=bound), handler_type(policy_host.shared)))
            await server.serve_forever()

    policy_host.run(run())


async def _handle_connection(
    connection: ServerConnection,
    handler_type: type[ProtocolHandler],
    host: PolicyHost,
    served: dict[str, str],
) -> None:
    """Answers one client's requests."""
    with host.connection() as (shared, call), suppress(ConnectionClosed):
        handler = handler_type(shared)
        greeting = {MEMOBENCH_KEY: handler.requirements(), "served": served, PIECES_KEY: True}
        greeting[BATCH_KEY] = host.batch_size
        await connection.send(pack(greeting | {RECORD_KEY: handler.policy._memobench_wants_record()}))
        async for data in connection:
            try:
                if isinstance(data, str):
                    raise UsageError("The request is text. Send a binary msgpack map.")
                reply = pack(await call(partial(handler.answer, unpack(data))))
            except Exception as error:  # As in openpi, the client gets the error and the server goes on.
                report = str(error) if isinstance(error, UsageError) else traceback.format_exc()
                print(report, file=sys.stderr)
                await connection.send(report.encode(errors="replace").decode())
                await connection.close(CloseCode.INTERNAL_ERROR)
                return
            await connection.send(reply)


class _RandomChunks(Policy):
    """The `random` agent for a server. A server has no episode key, so the robot's state is the seed."""

    def __init__(self, action_mode: ActionMode) -> None:
        self.action_mode = action_mode

    def act(self, observation: Observation) -> ArrayLike:
        joint = self.action_mode == "joint"
        state = observation.joints if joint else observation.state
        rng = np.random.default_rng(zlib.crc32(state.tobytes()))
        chunk = rng.uniform(-1, 1, (50, 8 if joint else 7))
        if joint:
            chunk[:, :7] = observation.joints[:7] + 0.05 * chunk[:, :7]
        return chunk


def _check_servable(policy: Policy, protocol: str) -> None:
    if isinstance(policy, ServerPolicy):
        raise UsageError(
            f"{policy.endpoint} is a server already. Give a local policy, such as py:module:name."
        )
    if privileged_agent(policy):
        raise UsageError(
            "The expert and the lesions read the simulator's event log, which no protocol carries. "
            "Serve random or py:module:name."
        )
    if not has_method(policy, "act") and not has_method(policy, "choose"):
        raise UsageError("This policy has neither `act` nor `choose`. Write one of them.")
    if not has_method(policy, "act") and protocol != "openpi":
        raise UsageError(
            "This policy has no `act`, and only the openpi protocol can carry choices. Use that."
        )
    if protocol == "robomme" and policy.history and "wrist" in policy.history_cameras:
        print("RoboMME's protocol has no wrist images in its history, so they will be None.", file=sys.stderr)


def _tls(certificate: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, password="")
    except OSError as error:
        raise UsageError(
            f"{option('certificate', str(certificate))} cannot be used ({error.strerror}). "
            "Give one PEM file with the certificate and its unencrypted private key."
        ) from error
    return context


def _spec(endpoint: Endpoint, handler: ProtocolHandler) -> str:
    """Returns the SPEC that a client needs, with only the options that differ from their defaults."""
    defaults = {"actions": handler.default_action_mode, "history": 0, "tls": False}
    wanted = handler.requirements() | {"tls": endpoint.tls}
    del wanted["dialect"]
    query = {name: str(value).lower() for name, value in wanted.items() if defaults.get(name) != value}
    return f"{endpoint}?{urlencode(query)}".rstrip("?")
