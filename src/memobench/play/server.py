"""Serves the page on loopback, to the holder of its address and to no other site."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.resources import files
from socketserver import TCPServer, ThreadingMixIn

import msgspec

from memobench.errors import UsageError
from memobench.play.channel import Channel, PageReplaced
from memobench.policies.transport.endpoint import check_port

HOST = "127.0.0.1"
HOST_NAMES = (HOST, "localhost")
MAX_BODY = 1024
FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Request(msgspec.Struct):
    page_id: str = ""
    number: int = -1
    option: int = -1


class _Server(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, channel: Channel, port: int) -> None:
        self.channel, self.key = channel, secrets.token_urlsafe(16)
        super().__init__((HOST, port), _Handler)

    def server_bind(self) -> None:
        """Without `HTTPServer`'s look-up of the host's name, which can take seconds."""
        TCPServer.server_bind(self)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed or reloaded.
            super().handle()

    def do_GET(self) -> None:
        route = self._route()
        if route not in FILES:
            return self._refuse(route)
        name, kind = FILES[route]
        return self._reply(HTTPStatus.OK, (files(__package__) / name).read_bytes(), kind)

    def do_POST(self) -> None:
        route, channel = self._route(), self.server.channel
        if route not in ("join", "next", "answer"):
            return self._refuse(route)
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= MAX_BODY:
                return self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            request = msgspec.json.decode(self.rfile.read(length), type=_Request)
            reply: object
            if route == "join":
                reply = channel.register_page()
            elif route == "next":
                reply = channel.fetch(request.page_id)
            else:
                reply = channel.answer(request.page_id, request.number, request.option)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return self._reply(HTTPStatus.BAD_REQUEST)
        except PageReplaced:
            return self._reply(HTTPStatus.CONFLICT)
        return self._reply(HTTPStatus.OK, msgspec.json.encode(reply), "application/json")

    def log_message(self, format: str, *args: object) -> None:
        """Twenty requests a second are no news."""

    def _route(self) -> str | None:
        """What follows the key, or None for a stranger. Any port will do, since it may be a forwarded one."""
        host = self.headers.get("Host", "").lower()
        key, slash, route = self.path.removeprefix("/").partition("/")
        ours = host.partition(":")[0] in HOST_NAMES and self.headers.get("Origin") in (None, f"http://{host}")
        return (
            route
            if ours and slash and secrets.compare_digest(key.encode(), self.server.key.encode())
            else None
        )

    def _refuse(self, route: str | None) -> None:
        status = HTTPStatus.FORBIDDEN if route is None else HTTPStatus.NOT_FOUND
        self._reply(status, b"Open the whole address that `memobench play` printed.\n")

    def _reply(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
        self.send_response(status)
        for name, value in (HEADERS | {"Content-Type": f"{kind}; charset=utf-8"}).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(channel: Channel, port: int) -> Iterator[str]:
    """Yields the page's address, which holds a random key."""
    check_port(port)
    try:
        server = _Server(channel, port)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {error.strerror}. Give another --port, or 0."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, name="memobench-play", daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_address[1]}/{server.key}/"
        finally:
            server.shutdown()
            channel.register_page()  # Lets go of a request that still waits for a screen.
