"""What the results say of a finding of the paper."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["shows", "contradicted", "cannot be told"]


@dataclass(frozen=True)
class Finding:
    claim: str
    verdict: Verdict
    evidence: str


def verdict_of(low: float, high: float) -> Verdict:
    """Judges a claim that a quantity is positive by that quantity's interval."""
    return "shows" if low > 0 else "contradicted" if high < 0 else "cannot be told"
