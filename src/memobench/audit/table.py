"""Builds an audit's table, with a row for each task and one for each of its checkpoints."""

from memobench.audit.failures import explain
from memobench.audit.run_audit import Audit
from memobench.core.audit_result import CHECKS, FOLDER_CHECKS, FolderAudit
from memobench.sections import Section, Table


def audit_sections(audit: Audit | FolderAudit) -> list[Section]:
    columns = CHECKS if isinstance(audit, Audit) else FOLDER_CHECKS
    rows: list[tuple[str, ...]] = []
    strong, failures = set(), []
    for task in audit.tasks:
        strong.add(len(rows))
        for name in dict.fromkeys([None, *(finding.checkpoint for finding in task.findings)]):
            findings = [f for f in task.findings if name is None or f.checkpoint == name]
            verdicts = [[f.passed for f in findings if f.check == check] for check in columns]
            cells = ("" if not passed else "ok" if all(passed) else "FAIL" for passed in verdicts)
            rows.append((task.task if name is None else f"· {name}", *cells))
        failures += [
            f"{'/'.join(filter(None, (task.task, f.checkpoint)))}: {explain(f)}"
            for f in task.findings
            if not f.passed
        ]
    alerts = {(r, c) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell == "FAIL"}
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
            table=Table(header, tuple(rows), strong=frozenset(strong), alerts=frozenset(alerts)),
        ),
        Section(title="Passed" if audit.passed else "Failed", sentences=(*failures, summary)),
    ]
