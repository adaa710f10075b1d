"""Where the episode and the browser meet. The screens here are all that the browser is ever sent."""

import secrets
import threading

import msgspec

POLL_SECONDS = 20.0
"""Seconds for which a request waits for a screen."""


class ScreenOption(msgspec.Struct, frozen=True):
    words: str
    position: tuple[float, float]
    """How far down and across the picture its target is, from 0 to 1."""


class StartScreen(msgspec.Struct, frozen=True, tag=True):
    """An episode waits for the person to begin it."""

    instruction: str
    done: int
    planned: int


class FrameScreen(msgspec.Struct, frozen=True, tag=True):
    """One frame of the video."""

    instruction: str
    jpeg: bytes
    watching: bool


class ChoiceScreen(msgspec.Struct, frozen=True, tag=True):
    instruction: str
    jpeg: bytes
    options: tuple[ScreenOption, ...]


class EndScreen(msgspec.Struct, frozen=True, tag=True):
    planned: int


Screen = StartScreen | FrameScreen | ChoiceScreen | EndScreen


class ScreenUpdate(msgspec.Struct, frozen=True):
    number: int
    """Counts the answers so far, so that a second click cannot answer the next question."""
    screen: Screen | None


class PageReplaced(Exception):
    """The page has been opened again since this copy was."""


class Channel:
    """Holds one screen at a time. A frame is gone once it is fetched, so nobody can see it twice."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._screen: Screen | None = None
        self._answers = self._answer = 0
        self._page_id = secrets.token_urlsafe()

    def present(self, screen: Screen, timeout: float | None = None) -> int:
        """Wait until a frame is fetched or a question answered, and return the latest answer."""
        with self._changed:
            self._screen = screen
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._screen is None, timeout)
            return self._answer

    def register_page(self) -> str:
        """The name of a newly opened page. Older ones are shut out, or they would take half the frames."""
        with self._changed:
            self._page_id = secrets.token_urlsafe()
            self._changed.notify_all()
            return self._page_id

    def fetch(self, page_id: str) -> ScreenUpdate:
        with self._changed:
            self._changed.wait_for(lambda: self._screen is not None or page_id != self._page_id, POLL_SECONDS)
            self._check(page_id)
            update = ScreenUpdate(self._answers, self._screen)
            if isinstance(self._screen, FrameScreen | EndScreen):
                self._clear()
            return update

    def answer(self, page_id: str, number: int, option: int) -> bool:
        """Returns whether that is an option of the open question. Starting an episode is option 0."""
        with self._changed:
            self._check(page_id)
            screen = self._screen
            count = (
                len(screen.options) if isinstance(screen, ChoiceScreen) else isinstance(screen, StartScreen)
            )
            if number != self._answers or not 0 <= option < count:
                return False
            self._answers, self._answer = number + 1, option
            self._clear()
            return True

    def _check(self, page_id: str) -> None:
        if page_id != self._page_id:
            raise PageReplaced

    def _clear(self) -> None:
        self._screen = None
        self._changed.notify_all()
