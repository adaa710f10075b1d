"""A run as a user reads it: its records, and each episode's trace, log and frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from memobench.core.episode_log import EpisodeLog
from memobench.core.policy import Frame
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS, Camera, Image
from memobench.core.settings import Modes
from memobench.core.trace import Trace
from memobench.errors import UsageError, unknown
from memobench.files import DamagedFile
from memobench.plugins import FRAME_READERS
from memobench.results.plan import EpisodeId, Plan
from memobench.results.store import Store


@dataclass(frozen=True)
class Run:
    """The scored episodes of one evaluation, as `evaluate` and `load_runs` return them.

    Attributes:
        name: The folder's name or, for merged folders, the part of their names that they share.
        plan: The content of `run.json`: the policy, the tasks, the settings and the versions.
        records: One record for each scored episode, in the plan's order of tasks and then by index.
            docs/formats.md lists their fields.
        folders: The run's folder, or those that were merged. Empty if it was evaluated without one.
        notes: Warnings for the reader, such as which shard is missing or which file is damaged.

    Example:
        >>> (run,) = load_runs(["runs/pi05"])
        >>> failed = [record for record in run.records if not record.success]
        >>> trace = run.trace(failed[0].task, failed[0].index)
    """

    name: str
    plan: Plan
    records: tuple[EpisodeRecord, ...]
    folders: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def planned(self) -> int:
        """The number of episodes in the whole run, over all tasks and all shards."""
        return len(self.plan.tasks) * self.plan.episodes

    @property
    def complete(self) -> bool:
        """Whether every planned episode is scored."""
        return len(self.records) == self.planned

    @property
    def missing(self) -> list[EpisodeId]:
        """The (task, index) of each unscored episode. For a single shard, only its own episodes count."""
        scored = {(record.task, record.index) for record in self.records}
        return [key for key in self.plan.episode_keys() if key not in scored]

    def rows(self) -> list[dict[str, Any]]:
        """Returns one plain dict for each checkpoint of each scored episode, as `pandas.DataFrame` takes.

        A row holds the fields of the episode's record and those of the checkpoint, under the names and
        with the values that they have in the record's JSON. docs/formats.md lists them.
        """
        rows = []
        for record in self.records:
            episode = msgspec.structs.asdict(record)
            rows += [episode | msgspec.structs.asdict(one) for one in episode.pop("checkpoints")]
        plain: list[dict[str, Any]] = msgspec.json.decode(msgspec.json.encode(rows))
        return plain

    def record(self, task: str, index: int) -> EpisodeRecord:
        """Returns the record of one episode.

        Args:
            task: The task's name, in any letter case.
            index: The episode's index, from 0.

        Raises:
            UsageError: if the run has no such episode, or has not scored it.
        """
        names = {planned.name.lower(): planned.name for planned in self.plan.tasks}
        if task.lower() not in names:
            raise unknown("task", task, names.values())
        for record in self.records:
            if (record.task, record.index) == (names[task.lower()], index):
                return record
        if not 0 <= index < self.plan.episodes:
            raise UsageError(f"{self.name} has no episode {index}. Give 0 to {self.plan.episodes - 1}.")
        raise UsageError(f"Episode {index} of {task} is not scored in {self.name}. Finish the run first.")

    def trace(self, task: str, index: int) -> Trace:
        """Reads the poses and actions of one episode from disk.

        Args:
            task: The task's name, in any letter case.
            index: The episode's index, from 0.

        Returns:
            The trace that belongs to `record(task, index)`.

        Raises:
            UsageError: if the episode is not scored, or its files are missing or damaged.
        """
        record = self.record(task, index)
        return self._store_of(record).read_trace(record)

    def log(self, task: str, index: int) -> EpisodeLog:
        """Reads what the policy was sent in one episode, and each query's latency and notes.

        Args:
            task: The task's name, in any letter case.
            index: The episode's index, from 0.

        Returns:
            The log that belongs to `record(task, index)`. docs/debugging.md lists its fields.

        Raises:
            UsageError: if the episode is not scored, or has no sound log. A built-in agent leaves none.
        """
        record = self.record(task, index)
        return self._store_of(record).read_log(EpisodeId(record.task, index))

    def frames(self, task: str, index: int) -> Sequence[Frame]:
        """Returns the frames of one episode exactly as the policy was sent them, and in that order.

        Args:
            task: The task's name, in any letter case.
            index: The episode's index, from 0.

        Returns:
            A `Frame` for each frame of history, and an `Observation` for each query. Each is drawn when you
                index it, and raises `UsageError` if it does not match the checksum of what was sent.

        Raises:
            UsageError: if the episode lacks its trace or its log.
        """
        frames: Sequence[Frame] = self._stored_frames(self.trace(task, index), self.log(task, index))
        return frames

    def image(self, task: str, index: int, step: int, camera: Camera = "agentview") -> Image:
        """Returns the image of any step as the policy was sent it, or would have been. It needs no log.

        Args:
            task: The task's name, in any letter case.
            index: The episode's index, from 0.
            step: The step, from 0 to the trace's `steps`, as in a checkpoint's `opened`.
            camera: `agentview` or `wrist`.

        Returns:
            uint8 RGB of shape (resolution, resolution, 3).

        Raises:
            UsageError: if there is no such step, or the image cannot be made exactly on this machine.
        """
        record, trace = self.record(task, index), self.trace(task, index)
        if camera not in CAMERAS:
            raise unknown("camera", str(camera), CAMERAS)
        if step not in range(trace.steps + 1):
            raise UsageError(f"Episode {index} of {task} has no step {step!r}. Give 0 to {trace.steps}.")
        has_log = self._store_of(record).log_path(EpisodeId(record.task, index)).exists()
        image: Image = self._stored_frames(trace, self.log(task, index) if has_log else None).image(
            int(step), camera
        )
        return image

    def _stored_frames(self, trace: Trace, log: EpisodeLog | None) -> Any:
        plan = self.plan
        named = "profile=libero" in plan.policy and not Modes.of(plan.settings).scripted_hands
        mirrored = log.declared.profile == "libero" if log else named
        return FRAME_READERS[0](trace, log, plan.settings, plan.renderer, mirrored)

    def _store_of(self, record: EpisodeRecord) -> Store:
        if not self.folders:
            raise UsageError(
                "This run has no folder, so it kept no traces and no logs. Evaluate it again with an `out`."
            )
        for store in map(Store, self.folders):
            with suppress(DamagedFile):
                if store.read_record(EpisodeId(record.task, record.index)) == record:
                    return store
        raise UsageError(
            f"The files of episode {record.index} of {record.task} are no longer in {self.name}."
        )
