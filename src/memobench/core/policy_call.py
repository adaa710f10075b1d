"""Calls a policy's own code, within its time limit, and reports what that code raises."""

import traceback
from collections.abc import Callable
from itertools import dropwhile
from pathlib import Path
from typing import TypeVar

from memobench.core.time_limit import LOADING, Overdue, active_clock
from memobench.errors import InfrastructureError, MemobenchError, UsageError

_T = TypeVar("_T")
_CALLERS = (
    f"{Path(__file__).parents[1]}/",
    "<frozen importlib",
    str(Path(traceback.__file__).parent / "importlib"),
)
"""The files whose frames are left off the top of a policy's traceback."""


def call_policy(name: str, function: Callable[..., _T], *arguments: object, spec: str = "") -> _T:
    """Returns `function(*arguments)`.

    Args:
        name: The method of the policy that this calls, or `LOADING`.
        spec: When loading, the SPEC to name in a message.

    Raises:
        MemobenchError: one that the policy raised, unchanged. Anything else becomes a `UsageError` when
            loading and otherwise an `InfrastructureError`, with the policy's traceback as a note.
    """
    clock = active_clock.get()
    try:
        if clock is None or clock.running:
            return function(*arguments)
        try:
            clock.start(name)
            result = function(*arguments)
        finally:
            clock.stop()
        if clock.interruption:  # What a bare `except` returns in place of an answer must not be scored.
            raise clock.interruption
        return result
    except (MemobenchError, KeyboardInterrupt):
        raise
    except BaseException as error:  # This includes `sys.exit` and asyncio's cancellations.
        if isinstance(error, Overdue) and clock is not None and clock.running:
            raise  # The outermost call reports it.
        failure = _explain(error, name, spec)
        failure.add_note(traceback_text(error))
        raise failure from error


def traceback_text(error: BaseException) -> str:
    """Returns an exception as Python prints it, from the first frame that is not memobench's."""
    report = traceback.TracebackException.from_exception(error)
    if theirs := list(dropwhile(lambda frame: frame.filename.startswith(_CALLERS), report.stack)):
        report.stack[:] = [frame for frame in theirs if not frame.filename.endswith("core/time_limit.py")]
    return "".join(report.format()).rstrip().encode(errors="backslashreplace").decode()


def _explain(error: BaseException, name: str, spec: str) -> MemobenchError:
    if isinstance(error, Overdue):
        return InfrastructureError(str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({place.filename}, line {place.lineno})"
    what = f"raised {type(error).__name__}: {error}{where}."
    if isinstance(error, SystemExit):
        what += " A policy must not call `sys.exit`."
        if Path(place.filename).name == "argparse.py":
            what += " It is given no command-line arguments, so each of its own needs a default."
    elif isinstance(error, EOFError) and "input(" in (place.line or ""):
        what += " A policy cannot read the keyboard: its stdin is empty."
    what = what.encode(errors="backslashreplace").decode()
    if name == LOADING:
        return UsageError(f"Loading {spec} {what} Fix that and try again.")
    return InfrastructureError(f"The policy {what}")
