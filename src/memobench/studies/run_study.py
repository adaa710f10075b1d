"""Runs a study's conditions into its folder, or resumes a study that was interrupted."""

import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from memobench.core.identity_tracker import declared_identity
from memobench.core.policy import Policy
from memobench.core.policy_spec import DEFAULT_TIMEOUT, check_timeout, load_policy, scheme_of, stored_name
from memobench.core.settings import Settings
from memobench.envs.native.suite import NativeSuite
from memobench.envs.suites import open_suite
from memobench.errors import UsageError, option
from memobench.files import locked
from memobench.folder_lock import check_claims
from memobench.results.growth import grown_plan, left_out
from memobench.results.plan import Plan, make_plan
from memobench.results.run import Run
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
    begin_plan,
    check_folder,
    load_study,
    read_plan,
    shard_difference,
    stray_difference,
)
from memobench.studies.generalization.swaps import Swaps, find_swaps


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
    swaps: Swaps = {}
    if kind == "generalization" and isinstance(suite, NativeSuite):
        found, swaps = find_swaps(found, [suite.task(task.name) for task in common.tasks])
    plan = StudyPlan(study=kind, policy=name, conditions=found.conditions, notes=found.notes, swaps=swaps)
    # The largest replan count goes first, so that a chunk which is too short shows at the first query.
    queue = sorted(plan.conditions.items(), key=lambda item: -item[1].replan * (kind == "replan"))
    finished: dict[str, Run] = {}
    with locked(out):
        check_folder(out, plan, partial(_difference, common))
        undo = begin_plan(out, plan, out / queue[0][0])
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
            if not finished:
                undo()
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


def _difference(common: Plan, name: str, settings: Settings, theirs: Plan) -> str | None:
    """Says in words how a stored condition differs from the command's, or returns None."""
    ours = replace(common, renderer=theirs.renderer)
    stray = stray_difference(grown_plan(theirs, ours), grown_plan(ours, theirs), settings)
    return stray or shard_difference(theirs, ours) or _shrinking(theirs, ours)


def _shrinking(stored: Plan, wanted: Plan) -> str | None:
    """Returns in words what keeps a study from growing into `wanted`, or None."""
    if names := left_out(stored, wanted):
        return f"tasks (the command leaves out {','.join(names)})"
    if stored.episodes > wanted.episodes:
        return f"episodes ({stored.episodes} against {wanted.episodes}), and a study can only grow"
    return None
