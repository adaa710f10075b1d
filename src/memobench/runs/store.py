"""A run's folder: where its files lie, and how they are read and written."""

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import filelock
import msgspec

from memobench.errors import InfrastructureError, MemobenchError, UsageError
from memobench.rollout.record import RECORD_FORMAT, EpisodeRecord
from memobench.rollout.trace import MAX_TRACE_BYTES, Trace
from memobench.runs.plan import RUN_FORMAT, Key, Plan

MAX_JSON_BYTES = 4 << 20
PARTIAL = ".partial"

Stored = TypeVar("Stored", bound=msgspec.Struct)


class Damaged(Exception):
    """A file does not hold what it should. The message says how."""


class _Versioned(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def plan_path(self) -> Path:
        return self.folder / "run.json"

    @property
    def episodes_path(self) -> Path:
        return self.folder / "episodes"

    def record_path(self, key: Key) -> Path:
        return self.episodes_path / key.task / f"{key.number:04d}.json"

    def trace_path(self, key: Key) -> Path:
        return self.record_path(key).with_suffix(".npz")

    def has_records(self) -> bool:
        return any(self.episodes_path.glob("*/*.json"))

    def read_plan(self) -> Plan:
        if not os.path.lexists(self.plan_path):
            raise UsageError(self._why_no_plan())
        try:
            return read_stored(self.plan_path, Plan, RUN_FORMAT)
        except Damaged as error:
            raise UsageError(
                f"{self.plan_path} is damaged ({error}). Restore it, or evaluate into a new folder."
            ) from error

    def read_record(self, key: Key) -> EpisodeRecord:
        record = read_stored(self.record_path(key), EpisodeRecord, RECORD_FORMAT)
        if (record.task, record.index) != key:
            raise Damaged(f"it holds {record.task} {record.index}")
        return record

    def read_records(self, plan: Plan) -> tuple[dict[Key, EpisodeRecord], list[str]]:
        """The sound records of the plan's episodes, and a sentence on each damaged one."""
        records, damaged = {}, []
        for task, indices in plan.indices().items():
            for path in sorted((self.episodes_path / task).glob("*.json")):
                key = Key(task, int(path.stem) if re.fullmatch("[0-9]+", path.stem) else -1)
                if key.number not in indices or path != self.record_path(key):
                    continue
                try:
                    records[key] = self.read_record(key)
                except Damaged as error:
                    damaged.append(f"{path} is damaged ({error}), so that episode counts as missing.")
        return records, damaged

    def read_trace(self, key: Key) -> Trace:
        path = self.trace_path(key)
        try:
            return Trace.from_bytes(read_bytes(path, MAX_TRACE_BYTES), str(path))
        except Damaged as error:
            raise UsageError(
                f"{path} cannot be read ({error}). To make it again, delete {self.record_path(key).name} "
                "beside it and repeat the `memobench eval` command."
            ) from error

    def write_plan(self, plan: Plan) -> None:
        write_whole(self.plan_path, encode_stored(plan))

    def write_episode(self, record: EpisodeRecord, trace: bytes) -> None:
        """The record goes last, so an episode that counts always has its trace."""
        key = Key(record.task, record.index)
        write_whole(self.trace_path(key), trace)
        write_whole(self.record_path(key), encode_stored(record))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. The system lets go of the lock when its holder dies."""
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        new = not os.path.lexists(self.folder)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise UsageError(
                f"Another command is writing to {self.folder}. Wait for it to end, or give another --out. "
                "Each shard needs a folder of its own."
            ) from error
        except OSError as error:
            raise unwritable(self.folder, error) from error
        try:
            for pattern in ("*/*.json", "*/*.npz"):
                for leftover in self.episodes_path.glob(pattern + PARTIAL):
                    with suppress(OSError):
                        leftover.unlink()
            yield
        finally:
            if new and not self.plan_path.exists():  # A command that was refused leaves nothing behind.
                with suppress(OSError):
                    Path(lock.lock_file).unlink()
                    self.folder.rmdir()
            lock.release()

    def _why_no_plan(self) -> str:
        remedy = "Give a folder that `memobench eval --out` made."
        if not self.folder.exists():
            return f"There is no folder {self.folder}. {remedy}"
        if not self.folder.is_dir():
            return f"{self.folder} is a file. {remedy}"
        if any(self.folder.glob("*/run.json")):
            return f"{self.folder} is not a run, but folders in it are. Give those: {self.folder / '*'}"
        return f"{self.folder} has no run.json. {remedy}"


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise Damaged(f"it is larger than {limit >> 20} MiB")
        if not path.is_file():
            raise Damaged("it is not a file")
        return path.read_bytes()
    except OSError as error:
        raise Damaged(error.strerror) from error


def read_stored(path: Path, kind: type[Stored], version: int, limit: int = MAX_JSON_BYTES) -> Stored:
    """Raises `Damaged`, or `UsageError` for another format version."""
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
        found = msgspec.json.decode(text, type=_Versioned).format_version
        if found == version:
            return msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError, UsageError) as error:
        raise Damaged(str(error)) from error
    raise UsageError(f"{path} has format version {found}. Upgrade memobench to read it.")


def encode_stored(value: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def write_whole(path: Path, data: bytes) -> None:
    """Whatever happens, `path` is either as it was or whole."""
    partial = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink(missing_ok=True)


def unwritable(path: Path, error: OSError) -> MemobenchError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
        return InfrastructureError(
            f"Cannot write {path}: {error.strerror}. The finished episodes are kept. "
            "Make room on the disk, then repeat the command to go on."
        )
    cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
    return UsageError(f"Cannot write to {path}: {cause}. Give --out a folder that you can write to.")
