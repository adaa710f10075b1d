"""Reads and writes stored files, with size limits, format versions, atomic writes and folder locks."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from memobench.errors import InfrastructureError, MemobenchError, UsageError, option
from memobench.folder_lock import CLAIM, LOCK, FolderInUse, check_claims, lock_folder

MAX_JSON_BYTES = 4 << 20
PARTIAL = ".partial"

Stored = TypeVar("Stored", bound=msgspec.Struct)


class DamagedFile(Exception):
    """A file is unreadable or has the wrong content. The message gives the cause."""


class _Versioned(msgspec.Struct):
    format_version: int


def read_bytes(path: Path, limit: int) -> bytes:
    """Returns a file's content. Raises `DamagedFile` if it is unreadable or over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise DamagedFile(f"it is larger than {limit >> 20} MiB")
        if not path.is_file():
            raise DamagedFile("it is not a file")
        return path.read_bytes()
    except OSError as error:
        raise DamagedFile(error.strerror) from error


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with or without a BOM. `errors` is as for `bytes.decode`."""
    return data.decode(json.detect_encoding(data), errors)


def read_stored(path: Path, kind: type[Stored], version: int, limit: int = MAX_JSON_BYTES) -> Stored:
    """Reads a JSON file of at most `limit` bytes as a `kind`.

    Raises:
        DamagedFile: if it cannot be read or parsed.
        UsageError: if its `format_version` is not `version`.
    """
    data = read_bytes(path, limit)
    try:
        text = decode_text(data)
        found = msgspec.json.decode(text, type=_Versioned).format_version
        if found == version:
            return msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError, UsageError) as error:
        raise DamagedFile(str(error)) from error
    raise UsageError(f"{path} has format version {found}. Upgrade memobench to read it.")


def encode_stored(value: msgspec.Struct) -> bytes:
    """Returns the indented JSON that `read_stored` reads."""
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_atomic(path: Path, data: bytes, *, only_writer: bool = True) -> None:
    """Writes a file under a temporary name and renames it, so that `path` is never incomplete.

    Set `only_writer` to False if other processes may write the same path at the same time.
    """
    check_claims(path)
    partial = path.with_name((path.name if only_writer else uuid.uuid4().hex) + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        check_claims(path)
        partial.replace(path)
    except OSError as error:
        check_claims(path)
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink(missing_ok=True)


def write_error(path: Path, error: OSError) -> MemobenchError:
    """Returns the error for a failed write. Only a full or failing disk is an `InfrastructureError`."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return InfrastructureError(
            f"Cannot write {path}: {error.strerror}. The finished episodes are kept. "
            "Make room on the disk, then repeat the command to go on."
        )
    cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
    return UsageError(
        f"Cannot write to {path}: {cause}. Give {option('out')} a folder that you can write to."
    )


@contextmanager
def locked(folder: Path, advice: str = "") -> Iterator[None]:
    """Creates a folder and locks it against other writers. The lock is released if this process dies.

    If the folder is deleted or moved meanwhile, `write_atomic` refuses to write under its name.
    `advice` is appended to the message of the `UsageError` for a folder that is already locked.
    """
    check_claims(folder.parent)
    new = not os.path.lexists(folder)
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_folder(folder))
        except FolderInUse as error:
            raise UsageError(
                f"Another command is writing to {folder}. Wait for it to end, "
                f"or give another {option('out')}.{advice}{error}"
            ) from error
        except OSError as error:
            raise write_error(folder, error) from error
        try:
            yield
        finally:
            with suppress(OSError, MemobenchError):  # Remove a new folder to which nothing was written.
                if new and names_in(folder) == {LOCK, CLAIM}:
                    remove_locked(folder)


def remove_locked(folder: Path) -> None:
    """Removes a folder that this thread has locked, and that holds nothing but the lock's files."""
    check_claims(folder)
    for name in (LOCK, CLAIM):
        (folder / name).unlink()
    folder.rmdir()


def names_in(folder: Path) -> set[str]:
    """Returns the names in an output folder, or none if the folder does not exist yet."""
    try:
        return {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise write_error(folder, error) from error
