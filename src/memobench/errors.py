"""The errors, sorted by whose fault they are."""

import difflib
from collections.abc import Iterable


class MemobenchError(Exception):
    """An error whose message alone tells the user the cause and the remedy."""


class UsageError(MemobenchError):
    """Wrong usage or bad input. A command exits with 2."""


class PolicyError(MemobenchError):
    """The policy's fault, such as a NaN action. The episode is scored as a `policy_error`."""


class InfrastructureError(MemobenchError):
    """A lost connection, a time-out or an exception in the model. Retried, and never scored."""


class BenchmarkError(MemobenchError):
    """Our fault, or that of a task's author. The run stops."""


def unknown(what: str, value: str, options: Iterable[str]) -> UsageError:
    """The error for a name that is not one of `options`."""
    names = list(options)
    close = difflib.get_close_matches(value.lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def install_hint(extra: str) -> str:
    """The remedy where a package of an extra is missing."""
    return f"In memobench's folder, run: pip install '.[{extra}]'"
