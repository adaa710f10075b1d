import json
import runpy
from pathlib import Path

import pytest
import task_reference

from memobench.sim import predicates
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.subtasks import Put

ROOT = Path(__file__).parents[2]
RECORDED = json.loads(task_reference.FILE.read_text())


@pytest.mark.parametrize("task", select_tasks(), ids=lambda task: task.name)
def test_a_task_behaves_as_recorded_for_its_version(task):
    moved = task_reference.moved(RECORDED[task.name], task_reference.measure(task))
    assert not moved, "Scores can move. Raise the task's version, and run `python tests/task_reference.py`."


def test_a_changed_threshold_or_limit_is_detected(monkeypatch):
    monkeypatch.setattr(predicates, "PRESS", 0.0)
    monkeypatch.setattr(Put, "steps", 111)
    moved = task_reference.moved(
        RECORDED["revised-recipe"], task_reference.measure(find_task("revised-recipe"))
    )
    assert {"scripts", "verdicts"} <= set(moved) or {"scripts", "steps"} <= set(moved)


def test_the_gallery_is_up_to_date():
    page = runpy.run_path(str(ROOT / "scripts" / "gallery.py"))["page"]()
    assert (ROOT / "docs" / "tasks.md").read_text(encoding="utf-8") == page, "Run `make docs`."
    assert all((ROOT / "docs" / "images" / f"{task.name}.jpg").exists() for task in select_tasks())
