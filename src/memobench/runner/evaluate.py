"""Evaluate a policy into a run folder, or go on with a run that was cut short."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from memobench.core.policy import Policy
from memobench.core.settings import Settings
from memobench.core.suite import PlannedCheckpoint, PlannedTask
from memobench.envs.libero.protocol import protocol_for
from memobench.errors import UsageError
from memobench.policies.transport.timeouts import DEFAULT_TIMEOUT, check_timeout
from memobench.results.plan import Plan, plan_difference
from memobench.results.run import Run, load_runs
from memobench.results.store import Store
from memobench.runner.allocation import allocate_workers, check_workers, stored_name
from memobench.runner.job import PLAYER, Assignment, Ready, Scored, package_versions
from memobench.runner.run_progress import RunProgress
from memobench.runner.scheduler import Retry, Scheduler

if TYPE_CHECKING:
    from memobench.tasks.task import Task


def evaluate(
    policy: str | Policy,
    out: str | Path,
    *,
    tasks: str | None = None,
    episodes: int = 50,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    workers: int | None = None,
    backend: str = "local",
    shard: tuple[int, int] = (0, 1),
    timeout: float = DEFAULT_TIMEOUT,
    progress: bool = True,
    libero_tasks: str | Path | None = None,
    memory_level: int | None = None,
    max_steps: int | None = None,
) -> Run:
    """Play every planned episode that `out` does not hold yet, and return the run.

    The arguments are the flags of `memobench eval`. A SPEC is loaded in each worker; a `Policy` object runs
    in this process. Faults of the infrastructure leave episodes missing and raise nothing: see the run's
    `missing` and `notes`.

    Raises:
        UsageError: for a bad argument, or a folder that is in use or holds a different run.
        BenchmarkError: for a fault in memobench or in a task.
        InfrastructureError: if results cannot be saved.
    """
    name = stored_name(policy)
    play = partial(
        execute_plan,
        policy=policy,
        out=out,
        workers=workers,
        backend=backend,
        timeout=timeout,
        progress=progress,
    )
    protocol = protocol_for(libero_tasks, memory_level, max_steps)
    if libero_tasks is None or protocol is None:
        from memobench.tasks.registry import select_tasks

        selected = select_tasks(tasks)
        return play(plan_for(name, selected, episodes, settings, shard), selected)

    from memobench.envs.libero import suite as libero

    check_workers(policy, workers, backend)
    suite = libero.Suite.read(libero_tasks, tasks, protocol)
    plan = suite.plan(name, episodes, settings, shard)
    suite.check_scene(progress)
    return play(plan, (), player=libero.PLAYER, brief=suite.brief())


def plan_for(
    policy: str,
    selected: Sequence["Task"],
    episodes: int,
    settings: Settings,
    shard: tuple[int, int] = (0, 1),
) -> Plan:
    """The renderer is left blank, since only a worker can tell."""
    return Plan(
        policy=policy,
        tasks=tuple(
            PlannedTask(
                task.name,
                task.family,
                task.version,
                tuple(PlannedCheckpoint(t.name, t.operation) for t in task.templates(settings.level)),
            )
            for task in selected
        ),
        episodes=episodes,
        settings=settings,
        shard=(shard[0], shard[1]),
        versions=package_versions(),
        renderer="",
    )


def execute_plan(
    wanted: Plan,
    selected: Sequence["Task"],
    policy: str | Policy,
    out: str | Path,
    *,
    workers: int | None,
    backend: str,
    timeout: float = DEFAULT_TIMEOUT,
    progress: bool = True,
    player: str = PLAYER,
    brief: str = "",
) -> Run:
    """Play what `out` lacks of a plan. `player` and `brief` go into each worker's `Assignment`."""
    check_workers(policy, workers, backend)
    check_timeout(timeout)
    sources = {task.name: task.source for task in selected}
    store = Store(Path(out).expanduser())
    notes: list[str] = []
    with store.locked():
        stored = resumed(store, wanted)
        records, damaged = store.read_records(wanted)
        keys = [key for key in wanted.episode_keys() if key not in records]
        display = RunProgress(wanted, Counter(key.task for key in records), progress)
        for message in damaged:
            display.say(message)
        if stored is not None:
            display.say(f"{store.folder} holds {display.done} of {display.planned} episodes already.")
            if stored.policy != wanted.policy:
                display.say(f"They are from {stored.policy}, which is taken to be the same model.")
        if keys or stored is None:
            staff = allocate_workers(policy, workers, backend)
            with closing(staff.backend):
                if workers is not None and staff.workers < workers:
                    display.say(
                        f"Using {staff.workers} of {workers} workers: a server of this kind holds one "
                        "episode at a time. For more, list more servers in --policy."
                    )
                assignments = [
                    Assignment(one, float(timeout), wanted.settings, sources, player, brief)
                    for one in staff.specs
                ]
                schedule = Scheduler(keys, assignments, staff.workers, staff.backend)
                stored = _gather(schedule, store, wanted, stored, display)
            notes = schedule.notes()
            display.sum_up()
        run = Run(store.folder.name, wanted, ()) if stored is None else load_runs([store.folder])[0]
    return replace(run, notes=(*notes, *run.notes))


def resumed(store: Store, wanted: Plan) -> Plan | None:
    """The plan in the folder, once it is found to match. A plan with no episode yet binds nobody."""
    if not store.has_records():
        return None
    if not store.plan_path.exists():
        raise UsageError(
            f"{store.folder} holds episodes but no run.json, so their settings are unknown. "
            "Restore that file, or give another --out."
        )
    stored = store.read_plan()
    unlike = plan_difference(stored, msgspec.structs.replace(wanted, renderer=stored.renderer))
    if unlike is None and stored.shard != wanted.shard:
        unlike = "shard ({}/{} against {}/{})".format(*stored.shard, *wanted.shard)
    if unlike is not None:
        raise UsageError(
            f"The run in {store.folder} and this command differ in {unlike}. "
            "Repeat the run's own settings to resume it, or give another --out."
        )
    return stored


def _gather(
    schedule: Scheduler, store: Store, wanted: Plan, stored: Plan | None, display: RunProgress
) -> Plan | None:
    """Save what the workers send. Returns the plan on disk, or None if no worker ever started."""
    try:
        with display:
            for event in schedule.run():
                if isinstance(event, Retry):
                    display.fault(event)
                    continue
                if stored is None:
                    stored = msgspec.structs.replace(wanted, renderer=event.renderer)
                    store.write_plan(stored)
                check_worker(store, stored, event)
                if isinstance(event, Scored):
                    store.write_episode(event.record, event.trace)
                    display.advance(event)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The finished episodes are in {store.folder}. Repeat the command to go on.")
        raise
    return stored


def check_worker(store: Store, plan: Plan, worker: Ready | Scored) -> None:
    if (worker.renderer, worker.versions) == (plan.renderer, plan.versions):
        return
    theirs = msgspec.structs.replace(plan, renderer=worker.renderer, versions=worker.versions)
    if unlike := plan_difference(plan, theirs):
        raise UsageError(
            f"The run in {store.folder} and a worker differ in {unlike}, which can change results. "
            "Use machines that are set up alike, or give another --out."
        )
