"""Reads and writes a study's folder: `study.json`, and an ordinary run for each condition."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from memobench.core.settings import Settings
from memobench.errors import UsageError
from memobench.files import DamagedFile, encode_stored, read_stored, write_atomic
from memobench.results.plan import MAX_EPISODES, Plan, plan_difference
from memobench.results.run import Run, load_runs
from memobench.results.store import Store
from memobench.studies.conditions import Kind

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


def load_study(folder: Path) -> Study:
    """Reads a study. Raises `UsageError` if its runs differ in more than the settings that it varies."""
    plan = read_plan(folder)
    runs = {
        name: load_runs([folder / name])[0] for name in plan.conditions if Store(folder / name).has_records()
    }
    for name, run in runs.items():
        sibling = next(iter(runs.values())).plan
        if plan.study == "span":
            sibling = as_rung(sibling, name, run.plan)
        if difference := stray_difference(run.plan, sibling, plan.conditions[name]):
            raise UsageError(
                f"{folder / name} differs from the rest of the study in {difference}. "
                "Move it away and repeat the `memobench study` command."
            )
    return Study(plan, runs)


def as_rung(sibling: Plan, name: str, plan: Plan) -> Plan:
    """Returns `sibling` with what may differ in the span study's rung `name`: its task, and its episodes."""
    task = replace(plan.tasks[0], name=f"span-{name}")
    return replace(sibling, tasks=(task,), episodes=plan.episodes)


def stray_difference(plan: Plan, sibling: Plan, settings: Settings) -> str | None:
    """Says in words how `plan` differs from `sibling` with its settings replaced, or returns None."""
    plans = [plan, replace(sibling, settings=settings)]
    if sibling.settings.level != settings.level:  # A level may have checkpoints of its own.
        plans = [replace(p, tasks=tuple(replace(task, checkpoints=()) for task in p.tasks)) for p in plans]
    return plan_difference(*plans)
