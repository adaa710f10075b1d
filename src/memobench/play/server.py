"""The HTTP routes of the play page: its files, and the four calls that its script makes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files

import msgspec
from flask import Blueprint, Response, abort, request

from memobench.local_server import serve_locally
from memobench.play.channel import Channel, PageReplaced, ServerStopped

CONTENT_TYPES = {"page.html": "text/html", "page.js": "text/javascript", "page.css": "text/css"}


class _PageRequest(msgspec.Struct):
    page_id: str = ""
    number: int = -1
    option: int = -1


@contextmanager
def serve_page(channel: Channel, port: int) -> Iterator[str]:
    """Serves the page that shows the screens of `channel`. Yields its address, which holds a random key."""
    routes = Blueprint("play", __name__)

    @routes.get("/")
    @routes.get("/<any(page.js, page.css):name>")
    def page_file(name: str = "page.html") -> Response:
        return Response((files(__package__) / name).read_bytes(), mimetype=CONTENT_TYPES[name])

    @routes.get("/theme.css")
    def theme() -> Response:
        css = files("memobench.report") / "templates" / "styles" / "theme.css"
        return Response(css.read_bytes(), mimetype="text/css")

    @routes.post("/join")
    def join() -> Response:
        _read_body()
        return _json(channel.register_page())

    @routes.post("/next")
    def next_screen() -> Response:
        return _json(channel.fetch(_read_body().page_id))

    @routes.post("/answer")
    def answer() -> Response:
        body = _read_body()
        return _json(channel.answer(body.page_id, body.number, body.option))

    @routes.post("/status")
    def status() -> Response:
        return _json(channel.status(_read_body().page_id))

    routes.register_error_handler(ServerStopped, lambda _: Response(status=410))
    routes.register_error_handler(PageReplaced, lambda _: Response(status=409))
    with serve_locally(routes, port, "play") as address, closing(channel):
        yield address


def _read_body() -> _PageRequest:
    try:
        return msgspec.json.decode(request.get_data(), type=_PageRequest)
    except (ValueError, msgspec.DecodeError, RecursionError):
        abort(400)


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")
