"""Gives one command at a time the right to write to a folder.

A file lock keeps a second command out. A claim, which is a file that names the writer, tells the first
whether the folder of that name is still its own. On a disk without file locks the claim does both.
"""

import errno
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from memobench.errors import InfrastructureError

LOCK, CLAIM = ".lock", ".lock.owner"
RENEW_SECONDS = 5.0
STALE_SECONDS = 60.0
"""Without file locks, a claim that has not been renewed for this long is that of a dead command."""
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL, 524)  # 524 is Linux's ENOTSUPP.

_claims: ContextVar[tuple[tuple[Path, str], ...]] = ContextVar("claims", default=())


class FolderInUse(Exception):
    """Another command writes to the folder. The message, if there is one, says more about it."""


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Locks and claims an existing folder. Raises `FolderInUse`, or `OSError` if it cannot be written to."""
    folder, claim = folder.absolute(), f"{uuid.uuid4().hex} {os.getpid()} {socket.gethostname()}"
    with ExitStack() as stack:
        has_lock = _try_lock(stack.enter_context((folder / LOCK).open("ab")).fileno())
        if has_lock or _is_abandoned(folder):
            (folder / CLAIM).unlink(missing_ok=True)
        try:
            with (folder / CLAIM).open("x", encoding="utf-8") as file:
                file.write(claim)
        except FileExistsError:
            raise FolderInUse(
                "" if has_lock else " This disk has no file locks, so if that command was killed, the folder "
                f"is free {STALE_SECONDS:g} seconds later."
            ) from None  # fmt: skip
        stack.callback(_withdraw, folder, claim)
        if not has_lock:
            stopped = threading.Event()
            threading.Thread(target=_renew, args=(folder, claim, stopped), daemon=True).start()
            stack.callback(stopped.set)
        with under_claim(folder, claim):
            yield


@contextmanager
def under_claim(folder: Path, claim: str) -> Iterator[None]:
    """Makes `check_claims` apply to a folder. A worker enters this with the `claim_of` its command."""
    before = _claims.set((*_claims.get(), (folder.absolute(), claim)))
    try:
        yield
    finally:
        _claims.reset(before)


def claim_of(folder: Path) -> str:
    """Returns the claim under which this thread writes to a folder."""
    return dict(_claims.get())[folder.absolute()]


def check_claims(path: Path) -> None:
    """Raises `InfrastructureError` if `path` is in a folder that this thread locked and has since lost."""
    for folder, claim in dict(_claims.get()).items():
        if path.absolute().is_relative_to(folder) and _read_claim(folder) != claim:
            raise InfrastructureError(
                f"{folder} was deleted, moved or taken over while this command wrote to it, so the command "
                "has stopped. To go on with a folder that was moved, repeat the command with its new name."
            )


def _try_lock(descriptor: int) -> bool:
    """Returns False if the disk has no file locks. Closing the descriptor releases the lock."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            return False
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise FolderInUse from error
        raise
    return True


def _read_claim(folder: Path) -> str:
    try:
        return (folder / CLAIM).read_text("utf-8", "replace")
    except OSError:
        return ""


def _is_abandoned(folder: Path) -> bool:
    """Returns whether the folder has a claim that is stale, or that of a dead process of this machine."""
    try:
        if time.time() - (folder / CLAIM).stat().st_mtime > STALE_SECONDS:
            return True
        _, process, host = _read_claim(folder).split(" ", 2)
        if host == socket.gethostname() and os.name == "posix":
            os.kill(int(process), 0)  # Signal 0 only asks whether the process exists.
    except ProcessLookupError:
        return True
    except (OSError, ValueError, OverflowError):
        pass
    return False


def _renew(folder: Path, claim: str, stopped: threading.Event) -> None:
    while not stopped.wait(RENEW_SECONDS):
        if _read_claim(folder) == claim:
            with suppress(OSError):
                os.utime(folder / CLAIM)


def _withdraw(folder: Path, claim: str) -> None:
    if _read_claim(folder) == claim:
        with suppress(OSError):
            (folder / CLAIM).unlink()
