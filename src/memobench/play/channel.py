"""Where the episode and the browser meet. The screens here are all that the browser is ever sent."""

import secrets
import threading

import msgspec

POLL = 20.0
"""Seconds for which a request waits for a screen."""


class Option(msgspec.Struct, frozen=True):
    words: str
    place: tuple[float, float]
    """How far down and across the picture its target is, from 0 to 1."""


class Start(msgspec.Struct, frozen=True, tag=True):
    """An episode waits for the person to begin it."""

    instruction: str
    done: int
    planned: int


class Still(msgspec.Struct, frozen=True, tag=True):
    """One frame of the video."""

    instruction: str
    jpeg: bytes
    watching: bool


class Question(msgspec.Struct, frozen=True, tag=True):
    instruction: str
    jpeg: bytes
    options: tuple[Option, ...]


class End(msgspec.Struct, frozen=True, tag=True):
    planned: int


Screen = Start | Still | Question | End


class Turn(msgspec.Struct, frozen=True):
    number: int
    """Counts the answers so far, so that a second click cannot answer the next question."""
    screen: Screen | None


class Superseded(Exception):
    """The page has been opened again since this copy was."""


class Channel:
    """Holds one screen at a time. A frame is gone once it is fetched, so nobody can see it twice."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._screen: Screen | None = None
        self._answers = self._answer = 0
        self._viewer = secrets.token_urlsafe()

    def present(self, screen: Screen, timeout: float | None = None) -> int:
        """Wait until a frame is fetched or a question answered, and return the latest answer."""
        with self._changed:
            self._screen = screen
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._screen is None, timeout)
            return self._answer

    def admit(self) -> str:
        """The name of a newly opened page. Older ones are shut out, or they would take half the frames."""
        with self._changed:
            self._viewer = secrets.token_urlsafe()
            self._changed.notify_all()
            return self._viewer

    def fetch(self, viewer: str) -> Turn:
        with self._changed:
            self._changed.wait_for(lambda: self._screen is not None or viewer != self._viewer, POLL)
            self._check(viewer)
            turn = Turn(self._answers, self._screen)
            if isinstance(self._screen, Still | End):
                self._clear()
            return turn

    def answer(self, viewer: str, number: int, option: int) -> bool:
        """Returns whether that is an option of the open question. Starting an episode is option 0."""
        with self._changed:
            self._check(viewer)
            screen = self._screen
            count = len(screen.options) if isinstance(screen, Question) else isinstance(screen, Start)
            if number != self._answers or not 0 <= option < count:
                return False
            self._answers, self._answer = number + 1, option
            self._clear()
            return True

    def _check(self, viewer: str) -> None:
        if viewer != self._viewer:
            raise Superseded

    def _clear(self) -> None:
        self._screen = None
        self._changed.notify_all()
