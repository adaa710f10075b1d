"""A ZeroMQ request socket that has a timeout for each reply, and notices a server that is absent or dies."""

import zmq

from memobench.errors import UsageError
from memobench.policies.transport.endpoint import MAX_REPLY_BYTES, Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

_LOST = zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED | zmq.EVENT_CONNECT_RETRIED


class ZeromqClient:
    """Exchanges bytes with a REP socket.

    Any error closes the socket, so that a late reply is never mistaken for the next one. Left alone, ZeroMQ
    would reconnect in silence, and wait for a reply that a restarted server never sends.
    """

    def __init__(self, endpoint: Endpoint, timeout: ReplyTimeout) -> None:
        if endpoint.tls or endpoint.path:
            raise UsageError(
                f"{endpoint.dialect}:// has neither TLS nor a path. Give only a host and a port, and reach a "
                "distant server through an SSH tunnel."
            )
        self._endpoint, self._timeout = endpoint, timeout
        self._context: zmq.Context[zmq.Socket[bytes]] | None = None

    def exchange(self, request: bytes) -> bytes:
        try:
            if self._context is None:
                self._open()
            self._socket.send(request, zmq.NOBLOCK)
            return self._receive()
        except BaseException as error:
            self.close()
            if isinstance(error, zmq.ZMQError):
                raise self._endpoint.unreachable(error) from error
            raise

    def close(self) -> None:
        context, self._context = self._context, None
        if context is not None:
            self._socket.disable_monitor()
            context.destroy(linger=0)

    def _open(self) -> None:
        self._context, self._replied = zmq.Context(), False
        self._socket = self._context.socket(zmq.REQ)
        self._socket.ipv6 = ":" in self._endpoint.host
        self._socket.maxmsgsize = MAX_REPLY_BYTES
        self._monitor = self._socket.get_monitor_socket(_LOST)
        self._socket.connect(f"tcp://{self._endpoint.location}")

    def _receive(self) -> bytes:
        seconds = self._timeout.seconds
        ready, _, _ = zmq.select([self._socket, self._monitor], [], [], seconds)
        if self._socket in ready:
            self._replied = True
            return b"".join(self._socket.recv_multipart())
        if not ready:
            raise self._timeout.expired()
        self._timeout.first = True  # A server that is started again has to compile again.
        if not self._replied:
            raise self._endpoint.unreachable("the connection was refused or closed")
        raise self._endpoint.error(
            f"closed the connection, or sent a reply of more than {MAX_REPLY_BYTES >> 20} MiB. "
            "Look at its log, and start it again if it has stopped."
        )
