"""Runs every check on every task, and corrects the statistical ones for multiple testing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec

from memobench.audit.answer_balance import check_balance
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cheats import check_cheats
from memobench.audit.contrast import check_contrast
from memobench.audit.cue_visibility import check_cues
from memobench.audit.expert_rollouts import check_expert, check_planted_faults, check_rest, check_timetable
from memobench.audit.given_away import check_given_away
from memobench.audit.limited_readers import measure_limited_readers
from memobench.audit.memory_text_check import check_templates, check_texts
from memobench.audit.operation_labels import check_lesions
from memobench.audit.shortcuts.search import check_shortcuts
from memobench.audit.twins import check_twins
from memobench.core.audit_result import AUDIT_FORMAT, CheckResult, TaskAudit
from memobench.core.look import HeldOut, Look
from memobench.core.settings import Settings
from memobench.core.taxonomy import Level, Split
from memobench.envs.native.feasibility.check import refuse_infeasible
from memobench.process_pool import map_in_processes
from memobench.sim import gl
from memobench.tasks.registry import find_task
from memobench.tasks.task import Task

SIGNIFICANCE = 0.01
"""The level of all the tests together, by Bonferroni's correction. At most one audit of correct tasks in a
hundred fails by luck."""

_CHECKS: tuple[Callable[[AuditedEpisodes], Iterator[CheckResult]], ...] = (
    check_texts, check_balance, check_lesions, check_expert, check_twins, check_cues, check_contrast,
    check_planted_faults, check_timetable, check_given_away, check_cheats, check_rest, check_shortcuts,
    measure_limited_readers,
)  # fmt: skip


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    """The result of an audit. Encoded as JSON, it is what `audit --json` prints."""

    format_version: int = AUDIT_FORMAT
    passed: bool
    level: Level
    split: Split
    seed: int = 0
    look: Look = "plain"
    unseen: tuple[HeldOut, ...] = ()
    episodes: int
    scripts: int
    threshold: float
    """A statistical test fails if its p-value is below this."""
    tasks: tuple[TaskAudit, ...]


def audit(
    tasks: Sequence[Task], settings: Settings, episodes: int, scripts: int, workers: int = 1,
    on_task: Callable[[], object] = lambda: None,
) -> Audit:  # fmt: skip
    """Audits tasks.

    Args:
        tasks: The tasks to check.
        settings: The settings of their episodes, such as the level and the split.
        episodes: How many episodes of each task each agent runs in the simulator.
        scripts: How many episodes of each task are checked on the event log alone.
        workers: How many processes check tasks at once.
        on_task: Called after each task, to show progress.
    """
    refuse_infeasible(tasks, settings, episodes)
    gl.renderer()
    results = []
    for findings in _check_tasks(tasks, (settings, episodes, scripts), min(workers, len(tasks))):
        results.append(findings)
        on_task()
    threshold = SIGNIFICANCE / max(1, sum(f.p is not None for findings in results for f in findings))
    audits = []
    for task, findings in zip(tasks, results, strict=True):
        decided = tuple(
            f if f.p is None else msgspec.structs.replace(f, passed=f.p >= threshold) for f in findings
        )
        audits.append(TaskAudit(task.name, task.version, all(f.passed for f in decided), decided))
    return Audit(
        passed=all(each.passed for each in audits),
        level=settings.level,
        split=settings.split,
        seed=settings.seed,
        look=settings.look,
        unseen=settings.unseen,
        episodes=episodes,
        scripts=scripts,
        threshold=threshold,
        tasks=tuple(audits),
    )


def continuing_scripts(scripts: int) -> int:
    """Returns how many scripts of a continuing task are checked: a quarter, but at least 60."""
    return max(60, scripts // 4)


def _check_tasks(
    tasks: Sequence[Task], sizes: tuple[Settings, int, int], workers: int
) -> Iterator[list[CheckResult]]:
    if workers == 1:
        return (_check_task(task, *sizes) for task in tasks)
    return map_in_processes(
        partial(_check_named_task, sizes), [(task.name, task.source, task.version) for task in tasks], workers
    )


def _check_named_task(
    sizes: tuple[Settings, int, int], task: tuple[str, str | None, int]
) -> list[CheckResult]:
    return _check_task(find_task(*task), *sizes)


def _check_task(task: Task, settings: Settings, episodes: int, scripts: int) -> list[CheckResult]:
    sample = AuditedEpisodes(
        task, settings, episodes, continuing_scripts(scripts) if task.continuing else scripts
    )
    templates = check_templates(sample)
    if not templates.passed:
        return [templates]
    return [templates, *(finding for check in _CHECKS for finding in check(sample))]
