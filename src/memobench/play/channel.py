"""Passes screens from the episode's thread to the web page, and answers back.

The screens defined here are all that the page is ever sent.
"""

import secrets
import threading
from typing import Literal

import msgspec

POLL_SECONDS = 20.0
"""How long a request waits for a screen before it returns without one."""


class ScreenOption(msgspec.Struct, frozen=True):
    words: str
    position: tuple[float, float]
    """How far down and across the image the option's target is, each from 0 to 1."""


class StartScreen(msgspec.Struct, frozen=True, tag=True):
    """Waits for the person to start an episode."""

    instruction: str


class FrameScreen(msgspec.Struct, frozen=True, tag=True):
    """One frame of the video."""

    instruction: str
    jpeg: bytes
    phase: Literal["before", "watching", "acting"]
    """`before` is the scene's first frame, which is held for a moment before the video starts."""


class ChoiceScreen(msgspec.Struct, frozen=True, tag=True):
    """Asks the person to pick one of a checkpoint's options."""

    instruction: str
    jpeg: bytes
    options: tuple[ScreenOption, ...]


class EndScreen(msgspec.Struct, frozen=True, tag=True):
    """Says that all the planned episodes are done."""

    score: str


Screen = StartScreen | FrameScreen | ChoiceScreen | EndScreen


class ScreenUpdate(msgspec.Struct, frozen=True):
    number: int
    """The number of answers so far.

    An answer must repeat it, so a second click cannot answer the next screen.
    """
    screen: Screen | None
    progress: tuple[int, int]
    """The numbers of episodes done and planned."""


class PageReplaced(Exception):
    """The request comes from a page that a newer one has replaced."""


class ServerStopped(Exception):
    """The request was still waiting when the session ended."""


class Channel:
    """Holds one screen at a time.

    A frame is removed once it is fetched, so nobody can see the video twice. A page shows that it has drawn
    a frame by asking for the next screen. If a new page replaces it before then, that page gets the frame.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._screen: Screen | None = None
        self._answers = self._answer = 0
        self._page_id = secrets.token_urlsafe()
        self._undrawn: FrameScreen | None = None
        self._resend = self._closed = False
        self.progress = 0, 0
        """The numbers of episodes done and planned."""

    def present(self, screen: Screen, timeout: float | None = None) -> int:
        """Shows a screen until it is answered, or fetched if it needs no answer. Returns the last answer."""
        with self._changed:
            self._screen = screen
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._screen is None, timeout)
            return self._answer

    def register_page(self) -> str:
        """Returns the id of a newly opened page.

        Older pages are refused from now on, or they would take half of the frames.
        """
        with self._changed:
            self._page_id, self._resend = secrets.token_urlsafe(), self._undrawn is not None
            self._changed.notify_all()
            return self._page_id

    def close(self) -> None:
        """Ends the session, and releases the requests that are waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def status(self, page_id: str) -> Literal["open", "replaced", "stopped"]:
        """Says whether a page is still in use, after waiting up to `POLL_SECONDS` for that to end."""
        with self._changed:
            self._changed.wait_for(lambda: self._ended(page_id), POLL_SECONDS)
            return "stopped" if self._closed else "open" if page_id == self._page_id else "replaced"

    def fetch(self, page_id: str) -> ScreenUpdate:
        """Returns the current screen, after waiting up to `POLL_SECONDS` for one."""
        with self._changed:
            self._check(page_id)
            if self._resend:
                self._resend = False
                return ScreenUpdate(self._answers, self._undrawn, self.progress)
            self._undrawn = None
            self._changed.wait_for(lambda: self._screen is not None or self._ended(page_id), POLL_SECONDS)
            self._check(page_id)
            update = ScreenUpdate(self._answers, self._screen, self.progress)
            if isinstance(self._screen, FrameScreen):
                self._undrawn = self._screen
            if isinstance(self._screen, FrameScreen | EndScreen):
                self._clear()
            return update

    def answer(self, page_id: str, number: int, option: int) -> bool:
        """Records an answer, and returns whether it fits the current screen. Starting is option 0."""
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

    def _ended(self, page_id: str) -> bool:
        return self._closed or page_id != self._page_id

    def _check(self, page_id: str) -> None:
        if self._closed:
            raise ServerStopped
        if page_id != self._page_id:
            raise PageReplaced

    def _clear(self) -> None:
        self._screen = None
        self._changed.notify_all()
