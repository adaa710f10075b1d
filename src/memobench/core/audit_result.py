"""The result of one check on one task or checkpoint."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

AUDIT_FORMAT = 1

NativeCheck = Literal["twins", "balance", "cue", "lesions", "cheats", "expert", "text"]
FolderCheck = Literal["files", "start", "answer"]
"""Those of a task folder for LIBERO."""
CheckName = Literal[NativeCheck, FolderCheck]
CHECKS: tuple[CheckName, ...] = get_args(NativeCheck)
FOLDER_CHECKS: tuple[CheckName, ...] = get_args(FolderCheck)


class CheckResult(msgspec.Struct, frozen=True):
    check: CheckName
    checkpoint: str | None
    """None where it is about the whole task."""
    claim: str
    passed: bool
    detail: str = ""
    """What was measured."""
    p: float | None = None
    """Of a statistical test. Whether it passed is settled over the whole family of tests."""


class TaskAudit(msgspec.Struct, frozen=True):
    task: str
    version: int | None
    """None for a task folder that cannot be read."""
    passed: bool
    findings: tuple[CheckResult, ...]


class FolderAudit(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = AUDIT_FORMAT
    passed: bool
    episodes: int
    tasks: tuple[TaskAudit, ...]


def in_every_case(
    check: CheckName, checkpoint: str | None, claim: str, cases: int, faults: Sequence[str]
) -> CheckResult:
    """A claim that must hold in every case, and that fails too if no case came up."""
    detail = f"{len(faults)} faults in {cases} cases; the first: {faults[0]}" if faults else f"{cases} cases"
    return CheckResult(check, checkpoint, claim, cases > 0 and not faults, detail)
