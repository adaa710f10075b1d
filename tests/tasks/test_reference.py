import runpy
from pathlib import Path

import pytest
import task_reference

from memobench.sim import predicates
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.subtasks import Put

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("task", task_reference.TASKS, ids=lambda task: f"{task.name}@{task.version}")
def test_a_task_behaves_as_recorded_for_its_version(task):
    moved = task_reference.moved(
        task_reference.recorded(task.version)[task.name], task_reference.measure(task)
    )
    assert not moved, "Scores can move. Raise the task's version, and run `python tests/task_reference.py`."


def test_every_recorded_version_can_still_be_played():
    for version in (1, 2):
        assert task_reference.recorded(version).keys() == {
            t.name for t in task_reference.TASKS if t.version == version
        }


def test_a_changed_threshold_or_limit_is_detected(monkeypatch):
    monkeypatch.setattr(predicates, "PRESS", 0.0)
    monkeypatch.setattr(Put, "steps", 111)
    moved = task_reference.moved(
        task_reference.recorded(1)["revised-recipe"],
        task_reference.measure(find_task("revised-recipe", version=1)),
    )
    assert {"scripts", "verdicts"} <= set(moved) or {"scripts", "steps"} <= set(moved)


def test_the_gallery_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "gallery.py"))["page"]()
    assert (ROOT / "docs" / "tasks.md").read_text(encoding="utf-8") == page, "Run `make docs`."
    assert all((ROOT / "docs" / "images" / f"{task.name}.jpg").exists() for task in select_tasks("core,long"))
