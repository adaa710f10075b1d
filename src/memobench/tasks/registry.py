"""Finds tasks: the built-in ones, those of installed packages, and those in a user's files."""

import dataclasses
import fnmatch
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from memobench.core.named_suites import NAMED_SUITES, NamedSuite, find_suite
from memobench.core.taxonomy import FAMILIES, selects, split_version
from memobench.errors import MemobenchError, UsageError, option, unknown
from memobench.tasks import long, procedural, spatial, temporal, v1
from memobench.tasks import object as object_tasks
from memobench.tasks.span.rung_tasks import RUNG_TASKS
from memobench.tasks.task import Task

ENTRY_POINTS = "memobench.tasks"


def select_tasks(selector: str | None = None) -> list[Task]:
    """Finds the tasks that a selector names.

    Families and the default cover only the `core` suite, as does a glob that matches any of its tasks.
    Installing a package, or a release with new tasks, therefore does not change what an evaluation runs.

    Args:
        selector: Suites, task names, families, globs and paths of .py files, separated by commas. None
            selects `core`. `@N` after any of them asks for version N in place of the latest.

    Returns:
        The tasks of `core` in their standard order, and then the others in the order given.
    """
    latest, pinned = _select(selector)
    named = latest | pinned
    return [named[name] for name in dict.fromkeys([*_builtin(), *named]) if name in named]


def earlier_versions(selector: str | None, versions: Mapping[str, int]) -> list[Task]:
    """Returns the earlier versions that `versions` asks for, of the tasks that a selector leaves open.

    Args:
        selector: As for `select_tasks`. A task that it gives with `@N` is not open.
        versions: Version numbers by task name, such as those of a stored run.
    """
    latest, pinned = _select(selector)
    wanted = {(name, versions.get(name)) for name in latest.keys() - pinned.keys()}
    return [task for task in _earlier() if (task.name, task.version) in wanted]


def all_versions(task: Task) -> list[Task]:
    """Returns the versions of a task that can be played, oldest first."""
    if task.name not in _builtin():
        return [task]
    return [*(earlier for earlier in _earlier() if earlier.name == task.name), _builtin()[task.name]]


def shipped_tasks() -> list[Task]:
    """Returns the latest version of every task that comes with memobench, `core` first."""
    return [*_builtin().values(), *_beyond_core().values()]


def find_task(name: str, source: str | None = None, version: int | None = None) -> Task:
    """Returns the task called `name`: from the file `source`, or else a built-in or installed one.

    Without `version`, it is the latest version.
    """
    tasks = (
        _by_name(_in_file(source))
        if source
        else _builtin()
        if name in _builtin()
        else _builtin() | _beyond_core() | _installed()
    )
    if name not in tasks:
        raise unknown("task", name, tasks)
    return tasks[name] if version is None else _at_version([tasks[name]], version, name)[0]


def _select(selector: str | None) -> tuple[dict[str, Task], dict[str, Task]]:
    """Returns the tasks that the selector gives without a version, and those that it gives with one."""
    if selector is None:
        return _builtin(), {}
    latest, pinned = list[Task](), dict[str, Task]()
    for word in filter(None, (word.strip() for word in selector.split(","))):
        name, version = split_version(word)
        suite = find_suite(word)
        if version is None:
            latest += _in_suite(suite) if suite else _matches(name)
            continue
        for task in _in_suite(suite) if suite else _at_version(_matches(name), version, name):
            if (other := pinned.setdefault(task.name, task)).version != task.version:
                raise UsageError(
                    f"{option('tasks')} asks for versions {other.version} and {task.version} of {task.name}. "
                    "Give one, and use another command for the other."
                )
    if not latest and not pinned:
        raise UsageError(
            f"{option('tasks')} {selector!r} names nothing. Give names, families, globs or .py files."
        )
    _by_name([*latest, *(all_versions(task)[-1] for task in pinned.values())])
    return _by_name(latest), pinned


def _matches(word: str) -> list[Task]:
    """Returns the latest version of each task that one name, family, glob or path selects."""
    builtin, pattern = _builtin(), word.lower().replace("_", "-")
    if pattern.endswith(".py"):
        return _in_file(str(Path(word).expanduser().resolve()))
    if matches := [t for t in builtin.values() if selects(pattern, t.name, t.family)]:
        return matches
    for others in (_installed(), _beyond_core()):
        if matches := [t for t in others.values() if fnmatch.fnmatchcase(t.name, pattern)]:
            return matches
    suites = dict.fromkeys(suite.name for suite in NAMED_SUITES)
    raise unknown("task", word, [*suites, *FAMILIES, *builtin, *_beyond_core(), *_installed()])


def _in_suite(suite: NamedSuite) -> list[Task]:
    if taken := [name for name in suite.tasks if name in _beyond_core() and name in _installed()]:
        raise UsageError(
            f"An installed package has a task called {taken[0]!r}, and so has the suite {suite.name}. "
            "Rename the package's task, or uninstall the package."
        )
    return [find_task(name, version=version) for name, version in suite.tasks.items()]


def _at_version(tasks: list[Task], version: int, word: str) -> list[Task]:
    """Returns that version of each task. One of a group that has not reached it yet is taken as it is."""
    playable = [[each for each in all_versions(task) if each.version <= version] for task in tasks]
    if all(playable) and any(versions[-1].version == version for versions in playable):
        return [versions[-1] for versions in playable]
    known = sorted({each.version for task in tasks for each in all_versions(task)})
    choices = " or ".join(f"@{number}" for number in known)
    raise UsageError(f"There is no version {version} of {word}. Give {choices}, or none for the latest.")


@cache
def _earlier() -> list[Task]:
    order = list(_builtin())
    return sorted(_in_package(v1), key=lambda task: (order.index(task.name), task.version))


@cache
def _builtin() -> dict[str, Task]:
    packages = temporal, spatial, object_tasks, procedural
    return _by_name(task for package in packages for task in _in_package(package))


@cache
def _beyond_core() -> dict[str, Task]:
    """Returns our other tasks. A user's task may have the name of one, and then takes its place."""
    return _by_name([*_in_package(long), *RUNG_TASKS])


@cache
def _installed() -> dict[str, Task]:
    tasks: list[Task] = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            found = entry.load()
            tasks += [found] if isinstance(found, Task) else _in_package(found)
        except Exception as error:
            raise UsageError(
                f"The tasks in {entry.value} cannot be loaded: {error!r}. Repair or uninstall that package."
            ) from error
    return _by_name(_external(tasks))


@cache
def _in_file(path: str) -> list[Task]:
    spec = importlib.util.spec_from_file_location(f"memobench_task_file_{Path(path).stem}", path)
    if spec is None or spec.loader is None or not Path(path).is_file():
        raise UsageError(f"There is no task file {path}. Check the path.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        cause = error if isinstance(error, MemobenchError) else f"{type(error).__name__}: {error}."
        raise UsageError(f"{path} cannot be loaded: {cause} Correct the file.") from error
    tasks = [dataclasses.replace(task, source=path) for task in _external(_in_module(module))]
    if not tasks:
        raise UsageError(f"{path} declares no task. Put @task(family) above a function of a Script.")
    return tasks


def _external(tasks: Iterable[Task]) -> list[Task]:
    """Drops built-in tasks that a module merely imports, and refuses a task with a built-in one's name."""
    external = [task for task in tasks if task not in shipped_tasks()]
    _by_name([*_builtin().values(), *external])
    return external


def _in_package(package: ModuleType) -> list[Task]:
    found = pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}.")
    modules = [package, *(importlib.import_module(module.name) for module in found)]
    return [task for module in modules for task in _in_module(module)]


def _in_module(module: ModuleType) -> list[Task]:
    return [value for value in vars(module).values() if isinstance(value, Task)]


def _by_name(tasks: Iterable[Task]) -> dict[str, Task]:
    named: dict[str, Task] = {}
    for task in tasks:
        if named.setdefault(task.name, task) is not task:
            raise UsageError(f"Two tasks are called {task.name!r}. Rename your function.")
    return named
