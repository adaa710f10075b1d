"""Runs the missing episodes of a run folder on workers, and stores the results."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from memobench.core.identity import Identity
from memobench.core.policy import Policy
from memobench.errors import option, warn
from memobench.results.growth import grown_plan, left_out
from memobench.results.loading import load_runs
from memobench.results.plan import Plan, WorkerSetup
from memobench.results.run import Run
from memobench.results.store import EpisodeCheck
from memobench.results.writer import open_run
from memobench.runner.allocation import Allocation, allocate_workers
from memobench.runner.batch_scheduler import BatchScheduler
from memobench.runner.episode_order import spread_twins
from memobench.runner.identify import ask_servers, load_and_identify, servers_of
from memobench.runner.job import Finished, Job, LoggedEpisode, StoredEpisode
from memobench.runner.run_progress import RunProgress
from memobench.runner.scheduler import Retry
from memobench.text_format import counted


def execute_plan(
    plan: Plan,
    out: str | Path,
    policy: str | Policy,
    make_job: Callable[[str], Job[StoredEpisode] | Job[LoggedEpisode]],
    *,
    workers: int | None,
    backend: str,
    progress: bool,
    twins: Mapping[str, int] | None = None,
    check_episode: EpisodeCheck | None = None,
    grows: bool = False,
) -> Run:
    """Plays what `out` lacks of a plan, and returns the run.

    Args:
        policy: Decides how many workers there are and where they run.
        make_job: Returns the job of a worker, given the SPEC of that worker's server or policy.
        twins: As for `spread_twins`. None or empty to play the episodes in the plan's order.
        check_episode: Says which stored episodes to play again. Without it, one whose trace is missing or
            damaged keeps its score, with a warning.
        grows: Whether the plan may add episodes and tasks to the stored one.
    """
    notes: list[str] = []
    warned: set[str] = set()
    with open_run(out, plan, check_episode, grows=grows) as writer:
        folder, stored = writer.store.folder, writer.stored_plan
        display = RunProgress(writer.asked, Counter(key.task for key in writer.records), progress)
        for message in writer.damaged:
            display.say(message)
        if check_episode is None and (faults := writer.store.trace_faults(writer.records.values())):
            warn(
                f"{folder} lacks a sound trace for {counted(len(faults), 'scored episode')}. The scores "
                f"stand, but no video can be made without one. {faults[0]}"
            )
        if stored is not None:
            display.say(f"{folder} holds {display.done} of {display.planned} episodes already.")
            if names := left_out(stored, plan):
                display.say(f"It also holds {counted(len(names), 'other task')}, which its results include.")
            if stored.policy != plan.policy:
                display.say(f"They are from {stored.policy}, which is taken to be the same model.")
        if len(servers := servers_of(policy)) > 1 or stored is not None:
            for server, identity in ask_servers(servers).items():
                writer.identify(identity, f"the server {server}")
        if writer.pending or stored is None:
            allocation = allocate_workers(policy, workers, backend)
            keys = spread_twins(writer.pending, twins) if twins else writer.pending
            jobs, started = list(map(make_job, allocation.specs)), False
            scheduler = BatchScheduler(
                keys, jobs, allocation.workers, allocation.backend, twins or {}, allocation.clients
            )
            with closing(allocation.backend), display:
                for event in scheduler.run():
                    if isinstance(event, Retry):
                        display.report_retry(event)
                    elif isinstance(event, Finished):
                        writer.identify(event.setup.identity, "a worker's policy", played=True)
                        writer.accept(event.setup)
                        writer.write_episode(*event.result)
                        display.advance(event)
                        _warn_once(event.setup.warnings, warned)
                    else:
                        writer.identify(event.identity, "this policy")
                        writer.accept(event)
                        writer.warn_of_unknown_identity()
                        _warn_once(event.warnings, warned)
                        if not started and (remark := _on_parallelism(scheduler, event, allocation, workers)):
                            display.say(remark)
                        started = True
            notes = scheduler.notes()
            display.print_summary()
        elif plan.policy.startswith("py:") and _can_be_compared(stored.identity):
            writer.identify(load_and_identify(policy, make_job, backend), "this policy")
        writer.warn_of_unknown_identity()
        writer.add_tags()
        if not writer.pending:
            writer.grow()
        run = Run(folder.name, plan, ()) if writer.stored_plan is None else load_runs([folder])[0]
    # If no new episode could be played, the folder has not grown, and the new ones are missing all the same.
    return replace(run, plan=grown_plan(run.plan, plan), notes=(*notes, *run.notes))


def _on_parallelism(
    scheduler: BatchScheduler, setup: WorkerSetup, allocation: Allocation, workers: int | None
) -> str | None:
    """Returns why fewer episodes are played at once than the user may expect, or None."""
    if 0 < scheduler.scenes < setup.batch_size:
        return (
            f"No batch will be full: {counted(scheduler.scenes, 'scene')} to play, and the twins of a scene "
            "are never in play together."
        )
    if not setup.batch_size and workers is not None and allocation.workers < workers:
        return (
            f"Using {allocation.workers} of {workers} workers: a server of this kind holds one "
            f"episode at a time. For more, list more servers in {option('policy')}."
        )
    return None


def _warn_once(warnings: tuple[str, ...], warned: set[str]) -> None:
    for warning in sorted(set(warnings) - warned):
        warned.add(warning)
        warn(warning)


def _can_be_compared(stored: Identity | None) -> bool:
    return bool(stored and (stored.label or stored.weights or stored.arrays))
