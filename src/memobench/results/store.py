"""The layout of a run folder, and the reading and writing of its files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memobench.core.episode_log import EpisodeLog, decode_log
from memobench.core.record import RECORD_FORMAT, EpisodeRecord
from memobench.core.trace import Trace
from memobench.errors import UsageError, option
from memobench.files import PARTIAL, DamagedFile, encode_stored, locked, read_bytes, read_stored, write_atomic
from memobench.npz import MAX_ARCHIVE_BYTES, READ_ERRORS
from memobench.results.plan import RUN_FORMAT, EpisodeId, Plan
from memobench.results.record_check import contradiction

EpisodeCheck = Callable[[EpisodeRecord, Path], None]
"""Takes a record and the path of its trace, and raises `DamagedFile` if the episode cannot be used."""


@dataclass(frozen=True)
class Store:
    """The files of one run folder."""

    folder: Path

    @property
    def plan_path(self) -> Path:
        return self.folder / "run.json"

    @property
    def episodes_path(self) -> Path:
        return self.folder / "episodes"

    def record_path(self, key: EpisodeId) -> Path:
        return self.episodes_path / key.task / f"{key.number:04d}.json"

    def trace_path(self, key: EpisodeId) -> Path:
        return self.record_path(key).with_suffix(".npz")

    def log_path(self, key: EpisodeId) -> Path:
        """Logs hold timings, so they are kept apart from `episodes`, whose bytes depend on nothing else."""
        return self.folder / "logs" / key.task / f"{key.number:04d}.npz"

    def has_records(self) -> bool:
        return any(self.episodes_path.glob("*/*.json"))

    def read_plan(self) -> Plan:
        if not os.path.lexists(self.plan_path):
            raise UsageError(self._why_no_plan())
        try:
            return read_stored(self.plan_path, Plan, RUN_FORMAT)
        except DamagedFile as error:
            raise UsageError(
                f"{self.plan_path} is damaged ({error}). Restore it, or evaluate into a new folder."
            ) from error

    def read_record(self, key: EpisodeId) -> EpisodeRecord:
        record = read_stored(self.record_path(key), EpisodeRecord, RECORD_FORMAT)
        if (record.task, record.index) != key:
            raise DamagedFile(f"it holds {record.task} {record.index}")
        return record

    def read_records(
        self, plan: Plan, check_episode: EpisodeCheck | None = None
    ) -> tuple[dict[EpisodeId, EpisodeRecord], list[str]]:
        """Returns the sound records of the plan's episodes, and a message for each damaged one."""
        records, damaged = {}, []
        for task, listed in plan.indices().items():
            indices = set(listed)
            for path in sorted((self.episodes_path / task).glob("*.json")):
                key = EpisodeId(task, int(path.stem) if re.fullmatch("[0-9]+", path.stem) else -1)
                if key.number not in indices or path != self.record_path(key):
                    continue
                try:
                    record = self.read_record(key)
                    if cause := contradiction(record, plan):
                        raise DamagedFile(cause)
                    if check_episode:
                        path = self.trace_path(key)
                        check_episode(record, path)
                    records[key] = record
                except DamagedFile as error:
                    damaged.append(f"{path} is damaged ({error}), so that episode counts as missing.")
        return records, damaged

    def read_trace(self, record: EpisodeRecord) -> Trace:
        key = EpisodeId(record.task, record.index)
        path = self.trace_path(key)
        try:
            trace = Trace.from_bytes(read_bytes(path, MAX_ARCHIVE_BYTES), str(path))
            if trace.steps != record.steps + record.watch_steps:
                raise DamagedFile("it has another number of steps than its record")
            return trace
        except DamagedFile as error:
            raise UsageError(
                f"{path} cannot be read ({error}). To make it again, delete {self.record_path(key).name} "
                "beside it and repeat the `memobench eval` command."
            ) from error

    def read_log(self, key: EpisodeId) -> EpisodeLog:
        path = self.log_path(key)
        again = f"{option('tasks', key.task)} and {option('index', key.number)}"
        remedy = f"To make one, repeat the evaluation with {again}."
        if not os.path.lexists(path):
            raise UsageError(
                f"Episode {key.number} of {key.task} has no log in {self.folder}. A built-in agent, a person "
                f"and the first release of memobench leave none. {remedy}"
            )
        try:
            return decode_log(read_bytes(path, MAX_ARCHIVE_BYTES), str(path))
        except (DamagedFile, *READ_ERRORS) as error:
            raise UsageError(f"{path} is damaged ({error}). {remedy}") from error

    def trace_faults(self, records: Iterable[EpisodeRecord]) -> list[str]:
        """Returns a message for each record whose trace is missing or damaged."""
        faults = []
        for record in records:
            try:
                self.read_trace(record)
            except UsageError as error:
                faults.append(str(error))
        return faults

    def write_plan(self, plan: Plan) -> None:
        write_atomic(self.plan_path, encode_stored(plan))

    def write_log(self, key: EpisodeId, log: bytes) -> None:
        write_atomic(self.log_path(key), log)

    def write_episode(self, record: EpisodeRecord, trace: bytes, log: bytes | None = None) -> None:
        """Writes the record last, so that a scored episode always has its trace and its log."""
        key = EpisodeId(record.task, record.index)
        if log is not None:
            self.write_log(key, log)
        write_atomic(self.trace_path(key), trace)
        write_atomic(self.record_path(key), encode_stored(record))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Locks the folder against other writers, and removes files that an earlier one left unfinished."""
        with locked(self.folder, " Each shard needs a folder of its own."):
            for leftover in (
                path for name in ("episodes", "logs") for path in self.folder.glob(f"{name}/*/*{PARTIAL}")
            ):
                with suppress(OSError):
                    leftover.unlink()
            yield

    def _why_no_plan(self) -> str:
        remedy = "Give a folder that `memobench eval --out` made."
        if not self.folder.exists():
            return f"There is no folder {self.folder}. {remedy}"
        if not self.folder.is_dir():
            return f"{self.folder} is a file. {remedy}"
        if any(self.folder.glob("*/run.json")):
            return f"{self.folder} is not a run, but folders in it are. Give those: {self.folder / '*'}"
        return f"{self.folder} has no run.json. {remedy}"
