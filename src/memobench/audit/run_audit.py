"""Runs every check on every task, and settles the statistical ones together."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec

from memobench.audit.answer_balance import check_balance
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cheats import check_cheats
from memobench.audit.cue_visibility import check_cues
from memobench.audit.expert_rollouts import check_expert, check_planted_faults, check_rest
from memobench.audit.memory_texts import check_templates, check_texts
from memobench.audit.operation_labels import check_lesions
from memobench.audit.twins import check_twins
from memobench.core.audit_result import AUDIT_FORMAT, CheckResult, TaskAudit
from memobench.core.settings import Settings
from memobench.core.vocabulary import Level, Split
from memobench.process_pool import map_in_processes
from memobench.sim import gl
from memobench.tasks.registry import find_task
from memobench.tasks.task import Task

SIGNIFICANCE = 0.01
"""Over the whole family of tests, by Bonferroni's rule, so that luck fails one sound audit in a hundred."""

_CHECKS: tuple[Callable[[AuditedEpisodes], Iterator[CheckResult]], ...] = (
    check_texts, check_balance, check_lesions, check_expert, check_twins, check_cues, check_planted_faults,
    check_cheats, check_rest,
)  # fmt: skip


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = AUDIT_FORMAT
    passed: bool
    level: Level
    split: Split
    episodes: int
    scripts: int
    threshold: float
    """A statistical test fails below this p."""
    tasks: tuple[TaskAudit, ...]


def audit(
    tasks: Sequence[Task], settings: Settings, episodes: int, scripts: int, workers: int = 1,
    on_task: Callable[[], object] = lambda: None,
) -> Audit:  # fmt: skip
    gl.renderer()
    examined = []
    for findings in _examine_all(tasks, (settings, episodes, scripts), min(workers, len(tasks))):
        examined.append(findings)
        on_task()
    threshold = SIGNIFICANCE / max(1, sum(f.p is not None for findings in examined for f in findings))
    audits = []
    for task, findings in zip(tasks, examined, strict=True):
        settled = tuple(
            f if f.p is None else msgspec.structs.replace(f, passed=f.p >= threshold) for f in findings
        )
        audits.append(TaskAudit(task.name, task.version, all(f.passed for f in settled), settled))
    return Audit(
        passed=all(each.passed for each in audits),
        level=settings.level,
        split=settings.split,
        episodes=episodes,
        scripts=scripts,
        threshold=threshold,
        tasks=tuple(audits),
    )


def _examine_all(
    tasks: Sequence[Task], sizes: tuple[Settings, int, int], workers: int
) -> Iterator[list[CheckResult]]:
    if workers == 1:
        return (_examine(AuditedEpisodes(task, *sizes)) for task in tasks)
    return map_in_processes(
        partial(_examine_named, sizes), [(task.name, task.source) for task in tasks], workers
    )


def _examine_named(sizes: tuple[Settings, int, int], task: tuple[str, str | None]) -> list[CheckResult]:
    return _examine(AuditedEpisodes(find_task(*task), *sizes))


def _examine(sample: AuditedEpisodes) -> list[CheckResult]:
    templates = check_templates(sample)
    if not templates.passed:
        return [templates]
    return [templates, *(finding for check in _CHECKS for finding in check(sample))]
