"""Keeps a resumed run on the versions of the tasks that it began with, and points out a policy's others."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from memobench.errors import option, warn
from memobench.results.plan import Plan
from memobench.results.store import Store
from memobench.tasks.registry import earlier_versions

_LISTED = 4


def resume_selector(tasks: str | None, folders: Iterable[str | Path]) -> str | None:
    """Returns the selector `tasks`, with the earlier task versions that a stored run was begun on added.

    It says so on stderr if it adds any. A version that `tasks` itself gives is left as it is.

    Args:
        tasks: The selector, as `evaluate` takes it.
        folders: Run folders, which need not exist. The first that holds an episode decides.
    """
    stores = (Store(Path(folder).expanduser()) for folder in folders)
    store = next((store for store in stores if store.has_records() and store.plan_path.exists()), None)
    if store is None or (plan := store.read_plan()).goal_protocol:
        return tasks
    earlier = earlier_versions(tasks, {task.name: task.version for task in plan.tasks})
    if not earlier:
        return tasks
    begun_on = _versions({task.name: task.version for task in earlier})
    print(
        f"{store.folder} was begun on {begun_on}, and resumes on that. "
        f"For the latest versions, give another {option('out')}.",
        file=sys.stderr,
    )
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
