"""Limits the time that a local policy may take to load and to answer.

A call writes its deadline to a `CallClock`, which costs about a microsecond. Something else reads the clock:
a worker's parent process, which kills the worker, or the thread of `interrupted_when_overdue`.
"""

import mmap
import signal
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from memobench.core.policy_spec import FIRST_REPLY_FACTOR
from memobench.errors import option

LOADING = "load"
"""The name of the calls that import and build a policy. The others are named after the policy's methods."""
TICK_SECONDS = 0.1
STUCK_SECONDS = 2.0
"""A call that is still running this long after its first interruption is reported as stuck."""

_LAYOUT = struct.Struct("dd16s")
CLOCK_BYTES = _LAYOUT.size


class Overdue(BaseException):
    """Raised inside a call that has run out of time. A policy's `except Exception` does not catch it."""


class CallClock:
    """Holds the deadline of the present call in `memory`, which another process may share."""

    def __init__(self, timeout: float, memory: bytearray | mmap.mmap | None = None) -> None:
        self._timeout = timeout
        self._memory = bytearray(CLOCK_BYTES) if memory is None else memory
        self._called: set[str] = set()
        self.running = False
        self.interruption: Overdue | None = None
        """What was raised in the present call, which the policy may have caught."""

    def start(self, name: str) -> float:
        """Starts a call, and returns its seconds. Loading gets longer, as does each method's first call."""
        seconds = self._timeout if name in self._called else FIRST_REPLY_FACTOR * self._timeout
        if name != LOADING:
            self._called.add(name)
        self.running, self.interruption = True, None
        _LAYOUT.pack_into(self._memory, 0, time.monotonic() + seconds, seconds, name.encode())
        return seconds

    def stop(self) -> None:
        _LAYOUT.pack_into(self._memory, 0, 0, 0, b"")
        self.running = False

    def overdue(self) -> str | None:
        """Returns the message for a call that is past its deadline, or None."""
        data = bytes(self._memory)
        deadline, seconds, padded = _LAYOUT.unpack(data)
        # The second reading rules out one that was taken in the middle of a write.
        if not 0 < deadline < time.monotonic() or data != bytes(self._memory):
            return None
        name = padded.rstrip(b"\0").decode()
        what = "The policy did not load" if name == LOADING else f"The policy's `{name}` did not return"
        return (
            f"{what} within {seconds:g} s. Find where it hangs, or raise {option('timeout')} if it is slow."
        )


active_clock: ContextVar[CallClock | None] = ContextVar("active_clock", default=None)
"""The clock that times this thread's calls of a policy. With None they have no limit."""


@contextmanager
def timed_by(clock: CallClock | None) -> Iterator[None]:
    before = active_clock.get()
    active_clock.set(clock)
    try:
        yield
    finally:
        active_clock.set(before)


@contextmanager
def interrupted_when_overdue(clock: CallClock) -> Iterator[None]:
    """Times the calls in this block by `clock`, and raises `Overdue` in one that takes too long.

    Python can interrupt only the main thread, and not while native code runs. A call that cannot be
    interrupted is reported on stderr.
    """
    interruptible = threading.current_thread() is threading.main_thread() and sys.platform != "win32"
    done = threading.Event()

    def interrupt(*_: object) -> None:
        if message := clock.overdue():
            clock.interruption = Overdue(message)
            raise clock.interruption

    def watch() -> None:
        ticks = 0
        while not done.wait(TICK_SECONDS):
            ticks = ticks + 1 if (message := clock.overdue()) else 0
            if message and interruptible:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            if ticks == round(STUCK_SECONDS / TICK_SECONDS):
                print(f"memobench: {message} It cannot be interrupted in this process.", file=sys.stderr)

    # SIGURG is ignored by default and hardly ever used, whereas a policy may use SIGALRM itself.
    before = signal.signal(signal.SIGURG, interrupt) if interruptible else None
    threading.Thread(target=watch, name="memobench-timeout", daemon=True).start()
    try:
        with timed_by(clock):
            yield
    finally:
        done.set()
        if before is not None:
            signal.signal(signal.SIGURG, before)
