"""Limits a local policy's calls in the doctor's own process, even where they cannot be interrupted."""

import faulthandler
from contextlib import AbstractContextManager, nullcontext

from memobench.core.policy_spec import scheme_of
from memobench.core.time_limit import STUCK_SECONDS, CallClock, interrupted_when_overdue
from memobench.policies.server_spec import ServerScheme

STDERR = 2


class _ExitingClock(CallClock):
    """If a call outlasts its interruption, as native code does, this prints the stack and exits with 1."""

    def start(self, name: str) -> float:
        seconds = super().start(name)
        faulthandler.dump_traceback_later(seconds + 2 * STUCK_SECONDS, file=STDERR, exit=True)
        return seconds

    def stop(self) -> None:
        super().stop()
        faulthandler.cancel_dump_traceback_later()


def limited_calls(spec: str, timeout: float) -> AbstractContextManager[None]:
    """Returns a context in which `timeout` limits a local policy. A server's client has its own limit."""
    if isinstance(scheme_of(spec), ServerScheme):
        return nullcontext()
    return interrupted_when_overdue(_ExitingClock(timeout))
