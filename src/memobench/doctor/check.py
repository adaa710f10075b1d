"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

CheckStatus = Literal["ok", "skipped", "warning", "failed"]


@dataclass(frozen=True)
class Check:
    name: str
    status: CheckStatus
    """`failed` if a run would stop or give wrong numbers, and `warning` if there is only a sign of that."""
    detail: str
