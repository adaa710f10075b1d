"""Builds an audit's table, with a row for each task and one for each of its checkpoints."""

from memobench.audit.failures import explain
from memobench.audit.run_audit import Audit
from memobench.core.audit_result import CHECKS, FOLDER_CHECKS, CheckResult, FolderAudit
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
        for name in dict.fromkeys([None, *(finding.checkpoint for finding in task.findings)]):
            findings = [f for f in task.findings if name is None or f.checkpoint == name]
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
    summary = f"{passed} of {len(audit.tasks)} tasks pass, in {checks} checks {extent}."
    return [
        Section(
            title="Audit",
            sentences=(_LEGEND,) if isinstance(audit, Audit) else (),
            table=Table(header, tuple(rows), strong=frozenset(strong), alerts=frozenset(alerts)),
        ),
        Section(title="Passed" if audit.passed else "Failed", sentences=(*failures, summary)),
    ]


def _cell(findings: list[CheckResult], checkpoint: str | None) -> str:
    """Returns the cell for one check's findings, in the row of a checkpoint or else of a whole task."""
    if not findings:
        return ""
    passed = all(finding.passed for finding in findings)
    if checkpoint is not None and (shortcut := findings[0].shortcut):
        return f"{'' if passed else 'FAIL '}{shortcut.accuracy:.0%} / {shortcut.chance:.0%}"
    return "ok" if passed else "FAIL"
