"""Runs a study's conditions into its folder, or resumes a study that was interrupted."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from memobench.core.identity_tracker import declared_identity
from memobench.core.policy import Policy
from memobench.core.policy_spec import DEFAULT_TIMEOUT, check_timeout, load_policy, scheme_of, stored_name
from memobench.core.settings import Settings
from memobench.envs.suites import open_suite
from memobench.errors import UsageError, option
from memobench.files import locked
from memobench.folder_lock import check_claims
from memobench.results.growth import grown_plan, left_out
from memobench.results.plan import Plan, make_plan
from memobench.results.run import Run
from memobench.results.store import Store
from memobench.runner.allocation import check_workers
from memobench.runner.evaluate import evaluate
from memobench.runner.task_versions import resume_selector
from memobench.studies.conditions import Design, Kind, design
from memobench.studies.design_job import DesignJob
from memobench.studies.folder import (
    STUDY_FILE,
    Study,
    StudyPlan,
    at_one_size,
    load_study,
    read_plan,
    stray_difference,
    write_plan,
)


def run_study(
    kind: Kind, policy: str | Policy, out: Path, *, tasks: str | None, episodes: int, settings: Settings,
    at: Sequence[float] | None = None, workers: int | None = None, backend: str = "local",
    timeout: float = DEFAULT_TIMEOUT, label: str | None = None, batch_size: int | None = None,
    shard: tuple[int, int] = (0, 1), **task_folders: Any,
) -> Study:  # fmt: skip
    """Runs the episodes that the study in `out` lacks, and returns the study.

    The arguments are those of `memobench study`. All of them are checked before the first episode.
    """
    check_workers(policy, workers, backend)
    name = stored_name(policy)
    if task_folders.get("libero_tasks") is None and (out / STUDY_FILE).exists():
        tasks = resume_selector(tasks, (out / condition for condition in read_plan(out).conditions))
    identity = declared_identity(policy, label)
    suite = open_suite(tasks, **task_folders)
    common = make_plan(name, suite, episodes, settings, shard, identity)
    continuing = [task.name for task in common.tasks if task.continuing]
    if continuing and kind in ("causes", "forgetting"):
        raise UsageError(
            f"The {kind} study changes when the cues come, and {continuing[0]} is a continuing task, whose "
            "script fixes that. Leave it out, or run `memobench study span`."
        )
    check_timeout(timeout)
    suite.check_tasks(settings, episodes, progress=False)
    spec, values = policy if isinstance(policy, str) else name, None if at is None else list(at)
    found = _design(policy, DesignJob(spec, float(timeout), kind, settings, values, common.goal_protocol))
    plan = StudyPlan(study=kind, policy=name, conditions=found.conditions, notes=found.notes)
    # The largest replan count goes first, so that a chunk which is too short shows at the first query.
    queue = sorted(plan.conditions.items(), key=lambda item: -item[1].replan * (kind == "replan"))
    finished: dict[str, Run] = {}
    with locked(out):
        _check_folder(out, plan, common)
        earlier = read_plan(out) if (out / STUDY_FILE).exists() else None
        first = out / queue[0][0]
        new = not first.exists()
        write_plan(out, plan)
        try:
            for number, (name, condition) in enumerate(queue, 1):
                print(f"{number} of {len(queue)}: {name}", file=sys.stderr)
                finished[name] = evaluate(
                    policy, out / name, tasks=tasks, episodes=episodes, settings=condition, workers=workers,
                    backend=backend, timeout=timeout, label=label, shard=shard, batch_size=batch_size,
                    **task_folders,
                )  # fmt: skip
                # If the policy is unreachable, the other conditions would fail too.
                if finished[name].missing and not finished[name].records:
                    break
        except UsageError as error:
            check_claims(out)
            if not finished and not Store(first).has_records():  # A refused command leaves nothing behind.
                if new:
                    shutil.rmtree(first, ignore_errors=True)
                if earlier:
                    write_plan(out, earlier)
                else:
                    (out / STUDY_FILE).unlink()
            if kind == "replan" and error.field == "replan":
                hint = f"In this study, {option('at')} gives the counts, as in {option('at', (2, 5, 10))}."
                raise UsageError(f"{error} {hint}") from error
            raise
        runs = load_study(out).runs | finished
        check_claims(out)
    return Study(plan, at_one_size({name: runs[name] for name in plan.conditions if name in runs}))


def _design(policy: str | Policy, job: DesignJob) -> Design:
    """Returns the study's conditions for the policy, which is loaded first if it is given as a SPEC."""
    if not isinstance(policy, str):
        return design(job.kind, policy, job.settings, job.at, job.goal_protocol)
    if scheme_of(policy).large_model:
        return job.run_in_worker()
    with closing(load_policy(policy)) as loaded:
        return _design(loaded, job)


def _check_folder(out: Path, plan: StudyPlan, common: Plan) -> None:
    """Raises `UsageError` if the folder holds runs that would not fit with the new ones."""
    another = f"another {option('out')}"
    if Store(out).plan_path.exists():
        raise UsageError(f"{out} holds a run, and a study needs a folder of its own. Give {another}.")
    stored = read_plan(out) if (out / STUDY_FILE).exists() else plan
    for name, settings in (stored.conditions | plan.conditions).items():
        if not Store(out / name).has_records():
            continue
        if stored.study != plan.study:
            raise UsageError(f"{out} holds the {stored.study} study. Give {another}.")
        theirs = Store(out / name).read_plan()
        ours = replace(common, renderer=theirs.renderer)
        stray = stray_difference(grown_plan(theirs, ours), grown_plan(ours, theirs), settings)
        if difference := stray or _shrinking(theirs, ours):
            raise UsageError(
                f"The run in {out / name} and this command differ in {difference}. "
                f"Repeat the study's own flags to resume it, or give {another}."
            )


def _shrinking(stored: Plan, wanted: Plan) -> str | None:
    """Returns in words what keeps a study from growing into `wanted`, or None."""
    if stored.shard != wanted.shard:
        return "shard ({}/{} against {}/{})".format(*stored.shard, *wanted.shard)
    if names := left_out(stored, wanted):
        return f"tasks (the command leaves out {','.join(names)})"
    if stored.episodes > wanted.episodes:
        return f"episodes ({stored.episodes} against {wanted.episodes}), and a study can only grow"
    return None
