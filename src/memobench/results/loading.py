"""Loads runs from their folders, and merges shards and runs on different tasks."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import msgspec

from memobench.core.episode_log import Declaration
from memobench.core.identity import identity_doubt
from memobench.core.policy_spec import is_opaque
from memobench.core.record import EpisodeRecord, same_result
from memobench.errors import UsageError, refuse_empty, warn
from memobench.results.growth import joined_tasks, parts_of_one_run, too_small_to_merge
from memobench.results.plan import EpisodeId, Plan, plan_difference
from memobench.results.run import Run
from memobench.results.store import Store

MAX_LISTED = 8
"""The most damaged files or missing shards that a run's notes name."""
TOLD_RECORDS = (
    "The policy was told each episode's record, which holds the right answers. The scores stand only if it "
    "kept nothing from them, which `memobench doctor` tests."
)


def load_runs(folders: Sequence[str | Path]) -> list[Run]:
    """Reads run folders, and merges those that are parts of one run.

    Parts are the shards of one plan, or runs that differ only in their tasks and share none of them.

    Args:
        folders: Folders that `evaluate` or `memobench eval` wrote. One that is given twice is read once.

    Returns:
        One run for each set of parts, and for each other folder. A damaged record counts as missing, and is
            named in the run's `notes`.

    Raises:
        UsageError: for a folder that holds no run, or for shards of different plans unless each plan has all
            of its shards.

    Example:
        >>> (run,) = load_runs(["runs/big/0", "runs/big/1"])
    """
    runs = _load_shards(folders)
    runs = [
        _merge_tasks([runs[number] for number in part]) for part in parts_of_one_run([r.plan for r in runs])
    ]
    return _with_unique_names([_with_size_note(run, runs) for run in runs])


def load_without_merging_tasks(folders: Sequence[str | Path]) -> list[Run]:
    """Works as `load_runs`, but merges only shards."""
    return _with_unique_names(_load_shards(folders))


def _load_shards(folders: Sequence[str | Path]) -> list[Run]:
    for given in (folders := list(folders)):
        refuse_empty("folders", given)
    paths: dict[str, Path] = {}
    for folder in map(Path, folders):
        paths.setdefault(os.path.realpath(folder), folder)
    groups: list[list[Run]] = []
    for run in map(_read_folder, paths.values()):
        for group in groups:
            if _is_shard(run) and not any(plan_difference(other.plan, run.plan) for other in group):
                group.append(run)
                break
        else:
            groups.append([run])
    _check_mergeable([group for group in groups if _is_shard(group[0])])
    return [_merge(shards) for group in groups for shards in _split_by_server(group)]


def _read_folder(folder: Path) -> Run:
    store = Store(folder)
    plan = store.read_plan()
    records, damaged = store.read_records(plan)
    if len(damaged) > MAX_LISTED:
        damaged[MAX_LISTED:] = [f"{len(damaged) - MAX_LISTED} more records in {folder} are damaged."]
    name = folder.name if folder.name not in ("", "..") else folder.resolve().name
    told = [TOLD_RECORDS] if plan.declared and plan.declared.episode_ended else []
    return Run(name, plan, _in_order(plan, records), (folder,), (*damaged, *told))


def _in_order(plan: Plan, records: dict[EpisodeId, EpisodeRecord]) -> tuple[EpisodeRecord, ...]:
    rank = {task.name: position for position, task in enumerate(plan.tasks)}
    return tuple(sorted(records.values(), key=lambda record: (rank[record.task], record.index)))


def _is_shard(run: Run) -> bool:
    return run.plan.shard[1] > 1


def _missing_shards(shards: Sequence[Run]) -> list[int]:
    return sorted(set(range(shards[0].plan.shard[1])) - {shard.plan.shard[0] for shard in shards})


def _check_mergeable(groups: Sequence[Sequence[Run]]) -> None:
    partial = next((group for group in groups if _missing_shards(group)), None)
    if partial is not None and len(groups) > 1:
        pairs = product(partial, next(group for group in groups if group is not partial))
        one, other = next(pair for pair in pairs if plan_difference(pair[0].plan, pair[1].plan))
        raise UsageError(
            f"The shards {one.folders[0]} and {other.folders[0]} cannot be merged: they differ in "
            f"{plan_difference(one.plan, other.plan)}. Run one of them again to match, or report them apart."
        )


def _split_by_server(group: list[Run]) -> list[list[Run]]:
    """Splits shards by server address if each address has a full set, since the models may then differ."""
    by_address: dict[str, list[Run]] = {}
    for shard in group:
        by_address.setdefault(shard.plan.policy, []).append(shard)
    return [group] if any(map(_missing_shards, by_address.values())) else list(by_address.values())


def _merge(shards: Sequence[Run]) -> Run:
    if not _is_shard(shards[0]):
        return shards[0]
    # Neither the order of the arguments nor a score decides which copy of a repeated shard counts.
    shards = sorted(shards, key=lambda run: (run.plan.shard, -len(run.records), run.folders[0].resolve()))
    plan, parts = shards[0].plan, shards[0].plan.shard[1]
    records: dict[EpisodeId, EpisodeRecord] = {}
    counted: dict[int, Run] = {}
    notes: list[str] = []
    for shard in shards:
        part, folder = shard.plan.shard[0], shard.folders[0]
        notes += [note for note in shard.notes if note not in notes]
        conflicts = sum(
            not same_result(records.setdefault(EpisodeId(r.task, r.index), r), r) for r in shard.records
        )
        if (used := counted.setdefault(part, shard).folders[0]) != folder:
            notes.append(f"Shard {part}/{parts} is in both {used} and {folder}, and counts once.")
            if conflicts:
                notes.append(f"They disagree on {conflicts} of its episodes, where {used} is used.")
        elif conflicts:
            notes.append(
                f"{folder} disagrees with an earlier shard on {conflicts} episodes, and is not used for them."
            )
    for part, shard in counted.items():
        keys, folder = shard.plan.episode_keys(), shard.folders[0]
        if (scored := sum(key in records for key in keys)) < len(keys):
            notes.append(f"Shard {part}/{parts} in {folder} has {scored} of its {len(keys)} episodes.")
    if absent := _missing_shards(shards):
        names = ", ".join(f"{part}/{parts}" for part in absent[:MAX_LISTED])
        more = f" and {len(absent) - MAX_LISTED} more" if len(absent) > MAX_LISTED else ""
        notes.append(f"Missing shard{'s' * (len(absent) > 1)}: {names}{more}.")
    elif len(records) < len(plan.tasks) * plan.episodes:
        notes += _first_size_notes(list(counted.values()))
    folders = tuple(shard.folders[0] for shard in shards)
    if len(shards) == 1:
        return replace(shards[0], notes=tuple(notes))
    _warn_of_unknown_identity("shards", [shard for shard in shards if shard.records])
    tags = {key: value for shard in shards for key, value in shard.plan.tags.items()}
    whole = msgspec.structs.replace(
        plan, shard=(0, 1), first_size=None, declared=_declared(shards), tags=dict(sorted(tags.items()))
    )
    return Run(_shared_name(shards), whole, _in_order(plan, records), folders, tuple(notes))


def _first_size_notes(shards: Sequence[Run]) -> list[str]:
    """Explains the episodes that fall to no shard, because the shards were begun at different sizes."""
    grown = next((shard for shard in shards if shard.plan.first_size), None)
    if grown is None or (first := grown.plan.first_size) is None:
        return []
    return [
        f"{shard.folders[0]} was begun at another size than {grown.folders[0]}, so some episodes may belong "
        f"to no shard. Make it again with {first.episodes} episodes of {','.join(first.tasks)}, and then let "
        "it grow."
        for shard in shards
        if shard.plan.first_size != first
    ][:MAX_LISTED]


def _declared(parts: Sequence[Run]) -> Declaration | None:
    """Returns what the policy declared in the parts, and prefers a part in which it was told records."""
    known = [part.plan.declared for part in parts if part.plan.declared]
    return max(known, key=lambda declared: declared.episode_ended, default=None)


def _merge_tasks(parts: Sequence[Run]) -> Run:
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: part.folders[0].resolve())
    _warn_of_unknown_identity("runs", parts)
    tasks = joined_tasks([part.plan for part in parts])
    plan = msgspec.structs.replace(parts[0].plan, tasks=tasks, declared=_declared(parts))
    records = {EpisodeId(record.task, record.index): record for part in parts for record in part.records}
    names = [part.name for part in parts]
    stem = re.sub(r"[-_. ]*[^-_. ]*\Z", "", os.path.commonprefix([f"{name}-" for name in names]))  # noqa: RUF071
    joined = "+".join(names) if len(names) <= 3 else parts[0].folders[0].resolve().parent.name
    return Run(
        stem or joined,
        plan,
        _in_order(plan, records),
        tuple(folder for part in parts for folder in part.folders),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _with_size_note(run: Run, runs: Sequence[Run]) -> Run:
    if larger := next((other for other in runs if too_small_to_merge(run.plan, other.plan)), None):
        note = f"To merge it with {larger.name}, let it grow to {larger.plan.episodes} episodes of each task."
        return replace(run, notes=(*run.notes, note))
    return run


def _warn_of_unknown_identity(kind: str, shards: Sequence[Run]) -> None:
    if not any(is_opaque(shard.plan.policy) for shard in shards):
        return
    for shard in shards[1:]:
        if doubt := identity_doubt(shards[0].plan.identity, shard.plan.identity):
            warn(
                f"The {kind} {shards[0].folders[0]} and {shard.folders[0]} are merged, but memobench cannot "
                f"tell whether they are of the same model: {doubt}. Check that yourself. "
                "To have it checked in future, evaluate each checkpoint with a label."
            )
            return


def _shared_name(shards: Sequence[Run]) -> str:
    """Returns `pi` for the shards `pi-0` and `pi-1`, `pi/0` and `pi/1`, or `pi/shard-0` and `pi/shard-1`."""
    names = [shard.name for shard in shards]
    stem = os.path.commonprefix(names).rstrip("0123456789").rstrip("-_. ").removesuffix("shard")  # noqa: RUF071
    return stem.rstrip("-_. ") or shards[0].folders[0].resolve().parent.name or names[0]


def _with_unique_names(runs: Sequence[Run]) -> list[Run]:
    counts = Counter(run.name for run in runs)
    return [run if counts[run.name] == 1 else replace(run, name=str(run.folders[0])) for run in runs]
