"""The result of one check on one task or checkpoint."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from memobench.metrics.chance import p_above_chance

OwnCheck = Literal["twins", "balance", "cue", "lesions", "cheats", "expert", "text"]
FolderCheck = Literal["files", "start", "answer"]
"""Those of a task folder for LIBERO."""
Check = Literal[OwnCheck, FolderCheck]
CHECKS: tuple[Check, ...] = get_args(OwnCheck)
FOLDER_CHECKS: tuple[Check, ...] = get_args(FolderCheck)


class Finding(msgspec.Struct, frozen=True):
    check: Check
    checkpoint: str | None
    """None where it is about the whole task."""
    claim: str
    passed: bool
    detail: str = ""
    """What was measured."""
    p: float | None = None
    """Of a statistical test. Whether it passed is settled over the whole family of tests."""


def exact(check: Check, checkpoint: str | None, claim: str, cases: int, faults: Sequence[str]) -> Finding:
    """A claim that must hold in every case, and that fails too if no case came up."""
    detail = f"{len(faults)} faults in {cases} cases; the first: {faults[0]}" if faults else f"{cases} cases"
    return Finding(check, checkpoint, claim, cases > 0 and not faults, detail)


def at_chance(
    check: Check, checkpoint: str | None, who: str, guesses: Sequence[tuple[bool, float]]
) -> Finding:
    """`guesses` holds, for each choice, whether it was right and its chance."""
    hits, chances = [hit for hit, _ in guesses], [chance for _, chance in guesses]
    detail = f"{sum(hits)} of {len(hits)} right, where chance gives {sum(chances):.1f}"
    return Finding(check, checkpoint, f"{who} is at chance", True, detail, p_above_chance(hits, chances))
