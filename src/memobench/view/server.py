"""The HTTP routes of `memobench view`: its two pages, and what their script asks about an episode."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import TypeVar

import msgspec
from flask import Blueprint, Response, abort

from memobench.core.scene import Camera
from memobench.errors import UsageError, warn
from memobench.local_server import serve_locally
from memobench.policies.transport.codec import encode_jpeg, encode_png
from memobench.report.episode_viewer import ListedEpisode, in_display_order
from memobench.report.html import SERVED_POLICY, served_report, served_viewer
from memobench.report.page_files import MEDIA_TYPES
from memobench.results.run import Run
from memobench.view.open_episode import OpenEpisode

MAX_OPEN = 4
"""How many episodes stay in memory. A page shows up to two."""

_T = TypeVar("_T")


class _OpenEpisodes:
    """The episodes that were asked for last. One request uses them at a time, as there is one renderer."""

    def __init__(self, runs: Sequence[Run], episodes: Sequence[ListedEpisode]) -> None:
        self._runs, self._episodes = runs, episodes
        self._open: dict[int, OpenEpisode] = {}
        self._lock = threading.Lock()

    def ask(self, place: int, question: Callable[[OpenEpisode], _T]) -> _T:
        with self._lock:
            number, record = self._episodes[place]
            episode = (
                self._open.pop(place) if place in self._open else OpenEpisode(self._runs[number], record)
            )
            self._open[place] = episode
            if len(self._open) > MAX_OPEN:
                self._open.pop(next(iter(self._open))).close()
            return question(episode)

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()


@contextmanager
def serve_viewer(runs: Sequence[Run], port: int) -> Iterator[str]:
    """Serves the viewer of `runs`, which it only reads. Yields its address, which holds a random key."""
    listed = in_display_order(runs)
    if not listed:
        raise UsageError(f"{runs[0].name} has no scored episode yet. Repeat its `memobench eval` command.")
    episodes, routes = _OpenEpisodes(runs, listed), Blueprint("view", __name__)
    viewer, report = served_viewer(runs, listed), cache(lambda: served_report(runs, listed))
    drawing = threading.Lock()  # Matplotlib's style is shared by all threads.

    @routes.get("/")
    def viewer_page() -> Response:
        return _page(viewer)

    @routes.get("/report")
    def report_page() -> Response:
        return _page(report().html)

    @routes.get("/figures/<name>.<any(pdf, svg, png):format>")
    def figure(name: str, format: str) -> Response:
        from memobench.report import run_figures  # It loads matplotlib.

        summaries = report().summaries
        if name not in run_figures.figure_names(summaries):
            abort(404)
        with drawing:
            return Response(run_figures.figure(name, summaries, format), mimetype=MEDIA_TYPES[format])

    @routes.get("/episodes/<int:place>")
    def detail(place: int) -> Response:
        return _json(episodes.ask(place, OpenEpisode.detail))

    @routes.get("/episodes/<int:place>/steps/<int:step>.jpg")
    def picture(place: int, step: int) -> Response:
        return Response(encode_jpeg(episodes.ask(place, lambda e: e.picture(step))), mimetype="image/jpeg")

    @routes.get("/episodes/<int:place>/queries/<int:number>")
    def query(place: int, number: int) -> Response:
        return _json(episodes.ask(place, lambda episode: episode.query(number)))

    @routes.get("/episodes/<int:place>/frames/<int:position>/<any(agentview, wrist):camera>.png")
    def sent_image(place: int, position: int, camera: Camera) -> Response:
        image = episodes.ask(place, lambda episode: episode.sent_image(position, camera))
        return Response(encode_png(image), mimetype="image/png")

    @routes.get("/episodes/<int:place>/actions/<int:start>/<int:stop>")
    def actions(place: int, start: int, stop: int) -> Response:
        return _json(episodes.ask(place, lambda episode: episode.actions(start, stop)))

    routes.register_error_handler(UsageError, lambda error: _refusal(str(error), 409))
    routes.register_error_handler(IndexError, lambda _: _refusal("The episode has no such part.", 404))
    with closing(episodes), serve_locally(routes, port, "view") as address:
        try:  # The first picture takes seconds, since it starts the renderer.
            episodes.ask(0, lambda episode: episode.picture(0))
        except UsageError as error:
            warn(str(error))
        yield address


def _page(html: str) -> Response:
    return Response(html, mimetype="text/html", headers={"Content-Security-Policy": SERVED_POLICY})


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


def _refusal(message: str, status: int) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")
