"""Builds an audit's table, with a row for each task and one for each of its checkpoints."""

from collections.abc import Sequence
from statistics import fmean

from memobench.audit.audited_episodes import kind_of
from memobench.audit.failures import explain
from memobench.audit.limited_readers import READERS
from memobench.audit.run_audit import Audit, continuing_scripts
from memobench.core.audit_result import CHECKS, FOLDER_CHECKS, CheckResult, FolderAudit, Shortcut, TaskAudit
from memobench.core.look import Variation
from memobench.sections import Section, Table

_LEGEND = (
    "Shortcuts gives the accuracy of the best reader that keeps one frame, and then chance. At a storage "
    "checkpoint, one frame may be enough."
)


def audit_sections(audit: Audit | FolderAudit) -> list[Section]:
    columns = CHECKS if isinstance(audit, Audit) else FOLDER_CHECKS
    rows: list[tuple[str, ...]] = []
    strong, failures = set(), []
    for task in audit.tasks:
        strong.add(len(rows))
        for name, findings in _findings_by_row(task).items():
            cells = (_cell([f for f in findings if f.check == check], name) for check in columns)
            rows.append((task.task if name is None else f"· {name}", *cells))
        failures += [
            f"{'/'.join(filter(None, (task.task, f.checkpoint)))}: {explain(f)}"
            for f in task.findings
            if not f.passed
        ]
    alerts = {(r, c) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell.startswith("FAIL")}
    header = ("Task and checkpoints", *(check.capitalize() for check in columns))
    passed, checks = sum(task.passed for task in audit.tasks), sum(len(task.findings) for task in audit.tasks)
    extent = (
        f"at {audit.level} on the {audit.split} split: {audit.scripts} scripts of each on the event log, and "
        f"{audit.episodes} episodes in physics"
        if isinstance(audit, Audit)
        else f"on the starts of {audit.episodes} episodes of each. `eval` runs those that pass under Files"
    )
    if isinstance(audit, Audit) and (variation := Variation(audit.look, audit.unseen)) != Variation():
        extent += f", under {variation.words}"
    if isinstance(audit, Audit) and any(map(_limited_readers, audit.tasks)):
        extent += f". Of a continuing task, {continuing_scripts(audit.scripts)} scripts are checked"
    summary = f"{passed} of {len(audit.tasks)} tasks pass, in {checks} checks {extent}."
    return [
        Section(
            title="Audit",
            sentences=(_LEGEND,) if isinstance(audit, Audit) else (),
            table=Table(header, tuple(rows), strong=frozenset(strong), alerts=frozenset(alerts)),
        ),
        *_readers_section(audit.tasks),
        Section(title="Passed" if audit.passed else "Failed", sentences=(*failures, summary)),
    ]


def _limited_readers(task: TaskAudit) -> list[Shortcut]:
    """Returns the results of the readers that keep only some frames. Only a continuing task has any."""
    return [f.shortcut for f in task.findings if f.shortcut and f.checkpoint is None]


def _findings_by_row(task: TaskAudit) -> dict[str | None, Sequence[CheckResult]]:
    """Gives the whole task a row, under None, and each checkpoint one. Numbered questions share theirs."""
    continuing, groups = bool(_limited_readers(task)), dict[str, list[str]]()
    for name in dict.fromkeys(finding.checkpoint for finding in task.findings if finding.checkpoint):
        groups.setdefault(kind_of(name) if continuing else name, []).append(name)
    rows: dict[str | None, Sequence[CheckResult]] = {None: task.findings}
    for names in groups.values():
        title = names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"
        rows[title] = [finding for finding in task.findings if finding.checkpoint in names]
    return rows


def _readers_section(tasks: Sequence[TaskAudit]) -> list[Section]:
    measured = {task.task: readers for task in tasks if (readers := _limited_readers(task))}
    if not measured:
        return []
    shares = {name: [readers[0].chance, *(r.accuracy for r in readers)] for name, readers in measured.items()}
    if len(shares) > 1:
        shares["Mean"] = [fmean(column) for column in zip(*shares.values(), strict=True)]
    header = ("Task", "Chance", *(reader.removeprefix("the ").capitalize() for reader in READERS))
    rows = tuple((name, *(f"{share:.0%}" for share in row)) for name, row in shares.items())
    sentence = "The choice accuracy of a reader that keeps only these frames, and reads them perfectly."
    return [Section(title="Limited readers", sentences=(sentence,), table=Table(header, rows))]


def _cell(findings: list[CheckResult], checkpoint: str | None) -> str:
    """Returns the cell for one check's findings, in the row of a checkpoint or else of a whole task."""
    if not findings:
        return ""
    passed = all(finding.passed for finding in findings)
    shortcuts = [finding.shortcut for finding in findings if finding.shortcut]
    if checkpoint is not None and shortcuts:
        shortcut = max(shortcuts, key=lambda each: each.accuracy - each.chance)
        return f"{'' if passed else 'FAIL '}{shortcut.accuracy:.0%} / {shortcut.chance:.0%}"
    return "ok" if passed else "FAIL"
