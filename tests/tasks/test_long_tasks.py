"""The contract that the tasks of the `long` suite keep."""

from statistics import fmean

import pytest

from memobench import Settings
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.limited_readers import measure_limited_readers
from memobench.audit.run_audit import audit
from memobench.core.scene import RATE
from memobench.core.taxonomy import LEVELS
from memobench.process_pool import usable_cores
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import EpisodeKey
from memobench.tasks.timetable import timetable

SUITE = select_tasks("long")
each_task = pytest.mark.parametrize("task", SUITE, ids=lambda task: task.name)


@each_task
def test_episodes_last_about_2_8_and_30_minutes(task):
    def minutes(level):
        specs = (task.episode_spec(EpisodeKey(task.name, level, "test", index)) for index in (0, 20))
        return fmean(timetable(spec).starts[-1] for spec in specs) / RATE / 60

    assert [minutes(level) for level in LEVELS] == pytest.approx([2, 8, 30], rel=0.15)


@pytest.mark.full
@each_task
def test_no_limited_reader_reaches_60_percent(task):
    findings = list(measure_limited_readers(AuditedEpisodes(task, Settings(), 1, 60)))
    assert len(findings) == 3 and max(finding.shortcut.accuracy for finding in findings) < 0.6


@pytest.mark.full
@pytest.mark.parametrize(("level", "episodes"), [("standard", 3), ("easy", 1), ("hard", 1)])
def test_the_audit_passes(level, episodes):
    result = audit(SUITE, Settings(level=level), episodes, scripts=240, workers=usable_cores())
    assert [(each.task, f) for each in result.tasks for f in each.findings if not f.passed] == []
