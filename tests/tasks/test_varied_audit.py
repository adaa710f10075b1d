"""The checks of the audit that a room, an object kind or a wording can affect, on every task."""

import pytest

from memobench import Settings
from memobench.audit import run_audit
from memobench.tasks.registry import select_tasks

CHECKS = ("check_texts", "check_expert", "check_twins", "check_cues", "check_contrast")


@pytest.mark.full
@pytest.mark.parametrize("task", select_tasks("core,long"), ids=lambda task: task.name)
def test_a_task_passes_with_every_held_out_set(task, monkeypatch):
    monkeypatch.setattr(run_audit, "_CHECKS", [getattr(run_audit, name) for name in CHECKS])
    settings = Settings(look="varied", unseen=("rooms", "objects", "wordings"))
    (result,) = run_audit.audit([task], settings, episodes=3, scripts=60).tasks
    assert len(result.findings) > len(CHECKS)
    assert [finding for finding in result.findings if not finding.passed] == []
