"""Reads a task's text files within size limits, and defines the error for a bad task file."""

from pathlib import Path

from memobench.errors import UsageError
from memobench.files import decode_text

MAX_BYTES = 256 << 10
MAX_DEPTH = 32
"""The deepest nesting of brackets in a BDDL file, and of goals in a meta file."""


class TaskFileError(UsageError):
    """A file that cannot be used. The message has its name, the place, the cause and the remedy."""

    def __init__(self, file: object, place: str, problem: str) -> None:
        super().__init__(file, place, problem)

    def __str__(self) -> str:
        file, place, problem = self.args
        return f"{file}, {place}: {problem}" if place else f"{file}: {problem}"


def unreadable(path: Path, error: OSError) -> TaskFileError:
    """Returns the error for a file or folder that the system cannot read."""
    return TaskFileError(path, "", f"It cannot be read ({error.strerror}). Check its permissions.")


def read_text(path: Path) -> str:
    """Returns a file's text with Unix line endings, or raises `TaskFileError`."""
    try:
        if not path.is_file():
            raise TaskFileError(path, "", "This is not a file. Put the file in its place.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if len(data) > MAX_BYTES:
        raise TaskFileError(
            path, "", f"It is larger than {MAX_BYTES >> 10} KiB. Check that it is the right file."
        )
    try:
        return decode_text(data).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TaskFileError(
            path, f"line {line}", "This is not UTF-8 text. Save the file as UTF-8."
        ) from error
