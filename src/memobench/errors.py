"""The errors, classed by whose fault they are, and the wording that their messages share."""

import difflib
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_as_flags = False


class MemobenchError(Exception):
    """The base of memobench's errors. The message gives the cause and the remedy."""


class UsageError(MemobenchError):
    """Wrong usage or bad input. A command exits with 2.

    Args:
        field: The argument or setting that is at fault, such as `replan`, where a caller needs to know.
    """

    def __init__(self, *args: object, field: str | None = None) -> None:
        super().__init__(*args)
        self.field = field


class PolicyError(MemobenchError):
    """The policy's fault, such as a NaN action. The episode is scored as a `policy_error`."""


class InfrastructureError(MemobenchError):
    """A lost connection, a timeout or an exception in the model. The episode is retried and never scored."""


class BenchmarkError(MemobenchError):
    """A fault in memobench or in a task. The run stops."""


def option(field: str, value: object = None) -> str:
    """Names an argument, with a value if one is given, as the user would type it.

    `option("max_steps", 5)` is `max_steps=5` for a Python caller, and `--max-steps 5` within `flag_wording`.
    Call it when the message is made, not at import.
    """
    if not _as_flags:
        return f"`{field}`" if value is None else f"`{field}={value!r}`"
    flag = f"--{field.replace('_', '-')}"
    if value is None or value is True:
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, tuple) else value}"


@contextmanager
def flag_wording(enabled: bool = True) -> Iterator[None]:
    """Makes `option` word arguments as command-line flags. The CLI and its workers run within this."""
    global _as_flags
    before, _as_flags = _as_flags, enabled
    try:
        yield
    finally:
        _as_flags = before


def uses_flag_wording() -> bool:
    """Returns the value to give `flag_wording` in a child process."""
    return _as_flags


def warn(message: str) -> None:
    """Gives a `UserWarning` or, under the CLI, prints a line. Turning progress off does not hide it."""
    if _as_flags:
        print(f"memobench: Warning: {message}", file=sys.stderr)
    else:  # Unlike `warnings.warn`, this shows a repeated warning again, as in each turn of a loop.
        warnings.warn_explicit(message, UserWarning, "memobench", 0, module="memobench")


def no_effect(field: str, reason: str) -> str:
    """Returns the warning for an argument that is accepted and changes nothing."""
    return f"{option(field)} has no effect here: {reason}."


def unknown(what: str, value: str, options: Iterable[str]) -> UsageError:
    """Returns the error for a name that is not one of `options`, with the closest match as a hint."""
    names = list(options)
    close = difflib.get_close_matches(value.lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def refuse_empty(field: str, value: object) -> None:
    """Raises `UsageError` for a blank string, which as a path would mean the current folder."""
    if isinstance(value, str) and not value.strip():
        raise UsageError(f"{option(field)} is empty. If it comes from a variable, check that this is set.")


def notes_of(error: BaseException) -> tuple[str, ...]:
    """Returns what `add_note` has added to an error, such as the traceback of a policy."""
    return tuple(getattr(error, "__notes__", ()))


def install_hint(extra: str) -> str:
    """Returns the remedy for a missing package of the given extra."""
    return f"In memobench's folder, run: pip install '.[{extra}]'"
