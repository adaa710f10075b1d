"""Makes a failed write to stdout an error. Python drops the rest of a short write if stdout is unbuffered."""

import errno
import io
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from memobench.errors import InfrastructureError

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
"""The errors of a full or failing disk, as opposed to those of a wrong path."""


class _RecordingFile(io.FileIO):
    """Raises its first error, and remembers it in case that is caught. Later output is discarded."""

    failure: Exception | None = None

    def write(self, data: Any) -> int:
        if self.failure:
            return len(data)
        try:
            while (written := super().write(data)) is None:  # The reader has made the pipe non-blocking.
                select.select([], [self], [])
        except OSError as error:
            self.failure = error
            if not isinstance(error, BrokenPipeError):
                self.failure = InfrastructureError(
                    f"Cannot write to stdout: {error.strerror}. The output is incomplete. Make room on the "
                    "disk or send it elsewhere, then repeat the command."
                )
            raise self.failure from None
        return written


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Raises `InfrastructureError` if any output is lost, or `BrokenPipeError` if nothing reads it."""
    stdout = sys.stdout
    if stdout is None:
        raise InfrastructureError("stdout is closed. To discard the output, send it to /dev/null.")
    if id(stdout) != id(sys.__stdout__):  # A Python caller has redirected it.
        yield
        stdout.flush()
        return
    stdout.flush()
    file = _RecordingFile(stdout.fileno(), "w", closefd=False)
    errors = stdout.errors if stdout.encoding.lower() == "utf-8" else "backslashreplace"
    with (
        io.TextIOWrapper(io.BufferedWriter(file), stdout.encoding, errors, line_buffering=True) as checked,
        redirect_stdout(checked),
    ):
        yield
    if file.failure:
        raise file.failure
