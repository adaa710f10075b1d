"""How every stored file is read and written: within limits, by version, whole, and by one writer."""

import errno
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec

from memobench.errors import InfrastructureError, MemobenchError, UsageError

MAX_JSON_BYTES = 4 << 20
PARTIAL = ".partial"
LOCK = ".lock"

Stored = TypeVar("Stored", bound=msgspec.Struct)


class DamagedFile(Exception):
    """A file does not hold what it should. The message says how."""


class _Versioned(msgspec.Struct):
    format_version: int


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise DamagedFile(f"it is larger than {limit >> 20} MiB")
        if not path.is_file():
            raise DamagedFile("it is not a file")
        return path.read_bytes()
    except OSError as error:
        raise DamagedFile(error.strerror) from error


def read_stored(path: Path, kind: type[Stored], version: int, limit: int = MAX_JSON_BYTES) -> Stored:
    """Raises `DamagedFile`, or `UsageError` for another format version."""
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
        found = msgspec.json.decode(text, type=_Versioned).format_version
        if found == version:
            return msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError, UsageError) as error:
        raise DamagedFile(str(error)) from error
    raise UsageError(f"{path} has format version {found}. Upgrade memobench to read it.")


def encode_stored(value: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_atomic(path: Path, data: bytes, *, only_writer: bool = True) -> None:
    """Leaves `path` either as it was or complete. Others may write it unless `only_writer`."""
    partial = path.with_name((path.name if only_writer else uuid.uuid4().hex) + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink(missing_ok=True)


def write_error(path: Path, error: OSError) -> MemobenchError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return InfrastructureError(
            f"Cannot write {path}: {error.strerror}. The finished episodes are kept. "
            "Make room on the disk, then repeat the command to go on."
        )
    cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
    return UsageError(f"Cannot write to {path}: {cause}. Give --out a folder that you can write to.")


@contextmanager
def locked(folder: Path, advice: str = "") -> Iterator[None]:
    """Be the folder's only writer. The system lets go of the lock when its holder dies."""
    lock, new = filelock.FileLock(folder / LOCK, timeout=0), not os.path.lexists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise UsageError(
            f"Another command is writing to {folder}. Wait for it to end, or give another --out.{advice}"
        ) from error
    except OSError as error:
        raise write_error(folder, error) from error
    try:
        yield
    finally:
        with suppress(OSError):  # A command that was refused leaves nothing behind.
            if new and names_in(folder) == {LOCK}:
                (folder / LOCK).unlink()
                folder.rmdir()
        lock.release()


def names_in(folder: Path) -> set[str]:
    """Of a folder that is to be written to, and that need not exist yet."""
    try:
        return {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise write_error(folder, error) from error
