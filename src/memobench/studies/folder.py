"""Reads and writes a study's folder: `study.json`, and an ordinary run for each condition."""

import dataclasses
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from memobench.core.policy_spec import policy_identity
from memobench.core.settings import Settings
from memobench.errors import UsageError, option
from memobench.files import DamagedFile, encode_stored, read_stored, write_atomic
from memobench.results.growth import grown_plan
from memobench.results.loading import load_runs
from memobench.results.plan import MAX_EPISODES, Plan, plan_difference
from memobench.results.run import Run
from memobench.results.store import Store
from memobench.studies.conditions import SEEN, Kind

STUDY_FORMAT = 1
STUDY_FILE = "study.json"

_Name = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9.-]*\Z")]


class StudyPlan(msgspec.Struct, frozen=True, kw_only=True):
    """The content of `study.json`."""

    format_version: int = STUDY_FORMAT
    study: Kind
    policy: str
    conditions: Annotated[dict[_Name, Settings], msgspec.Meta(min_length=1)]
    """The settings of each condition, by the name of its run's folder. The first is the baseline."""
    notes: tuple[str, ...] = ()
    most_episodes: Annotated[int, msgspec.Meta(ge=1, le=MAX_EPISODES)] = 50
    """In a span study, the most episodes that a rung is played for."""
    swaps: dict[str, dict[str, tuple[str, ...]]] = {}
    """In a generalization study, the checkpoints that each condition changes, by condition and task."""

    def __post_init__(self) -> None:
        if len(self.conditions) < 2 and self.study != "span":
            raise ValueError(f"the {self.study} study needs two or more conditions")
        if self.study == "generalization" and set(self.conditions) != {SEEN, *self.swaps}:
            raise ValueError("the generalization study needs `seen`, and `swaps` for each other condition")


@dataclass(frozen=True)
class Study:
    plan: StudyPlan
    runs: dict[str, Run]
    """The runs by condition, in the plan's order. A condition that has no record yet is left out."""


def read_plan(folder: Path) -> StudyPlan:
    try:
        return read_stored(folder / STUDY_FILE, StudyPlan, STUDY_FORMAT)
    except DamagedFile as error:
        raise UsageError(
            f"{folder / STUDY_FILE} is damaged ({error}). Delete it and repeat the `memobench study` command."
        ) from error


def write_plan(folder: Path, plan: StudyPlan) -> None:
    write_atomic(folder / STUDY_FILE, encode_stored(plan))


def begin_plan(folder: Path, plan: StudyPlan, first: Path) -> Callable[[], None]:
    """Stores the plan, and returns a function that undoes that for a command which is then refused.

    The function does nothing once `first`, the folder of the run that is played first, has a record.
    """
    earlier = read_plan(folder) if (folder / STUDY_FILE).exists() else None
    new = not first.exists()
    write_plan(folder, plan)

    def undo() -> None:
        if Store(first).has_records():
            return
        if new:
            shutil.rmtree(first, ignore_errors=True)
        if earlier:
            write_plan(folder, earlier)
        else:
            (folder / STUDY_FILE).unlink()

    return undo


def check_folder(
    folder: Path, plan: StudyPlan, difference: Callable[[str, Settings, Plan], str | None]
) -> None:
    """Raises `UsageError` if the folder holds runs that would not fit with those of `plan`.

    `difference` is given each stored condition's name, settings and plan. It says in words how that differs
    from the command, or returns None.
    """
    another = f"another {option('out')}"
    if Store(folder).plan_path.exists():
        raise UsageError(f"{folder} holds a run, and a study needs a folder of its own. Give {another}.")
    stored = read_plan(folder) if (folder / STUDY_FILE).exists() else plan
    for name, settings in (stored.conditions | plan.conditions).items():
        if not Store(folder / name).has_records():
            continue
        if stored.study != plan.study:
            raise UsageError(f"{folder} holds the {stored.study} study. Give {another}.")
        if found := difference(name, settings, Store(folder / name).read_plan()):
            raise UsageError(
                f"The run in {folder / name} and this command differ in {found}. "
                f"Repeat the study's own flags to resume it, or give {another}."
            )


def shard_difference(stored: Plan, wanted: Plan) -> str | None:
    """Says in words that two plans are of different shards, or returns None."""
    if stored.shard == wanted.shard:
        return None
    return "shard ({}/{} against {}/{})".format(*stored.shard, *wanted.shard)


def load_study(folder: Path, *others: Path) -> Study:
    """Reads a study, or merges the folders of its shards.

    Raises `UsageError` if its runs differ in more than the settings that it varies. Where the study has
    grown, a condition that has not caught up counts as incomplete.
    """
    plan = read_plan(folder)
    for other in others:
        theirs = read_plan(other)
        if (theirs.study, theirs.conditions) != (plan.study, plan.conditions):
            raise UsageError(
                f"{folder} and {other} are not shards of one study: they differ in their conditions or "
                "settings. Report them apart."
            )
    found = {name: _condition([one / name for one in (folder, *others)]) for name in plan.conditions}
    runs = {name: run for name, run in found.items() if run}
    if plan.study != "span":
        runs = at_one_size(runs)
    for name, run in runs.items():
        sibling = next(iter(runs.values())).plan
        if plan.study == "span":
            sibling = as_rung(sibling, name, run.plan)
        if difference := stray_difference(run.plan, sibling, plan.conditions[name]):
            raise UsageError(
                f"{run.folders[0]} differs from the rest of the study in {difference}. "
                "Move it away and repeat the `memobench study` command."
            )
    return Study(plan, runs)


def load_studies(folders: Sequence[Path]) -> dict[Path, Study]:
    """Reads studies by their folders. The shards of one are merged, under their paths' common start."""
    groups: dict[object, list[Path]] = {}
    for folder in folders:
        plan = read_plan(folder)
        stores = (Store(folder / name) for name in plan.conditions)
        first = next((store.read_plan() for store in stores if store.plan_path.exists()), None)
        key: object = folder.resolve()
        if first and first.shard[1] > 1:
            key = plan.study, policy_identity(plan.policy), first.identity and first.identity.label
        groups.setdefault(key, []).append(folder)
    studies = {}
    for group in groups.values():
        shared = Path(os.path.commonprefix(group).rstrip("0123456789-_. ") or group[0])  # noqa: RUF071
        studies[group[0] if len(group) == 1 or shared in studies else shared] = load_study(*group)
    return studies


def at_one_size(runs: dict[str, Run]) -> dict[str, Run]:
    """Returns the runs, each with all the tasks and the most episodes that any of them has."""
    grown = dict(runs)
    for name, other in product(runs, runs.values()):
        grown[name] = dataclasses.replace(grown[name], plan=grown_plan(grown[name].plan, other.plan))
    return grown


def _condition(folders: list[Path]) -> Run | None:
    """Returns the run of one condition from its folder in each shard, or None if it has no record."""
    stores = list(map(Store, folders))
    if not any(store.has_records() for store in stores):
        return None
    first, *others = load_runs([s.folder for s in stores if s.has_records() or s.plan_path.exists()])
    if others:
        difference = plan_difference(first.plan, others[0].plan)
        raise UsageError(
            f"{first.folders[0]} and {others[0].folders[0]} are not shards of one study"
            f"{f': they differ in {difference}' if difference else ''}. Report each study apart."
        )
    return dataclasses.replace(first, name=folders[0].name)


def as_rung(sibling: Plan, name: str, plan: Plan) -> Plan:
    """Returns `sibling` with what may differ in the span study's rung `name`: its task, and its episodes."""
    task = replace(plan.tasks[0], name=f"span-{name}")
    return replace(sibling, tasks=(task,), episodes=plan.episodes)


def stray_difference(plan: Plan, sibling: Plan, settings: Settings) -> str | None:
    """Says in words how `plan` differs from `sibling` with its settings replaced, or returns None.

    Their shards are not compared, since only one of them may have been merged.
    """
    plans = [plan, replace(sibling, settings=settings, shard=plan.shard)]
    if sibling.settings.level != settings.level:  # A level may have checkpoints of its own.
        plans = [replace(p, tasks=tuple(replace(task, checkpoints=()) for task in p.tasks)) for p in plans]
    return plan_difference(*plans)
