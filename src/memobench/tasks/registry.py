"""Finds tasks: the built-in ones, those of installed packages, and those in a user's files."""

import dataclasses
import fnmatch
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from memobench.core.taxonomy import FAMILIES, selects
from memobench.errors import MemobenchError, UsageError, option, unknown
from memobench.tasks import object as object_tasks
from memobench.tasks import procedural, spatial, temporal
from memobench.tasks.task import Task

ENTRY_POINTS = "memobench.tasks"


def select_tasks(selector: str | None = None) -> list[Task]:
    """Finds the tasks that a selector names.

    Families and the default cover only the built-in tasks, as does a glob that matches any of them.
    Installing a package therefore does not change what an evaluation runs.

    Args:
        selector: Task names, families, globs and paths of .py files, separated by commas. None selects every
            built-in task.

    Returns:
        The built-in tasks in their standard order, and then the others in the order given.
    """
    builtin = _builtin()
    if selector is None:
        return list(builtin.values())
    chosen: list[Task] = []
    for word in filter(None, (word.strip() for word in selector.split(","))):
        pattern = word.lower().replace("_", "-")
        if pattern.endswith(".py"):
            chosen += _in_file(str(Path(word).expanduser().resolve()))
        elif matches := [t for t in builtin.values() if selects(pattern, t.name, t.family)]:
            chosen += matches
        elif external := [t for t in _installed().values() if fnmatch.fnmatchcase(t.name, pattern)]:
            chosen += external
        else:
            raise unknown("task", word, [*FAMILIES, *builtin, *_installed()])
    if not chosen:
        raise UsageError(
            f"{option('tasks')} {selector!r} names nothing. Give names, families, globs or .py files."
        )
    named = _by_name(chosen)
    return [named[name] for name in dict.fromkeys([*builtin, *named]) if name in named]


def find_task(name: str, source: str | None = None) -> Task:
    """Returns the task called `name`: from the file `source`, or else a built-in or installed one."""
    tasks = (
        _by_name(_in_file(source))
        if source
        else _builtin()
        if name in _builtin()
        else _builtin() | _installed()
    )
    if name not in tasks:
        raise unknown("task", name, tasks)
    return tasks[name]


@cache
def _builtin() -> dict[str, Task]:
    packages = temporal, spatial, object_tasks, procedural
    return _by_name(task for package in packages for task in _in_package(package))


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
    external = [task for task in tasks if task not in _builtin().values()]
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
