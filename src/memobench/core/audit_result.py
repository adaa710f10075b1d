"""The results of an audit: of one check, of one task, and of a set of task folders."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

AUDIT_FORMAT = 1

NativeCheck = Literal["twins", "balance", "cue", "lesions", "cheats", "expert", "text", "shortcuts"]
FolderCheck = Literal["files", "start", "answer"]
"""The checks of a task that is read from a folder of files and scored by goals."""
CheckName = Literal[NativeCheck, FolderCheck]
CHECKS: tuple[CheckName, ...] = get_args(NativeCheck)
FOLDER_CHECKS: tuple[CheckName, ...] = get_args(FolderCheck)


class Shortcut(msgspec.Struct, frozen=True):
    """The best way that the audit found to answer a checkpoint from one frame of the video."""

    reader: str
    """Which frame it keeps and which option it takes, in words."""
    accuracy: float
    chance: float
    margin: float
    """Three standard errors of the difference between `accuracy` and `chance`."""
    scripts: int
    """How many test scripts it was scored on."""


class CheckResult(msgspec.Struct, frozen=True):
    """The result of one check on one task or checkpoint."""

    check: CheckName
    checkpoint: str | None
    """None if the check is about the whole task."""
    claim: str
    passed: bool
    detail: str = ""
    """What was measured."""
    p: float | None = None
    """The p-value of a statistical test. Whether it passed is decided over all the tests of the audit."""
    shortcut: Shortcut | None = None
    """The result of the `shortcuts` check."""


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
    """Returns the result of a claim that must hold in every case. It also fails if there was no case."""
    detail = f"{cases} case{'s' * (cases != 1)}" if cases else "there was no case to check"
    if faults:
        detail = f"{faults[0]} ({len(faults)} fault{'s' * (len(faults) != 1)} in {detail})"
    return CheckResult(check, checkpoint, claim, cases > 0 and not faults, detail)
