"""A websocket client that sends no pings, and has a timeout for each message."""

import contextlib
import logging
import socket
from collections.abc import Iterator
from functools import partial

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from memobench.errors import InfrastructureError
from memobench.policies.transport.codec import Message, pack, unpack
from memobench.policies.transport.endpoint import MAX_REPLY_BYTES, Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout, Watchdog

# Every error is reported in a message of our own, so the library's tracebacks would only repeat it.
SILENT_LOGGER = logging.Logger("memobench.websockets", logging.CRITICAL)


class ConnectionLost(InfrastructureError):
    """The server closed the connection without saying why."""


class WebSocketClient:
    """Exchanges msgpack messages with a server.

    Any error closes the connection, so that a late reply is never mistaken for the next one.
    """

    def __init__(self, endpoint: Endpoint, timeout: ReplyTimeout, *, text_keys: bool = False) -> None:
        self.endpoint = endpoint
        self._timeout = timeout
        self._text_keys = text_keys
        self._connection: ClientConnection | None = None
        self._stack = contextlib.ExitStack()

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def open(self) -> None:
        self.close()
        key = self.endpoint.api_key()
        with self._close_on_error():
            self._connection = self._stack.enter_context(
                connect(
                    self.endpoint.url("ws"),
                    ssl=self.endpoint.tls_context(),
                    additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                    proxy=True if self.endpoint.proxied else None,
                    compression=None,
                    max_size=MAX_REPLY_BYTES,
                    # Inference blocks these servers' event loops, so they can answer neither a ping nor,
                    # while another client's first request compiles, a handshake.
                    ping_interval=None,
                    open_timeout=self._timeout.seconds,
                    close_timeout=0.2,
                    logger=SILENT_LOGGER,
                )
            )
        # The library has no deadline for sending, and a hung server stops reading.
        self._watchdog = Watchdog(partial(_shut_down, self._connection.socket))
        self._stack.callback(self._watchdog.stop)

    def send(self, message: Message) -> None:
        connection, data = self._require_connection(), pack(message, text_keys=self._text_keys)
        with self._close_on_error(), self._watchdog.deadline(self._timeout.seconds):
            connection.send(data)

    def receive(self) -> Message:
        with self._close_on_error():
            data = self._require_connection().recv(self._timeout.seconds)
            if isinstance(data, str):
                raise self.endpoint.reported(data)
            try:
                return unpack(data)
            except ValueError as error:
                raise self.endpoint.error(
                    f"sent a reply that cannot be read ({self.endpoint.quote(error)}). Check the dialect."
                ) from error

    def exchange(self, message: Message, frames: int = 0) -> Message:
        """Returns the reply to a message. It may take longer if that holds many `frames` of history."""
        with self._timeout.for_history(frames):
            self.send(message)
            return self.receive()

    def end_first_timeout(self) -> None:
        """Switches to the normal timeout. Call it once the model has answered its first query."""
        self._timeout.first = False

    def close(self) -> None:
        self._connection = None
        self._stack.close()

    def _require_connection(self) -> ClientConnection:
        if self._connection is None:
            raise ConnectionLost(f"There is no connection to {self.endpoint}. Call reset first.")
        return self._connection

    @contextlib.contextmanager
    def _close_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | EOFError | WebSocketException):
                raise self._translate_error(error) from error
            raise

    def _translate_error(self, error: Exception) -> Exception:
        if isinstance(error, TimeoutError):
            return self._timeout.expired()
        if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
            text = bytes(error.response.body).decode(errors="replace")
            return self.endpoint.unauthorised(error.response.status_code, text)
        sent = error.sent if isinstance(error, ConnectionClosed) else None
        if sent and sent.code == CloseCode.MESSAGE_TOO_BIG:
            return self.endpoint.oversized()
        self._timeout.first = True  # A server that is started again has to compile again.
        if isinstance(error, ConnectionClosed):
            return ConnectionLost(
                f"The server at {self.endpoint} closed the connection ({self.endpoint.quote(error)}). "
                "Look at its log, and start it again if it has stopped."
            )
        return self.endpoint.unreachable(error)


def _shut_down(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
