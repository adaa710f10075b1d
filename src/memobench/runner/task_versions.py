"""Keeps a resumed run on the versions of the tasks that it began with, and points out a policy's others."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from memobench.errors import option, warn
from memobench.results.plan import Plan
from memobench.results.store import Store
from memobench.tasks.registry import earlier_versions, select_tasks

_LISTED = 4


def resume_selector(tasks: str | None, folders: Iterable[str | Path]) -> str | None:
    """Returns the selector `tasks`, with the earlier task versions that a stored run was begun on added.

    It says so on stderr if it adds any. A version that `tasks` itself gives is left as it is. A task that
    joins a run of an earlier release gets that release's version, so that the run compares with others.

    Args:
        tasks: The selector, as `evaluate` takes it.
        folders: Run folders, which need not exist. The first that holds an episode decides.
    """
    stores = (Store(Path(folder).expanduser()) for folder in folders)
    store = next((store for store in stores if store.has_records() and store.plan_path.exists()), None)
    if store is None or (plan := store.read_plan()).goal_protocol:
        return tasks
    versions = {task.name: task.version for task in plan.tasks}
    outdated = plan.identity is None or earlier_versions(None, versions)
    joining = {task.name: max(versions.values()) for task in select_tasks(tasks) if outdated}
    earlier = earlier_versions(tasks, joining | versions)
    if not earlier:
        return tasks
    kept, new = (
        {t.name: t.version for t in earlier if (t.name in versions) == held} for held in (True, False)
    )
    said = [f"{store.folder} was begun on {_versions(kept)}, and resumes on that."] if kept else []
    said += [f"To match its other tasks, {store.folder} gains {_versions(new)}."] if new else []
    print(*said, f"For the latest versions, give another {option('out')}.", file=sys.stderr)
    return ",".join([tasks or "all", *(f"{task.name}@{task.version}" for task in earlier)])


def warn_of_other_versions(plan: Plan, trained_on: Mapping[str, int]) -> None:
    """Warns of the tasks of the plan that the policy was trained on in another version."""
    other = {t.name: trained_on[t.name] for t in plan.tasks if trained_on.get(t.name, t.version) != t.version}
    if other and not plan.goal_protocol:
        name, version = next(iter(other.items()))
        warn(
            f"The policy was trained on {_versions(other)}, and this run uses another version. To "
            f"match its training, give each task's version, as in {option('tasks', f'{name}@{version}')}."
        )


def _versions(versions: Mapping[str, int]) -> str:
    """Words the versions of tasks, as in `version 1 of assembly, newcomer`."""
    phrases = []
    for version in sorted(set(versions.values())):
        names = [name for name in versions if versions[name] == version]
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        phrases.append(f"version {version} of {', '.join(names[:_LISTED])}{more}")
    return " and ".join(phrases)
