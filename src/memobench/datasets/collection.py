"""Collects and loads a folder of demonstrations.

It is a run folder whose traces hold more arrays, and it is resumed like one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from memobench.core.named_suites import DEFAULT_EPISODES, episode_count, find_suite
from memobench.core.policy import ActionMode
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.taxonomy import selects, split_version
from memobench.core.trace import Trace
from memobench.datasets.collect_job import CollectJob
from memobench.datasets.demonstration import RECOLLECT_HINT, Trajectory, read_trajectory
from memobench.envs.native.suite import NativeSuite
from memobench.errors import UsageError, option, unknown
from memobench.files import DamagedFile, read_bytes
from memobench.npz import MAX_ARCHIVE_BYTES, open_npz
from memobench.results.loading import load_without_merging_tasks
from memobench.results.plan import EpisodeId, Plan, make_plan, plan_difference
from memobench.results.run import Run
from memobench.results.store import Store
from memobench.runner.allocation import check_workers
from memobench.runner.execute import execute_plan
from memobench.runner.task_versions import resume_selector

POLICIES = {"both": "demonstrations", "delta": "demonstrations:delta"}
"""For each value of `actions`, the policy's name in the collection's `run.json`."""


def collect(
    out: str | Path,
    *,
    tasks: str | None = None,
    episodes: int = DEFAULT_EPISODES,
    settings: Settings = Settings(split="train"),  # noqa: B008 (it is frozen)
    actions: str = "both",
    workers: int | None = None,
    backend: str = "local",
    shard: tuple[int, int] = (0, 1),
    progress: bool = True,
) -> Run:
    """Has the expert play every planned episode that `out` does not hold yet, and returns the run."""
    if actions not in POLICIES:
        raise unknown(option("actions"), actions, POLICIES)
    check_workers("expert", workers, backend)
    episodes = episode_count(tasks, episodes)
    job = CollectJob(NativeSuite.select(resume_selector(tasks, [out])), settings, joints=actions == "both")
    plan = make_plan(POLICIES[actions], job.suite, episodes, settings, shard)
    job.suite.check_tasks(settings, episodes, progress)
    return execute_plan(
        plan, out, "expert", lambda _: job, workers=workers, backend=backend, progress=progress,
        check_episode=partial(_check_demonstration, ("delta", "joint") if job.joints else ("delta",)),
    )  # fmt: skip


def _check_demonstration(modes: Sequence[ActionMode], record: EpisodeRecord, path: Path) -> None:
    """Raises `DamagedFile` unless the file holds the record's demonstration, or the trace of its failure."""
    data = read_bytes(path, MAX_ARCHIVE_BYTES)
    try:
        if not record.success:
            steps = Trace.from_bytes(data, str(path)).steps
            with open_npz(data) as archive:
                fits = steps == record.steps + record.watch_steps and "demonstration" not in archive
        else:
            delta, *_ = [read_trajectory(data, mode, str(path)) for mode in modes]
            fits = delta.labels.record == record
    except UsageError as error:
        if error.__cause__ is None:  # The file is sound, but of another format.
            raise
        raise DamagedFile(str(error.__cause__)) from error
    if not fits:
        raise DamagedFile("it does not belong to its record")


@dataclass(frozen=True)
class Collection:
    """A set of demonstrations in which every planned episode has been played. It needs no task's code."""

    run: Run

    @property
    def plan(self) -> Plan:
        return self.run.plan

    @property
    def demonstrations(self) -> list[EpisodeRecord]:
        return [record for record in self.run.records if record.success]

    @property
    def failures(self) -> list[EpisodeId]:
        return [EpisodeId(record.task, record.index) for record in self.run.records if not record.success]

    def path(self, record: EpisodeRecord) -> Path:
        key = EpisodeId(record.task, record.index)
        stores = [Store(folder) for folder in self.run.folders]
        return next((s for s in stores if s.record_path(key).exists()), stores[0]).trace_path(key)

    def trajectory(self, record: EpisodeRecord, mode: ActionMode = "delta") -> Trajectory:
        path = self.path(record)
        trajectory = load_trajectory(path, mode)
        held = trajectory.labels.record
        # A joint trajectory is the same episode, but takes other numbers of steps.
        if held != record if mode == "delta" else (held.task, held.index) != (record.task, record.index):
            raise UsageError(f"{path} is damaged (it does not belong to its record). {RECOLLECT_HINT}")
        return trajectory


def load_trajectory(path: Path, mode: ActionMode) -> Trajectory:
    try:
        data = read_bytes(path, MAX_ARCHIVE_BYTES)
    except DamagedFile as error:
        raise UsageError(f"{path} cannot be read ({error}). {RECOLLECT_HINT}") from error
    return read_trajectory(data, mode, str(path))


def load_collection(
    folders: Sequence[str | Path], tasks: str | None = None, episodes: int | None = None
) -> Collection:
    """Reads a collection, or all of its shards.

    `tasks` and `episodes` pick a part, which must be complete.
    """
    run = _one_run([Path(folder).expanduser() for folder in folders])
    if episodes is not None and not 1 <= episodes <= run.plan.episodes:
        raise UsageError(
            f"{option('episodes')} is {episodes}. Give 1 to {run.plan.episodes}, as many as were collected."
        )
    names, count = _select_names(run.plan, tasks), episodes or run.plan.episodes
    plan = msgspec.structs.replace(
        run.plan, tasks=tuple(t for t in run.plan.tasks if t.name in names), episodes=count, shard=(0, 1)
    )
    part = replace(
        run, plan=plan, records=tuple(r for r in run.records if r.task in names and r.index < count)
    )
    if missing := part.missing:
        remedy = "Repeat the `memobench collect` command to finish it"
        if run.notes or run.plan.shard[1] > 1:
            remedy = " ".join([*run.notes, remedy]) + ", and give the folders of all its shards"
        raise UsageError(
            f"{run.name} lacks {len(missing)} of {part.planned} episodes, the first being {missing[0]}. "
            f"{remedy}."
        )
    collection = Collection(part)
    if not collection.demonstrations:
        raise UsageError(f"The expert failed every episode in {run.name}. Watch one with `memobench replay`.")
    return collection


def _one_run(folders: list[Path]) -> Run:
    remedy = "Give a folder that `memobench collect --out` made."
    if not folders:
        raise UsageError(f"No demonstrations were named. {remedy}")
    for folder in folders:
        if not Store(folder).plan_path.exists():
            raise UsageError(
                f"{folder} {'has no run.json' if folder.is_dir() else 'is not a folder'}. {remedy}"
            )
        if (policy := Store(folder).read_plan().policy) not in POLICIES.values():
            raise UsageError(f"{folder} is an evaluation of {policy}, not demonstrations. {remedy}")
    first, *others = load_without_merging_tasks(folders)
    if others:
        mismatch = plan_difference(first.plan, others[0].plan)
        raise UsageError(
            f"{first.name} and {others[0].name} are not shards of one collection"
            f"{f': they differ in {mismatch}' if mismatch else ''}. Export them one at a time."
        )
    return first


def _select_names(plan: Plan, selector: str | None) -> set[str]:
    """Works like `select_tasks`, but among the tasks that were collected, which need not be installed."""
    names: set[str] = set()
    for word in ("all" if selector is None else selector).split(","):
        if suite := find_suite(word):
            versioned = split_version(word.strip())[1] is not None
            words = (f"{name}@{number}" if versioned else name for name, number in suite.tasks.items())
            names |= _select_names(plan, ",".join(words))
            continue
        pattern, version = split_version(word.strip().lower().replace("_", "-"))
        found = {t.name for t in plan.tasks if selects(pattern, t.name, t.family)}
        if pattern and not found:
            options = [*dict.fromkeys(t.family for t in plan.tasks), *(t.name for t in plan.tasks)]
            raise unknown("task", word.strip(), options)
        stored = max((task.version for task in plan.tasks if task.name in found), default=version)
        if version not in (None, stored):
            raise UsageError(
                f"The demonstrations are of version {stored} of {pattern}, not {version}. Leave out "
                f"@{version}, or collect that version."
            )
        names |= found
    if not names:
        raise UsageError(f"{option('tasks')} {selector!r} names nothing. Give names, families or globs.")
    return names
