"""The rule that turns the records of one axis into a span, and that says what to play next.

It depends on the stored records alone, so a study that was interrupted ends as one that was not.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import Literal

import msgspec

from memobench.core.record import EpisodeRecord
from memobench.metrics import rates
from memobench.metrics.intervals import Rate

FIRST_STAGE = 24
"""A rung is played for this many episodes, and then for the study's most if its verdict is not clear.

They are six scenes, the fewest with which a perfect policy is clearly above the threshold.
"""

Verdict = Literal["holds", "fails", "unanswered"]


class Rung(msgspec.Struct, frozen=True, kw_only=True):
    """The result at one rung. Shares are from 0 to 1."""

    rung: int
    verdict: Verdict
    """`unanswered` if the policy made a choice in under half of the episodes."""
    clear: bool
    """Whether the accuracy's interval lies wholly on one side of the threshold."""
    episodes: int
    accuracy: Rate | None
    """The share of choices that were right, carried out or not. None if no choice was made."""
    chance: float
    threshold: float
    """The accuracy that is halfway from chance to 1."""
    cue_age: float | None
    """The longest time in seconds from a cue to its use."""
    cue_unsent: int
    """The number of episodes in which no frame that was sent to the policy held the cue."""
    policy_errors: int

    @property
    def ends_ladder(self) -> bool:
        return self.verdict == "unanswered" or (self.verdict == "fails" and self.clear)


class MemorySpan(msgspec.Struct, frozen=True, kw_only=True):
    """How far up one axis a policy's memory holds."""

    value: int | None
    """The highest rung that holds, as every lower one does. None if the lowest does not."""
    low: int | None
    """The highest rung that clearly holds, as every lower one does. None if the lowest does not."""
    high: int | None
    """The rung below the first that clearly fails, or else the highest. None if the lowest clearly fails."""
    unit: str
    capped: bool
    """Whether the highest rung holds, so that the memory may reach further."""


def score_rung(rung: int, records: Sequence[EpisodeRecord]) -> Rung:
    """Returns the verdict on one or more episodes of a rung's task, each of which has one question."""
    questions = [checkpoint for record in records for checkpoint in record.checkpoints]
    chance, made = fmean(map(rates.chance_of, questions)), rates.choices(records)
    threshold, accuracy = (1 + chance) / 2, made.accuracy if made else None
    verdict: Verdict
    if accuracy is None or 2 * accuracy.n < len(questions):
        verdict, clear = "unanswered", False
    else:
        verdict = "holds" if accuracy.value >= threshold - 1e-9 else "fails"
        clear = not accuracy.low < threshold <= accuracy.high
    return Rung(
        rung=rung,
        verdict=verdict,
        clear=clear,
        episodes=len(records),
        accuracy=accuracy,
        chance=chance,
        threshold=threshold,
        cue_age=max((q.cue_age for q in questions if q.cue_age is not None), default=None),
        cue_unsent=sum(question.cue_shown is False for question in questions),
        policy_errors=sum(record.status == "policy_error" for record in records),
    )


@dataclass(frozen=True)
class Ladder:
    """The rungs of one axis, as far as they have been played."""

    planned: Sequence[int]
    rungs: tuple[Rung, ...]
    """The rungs that have their verdict, from the lowest."""
    next_stage: tuple[int, int] | None
    """The rung to play next, and the number of episodes that it should then have. None once it has ended."""

    @classmethod
    def of(
        cls, planned: Sequence[int], records: Mapping[int, Sequence[EpisodeRecord]], most: int
    ) -> "Ladder":
        """Applies the rule to the records of each rung, with at most `most` episodes to a rung."""
        stages, rungs = sorted({min(FIRST_STAGE, most), most}), list[Rung]()
        for rung in planned:
            by_index = {record.index: record for record in records.get(rung, ())}
            for count in stages:
                if not by_index.keys() >= set(range(count)):
                    return cls(planned, tuple(rungs), (rung, count))
                scored = score_rung(rung, [by_index[index] for index in range(count)])
                if scored.clear or scored.accuracy is None:
                    break
            rungs.append(scored)
            if scored.ends_ladder:
                break
        return cls(planned, tuple(rungs), None)

    def span(self, unit: str) -> MemorySpan:
        """Returns the span of a ladder that has ended."""

        def highest(holds: Callable[[Rung], bool]) -> int | None:
            return max((rung.rung for rung in takewhile(holds, self.rungs)), default=None)

        value, last = highest(lambda rung: rung.verdict == "holds"), self.rungs[-1]
        bounded = last.verdict == "fails" and last.clear
        return MemorySpan(
            value=value,
            low=highest(lambda rung: rung.verdict == "holds" and rung.clear),
            high=highest(lambda rung: rung is not last) if bounded else self.planned[-1],
            unit=unit,
            capped=value == self.planned[-1],
        )
