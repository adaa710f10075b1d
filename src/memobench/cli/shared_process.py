"""Gives a policy in the process of `doctor` or `serve` the arguments and streams that a worker would."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

STDERR = 2

_policy_streams: list[TextIO] = []
"""Kept to the end, since a wrapper that a policy has put around a stream closes it when it is collected."""


@contextmanager
def shared_with_policy() -> Iterator[TextIO]:
    """Hides the arguments, empties stdin and sends stdout to stderr. Yields the real stdout."""
    before = sys.argv, sys.stdin, sys.stdout, sys.stderr
    stdout = sys.stdout
    sys.argv = sys.argv[:1]
    sys.stdin = os.fdopen(os.open(os.devnull, os.O_RDONLY))
    sys.stdout = os.fdopen(os.dup(STDERR), "w", buffering=1, errors="backslashreplace")
    _policy_streams.extend((sys.stdin, sys.stdout))
    try:
        yield stdout
    finally:
        _policy_streams.extend((sys.stdout, sys.stderr))
        sys.argv, sys.stdin, sys.stdout, sys.stderr = before
