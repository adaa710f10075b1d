"""Serves a Flask blueprint on loopback, only to a browser that was given its secret address."""

import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, Flask, Response, abort, request
from werkzeug.serving import WSGIRequestHandler, make_server

from memobench.errors import UsageError, option

HOST = "127.0.0.1"
MAX_BODY_BYTES = 1024
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _QuietHandler(WSGIRequestHandler):
    timeout = 10
    disable_nagle_algorithm = True

    def log(self, type: str, message: str, *args: object) -> None:
        """Logs nothing, since a page may send twenty requests a second."""


@contextmanager
def serve_locally(routes: Blueprint, port: int, command: str) -> Iterator[str]:
    """Serves `routes` from a background thread, under a random key.

    A request gets status 403 if it lacks the key, names a host other than this machine, or comes from another
    origin. It gets 413 if its body is larger than `MAX_BODY_BYTES`.

    Args:
        routes: The page's routes, relative to its address.
        port: The port on 127.0.0.1, or 0 for any free port.
        command: The subcommand that prints the address. A refusal names it.

    Yields:
        The page's address, `http://127.0.0.1:PORT/KEY/`.
    """
    check_port(port)
    key = secrets.token_urlsafe(16)
    try:  # Werkzeug would exit the process if it could not open the port itself.
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            f"Give another {option('port')}, or 0."
        ) from error
    with listener:
        app = _guarded_app(routes, key, command)
        server = make_server(HOST, port, app, True, request_handler=_QuietHandler, fd=listener.fileno())
    thread = threading.Thread(target=server.serve_forever, name=f"memobench-{command}", daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{server.socket.getsockname()[1]}/{key}/"
    finally:
        server.shutdown()
        thread.join()


def check_port(port: int) -> None:
    """Raises `UsageError` unless a server of ours could listen on a port with this number."""
    if not 0 <= port <= 65535:
        raise UsageError(f"{option('port')} is {port}. Give 1 to 65535, or 0 for any free port.")


def _guarded_app(routes: Blueprint, key: str, command: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, PROVIDE_AUTOMATIC_OPTIONS=False)
    app.register_blueprint(routes, url_prefix=f"/{key}")
    refusal = f"Open the whole address that `memobench {command}` printed.\n"

    @app.before_request
    def check_sender() -> None:
        host = request.headers.get("Host", "").lower()  # Any port is allowed, since it may be forwarded.
        local = host.partition(":")[0] in (HOST, "localhost") and request.origin in (None, f"http://{host}")
        if not (local and secrets.compare_digest(request.path[: len(key) + 2].encode(), f"/{key}/".encode())):
            abort(Response(refusal, 403, mimetype="text/plain"))
        if request.routing_exception:
            abort(Response(refusal, 404, mimetype="text/plain"))

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in HEADERS.items():  # A page may have a content security policy of its own.
            response.headers.setdefault(name, value)
        return response

    return app
