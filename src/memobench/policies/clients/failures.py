"""Recognises a server's own failure in a reply that arrived as a success. Such a reply is never scored."""

import numpy as np

_ERROR_KEYS = ("error", "errors", "error_message", "error_msg", "err", "exception", "traceback")
_FAILED_STATUSES = ("error", "fail", "failed", "failure")


def reported_failure(reply: object) -> str | None:
    """Returns the server's text if `reply` is a map that reports a failure, whatever else it holds."""
    if not isinstance(reply, dict):
        return None
    status = reply.get("status", reply.get("status_code"))
    failed = (
        any(_is_set(reply.get(key)) for key in _ERROR_KEYS)
        or (isinstance(status, str) and status.lower() in _FAILED_STATUSES)
        or (isinstance(status, int) and status >= 400)
        or reply.get("ok") is False
        # On its own, `success` may be the model's estimate of whether the task is done.
        or (reply.get("success") is False and ("message" in reply or "detail" in reply))
    )
    return describe_reply(reply) if failed else None


def describe_reply(reply: object) -> str:
    """Returns a reply as text for an error message, with arrays of numbers left out."""
    if not isinstance(reply, dict) or not reply:
        return repr(reply)
    return "; ".join(
        f"{key}: {'[...]' if holds_numbers(value) else value}" for key, value in reply.items()
    ).replace("\\n", "\n")


def holds_numbers(value: object) -> bool:
    """Returns whether `value` is an array or nested list of one or more numbers, and of nothing else."""
    if not isinstance(value, list | tuple | np.ndarray):
        return False
    pending, found = [value], False
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, int | float | np.number):
            found = True
        elif isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
            found = found or item.size > 0
        else:
            return False
    return found


def _is_set(value: object) -> bool:
    """Returns whether an error key holds a message, a code or a flag. Floats are measurements."""
    return isinstance(value, str | bytes | dict | list | int) and bool(value) and not holds_numbers(value)
