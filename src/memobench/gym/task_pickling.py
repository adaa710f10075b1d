"""Lets `pickle` and `copy` handle a `Task`, whose function cannot be found by its name."""

import copyreg
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

from memobench.errors import UsageError
from memobench.tasks.registry import find_task
from memobench.tasks.task import Task


def register() -> None:
    copyreg.pickle(Task, _reduce)


def _reduce(task: Task) -> tuple[Callable[..., Task], tuple[Any, ...]]:
    """Stores a task as its name, file and version if those find it, or else with its function's code."""
    with suppress(UsageError):
        if find_task(task.name, task.source, task.version) is task:
            return find_task, (task.name, task.source, task.version)
    public = {field.name: getattr(task, field.name) for field in fields(task) if field.name[0] != "_"}
    return _rebuild, (CloudpickleWrapper(public.pop("write")), public)


def _rebuild(write: Any, public: dict[str, Any]) -> Task:
    return Task(write=write.fn, **public)
