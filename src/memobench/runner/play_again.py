"""Plays chosen episodes in this process, with no time limit and no second attempt, as a debugger needs."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from memobench.core.record import EpisodeRecord, same_result
from memobench.core.rollout import Stopwatch
from memobench.core.trace import Trace
from memobench.errors import UsageError, option, warn
from memobench.results.growth import left_out
from memobench.results.plan import MAX_EPISODES, EpisodeId, Plan
from memobench.results.run import Run
from memobench.results.store import Store
from memobench.results.writer import RunWriter, open_run
from memobench.runner.evaluation_job import EvaluationJob


def checked_indices(index: object) -> list[int]:
    """Returns the `index` of `evaluate` as a list without repeats."""
    given: list[Any] = list(index) if isinstance(index, Iterable) and not isinstance(index, str) else [index]
    whole = all(hasattr(one, "__index__") and not isinstance(one, bool) for one in given)
    if not (given and whole and all(0 <= one < MAX_EPISODES for one in given)):
        raise UsageError(
            f"{option('index')} is {index!r:.80}. Give one or more indices from 0 to {MAX_EPISODES - 1}."
        )
    return list(dict.fromkeys(map(int, given)))


def stored_plan(out: str | Path | None) -> Plan | None:
    """Returns the plan of the run in `out`, if that holds an episode."""
    store = None if out is None else Store(Path(out).expanduser())
    return store.read_plan() if store and store.has_records() and store.plan_path.exists() else None


def play_again(plan: Plan, indices: list[int], out: str | Path, job: EvaluationJob) -> Run:
    """Plays these episodes of each task, and returns a run of them alone.

    Nothing that `out` holds is replaced, since a second try must not improve a score. What it lacks is added.
    """
    folder = Path(out).expanduser().absolute()  # The policy may change the working folder.
    keys = [EpisodeId(task.name, index) for task in plan.tasks for index in indices]
    records, notes = [], []
    with open_run(folder, _fitted(plan, keys, folder), grows=True) as writer:
        setup = job.start()
        writer.identify(setup.identity, "this policy")
        writer.accept(setup)
        for key in keys:
            record, trace, log = job.run(key, Stopwatch())
            setup = job.after_episode(setup)
            writer.identify(setup.identity, "this policy", played=True)
            records.append(record)
            if key not in writer.records:
                writer.accept(setup)
                writer.write_episode(record, trace, log)
            elif note := _compare(writer, writer.records[key], record, trace, log):
                notes.append(note)
        for warning in setup.warnings:
            warn(warning)
    return Run(folder.name, writer.stored_plan or plan, tuple(records), (folder,), tuple(notes))


def _fitted(plan: Plan, keys: list[EpisodeId], folder: Path) -> Plan:
    """Returns the plan at the size of the stored run, which choosing episodes never changes."""
    if stored := stored_plan(folder):
        if names := left_out(plan, stored):
            raise UsageError(
                f"The run in {folder} has no task {names[0]}. Give one of its own in {option('tasks')}, or "
                f"another {option('out')}."
            )
        plan, held = replace(plan, episodes=stored.episodes, shard=stored.shard), stored.indices()
    else:
        plan = replace(plan, episodes=max(plan.episodes, *(key.number + 1 for key in keys)))
        held = plan.indices()
    for key in keys:
        if key.number not in held[key.task]:
            part, parts = plan.shard
            remedy = (
                f"Give 0 to {plan.episodes - 1}"
                if key.number >= plan.episodes
                else "Give the shard that has it"
            )
            raise UsageError(
                f"{f'Shard {part}/{parts}' if parts > 1 else 'The run'} in {folder} has no episode "
                f"{key.number} of {key.task}. {remedy}, or leave out {option('out')}."
            )
    return plan


def _compare(
    writer: RunWriter, stored: EpisodeRecord, record: EpisodeRecord, trace: bytes, log: bytes | None
) -> str | None:
    """Returns how an episode differs from the stored one. If it does not, it supplies a missing log."""
    store, key = writer.store, EpisodeId(record.task, record.index)
    same = same_result(stored, record)
    with suppress(UsageError):  # Traces may be deleted.
        before, now = store.read_trace(stored), Trace.from_bytes(trace)
        same = same and before.poses.tobytes() == now.poses.tobytes()
    if not same:
        ending = "succeeded" if stored.success else f"ended in {stored.failure_mode}"
        return (
            f"Episode {key.number} of {key.task} did not go as the stored one, which {ending} and is kept. "
            f"To keep the new one too, give another {option('out')}."
        )
    if log is not None:
        try:
            store.read_log(key)
        except UsageError:
            store.write_log(key, log)
    return None
