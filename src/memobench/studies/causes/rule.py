"""Decides which causes the conditions show, and which they leave open. docs/causes.md gives it in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, get_args

import numpy as np

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.metrics.rates import chose_right
from memobench.studies.causes.evidence import (
    HINT,
    Contrast,
    Keep,
    Key,
    Outcomes,
    above_chance,
    choices_of,
    contrast,
    error_rate,
    rightness,
    scenes_with_errors,
    unlike_guessing,
)
from memobench.studies.conditions import BASELINE, LONG, OLD, OPEN_BOOK, OPEN_BOOK_ALONE, RECENT, SCRIPTED

Cause = Literal["grounding", "sampling", "horizon", "storage", "update", "compression", "hands"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
Reason = Literal[
    "stays_with_answer", "long_cues_help", "recent_cues_help", "errors_are_old", "only_answer_helps",
    "no_history", "scripted_helps", "fumbles",
    "mark_unread", "mark_unsure", "aim", "too_few", "cues_unsent", "long_history_hurts", "age_untested",
    "rests_on_other", "no_storage_test", "may_follow_timing", "hurrying_helps", "no_scripted_hands",
    "act_differs",
]  # fmt: skip

LEAST_RATE = 0.02
"""Failures that are no more frequent than this name neither grounding nor the hands."""
LEAST_SCENES = 3
JUST_SEEN = 1.0
"""The age of a cue, in seconds, at which losing it is a fault of storage and not of the horizon."""
MOST_CUES = 8
"""About the most cues that one answer needs, and so how many times as often it may suffer from a lost one."""


@dataclass(frozen=True)
class Finding:
    """A cause that was found, or that could be neither shown nor ruled out, and why."""

    cause: Cause
    found: bool
    reason: Reason
    contrasts: tuple[Contrast, ...] = ()


class Inquiry:
    """The records of a complete causes study, by condition, and what follows from them."""

    def __init__(self, records: Mapping[str, Sequence[EpisodeRecord]]) -> None:
        self.records = records
        self.choices = {name: choices_of(found) for name, found in records.items()}
        self.closed = SCRIPTED if SCRIPTED in records else BASELINE
        """The condition with the same hands as the interventions, and nothing else changed."""
        self.alone = OPEN_BOOK_ALONE if OPEN_BOOK_ALONE in records else OPEN_BOOK
        """The condition in which only the mark can tell the policy the answer."""
        self.retimed = LONG in records

    def findings(self) -> list[Finding]:
        """Returns at most one finding for each cause, in the order of `CAUSES`."""
        findings = list(self._hands())
        if not all(self.right(self.closed).values()):
            clumsy = self.closed == BASELINE and any(finding.found for finding in findings)
            timing = [*self._sampling(), *self._horizon()] if self.retimed else []
            memory = [*self._grounding(clumsy), *timing]
            memory += self._operations({finding.cause for finding in memory if finding.found})
            if any(
                finding.found for finding in memory
            ):  # The errors are explained, so faint hints are noise.
                memory = [f for f in memory if f.reason != "too_few"]
            findings += memory
        findings.sort(key=lambda finding: not finding.found)
        firsts = (next((f for f in findings if f.cause == cause), None) for cause in CAUSES)
        return [finding for finding in firsts if finding]

    def right(self, name: str, operation: Operation | None = None, keep: Keep = lambda _: True) -> Outcomes:
        """Returns whether each choice of a condition was right. A condition that was not played has none."""
        return rightness(
            self.choices.get(name, {}), lambda key: operation in (None, key.operation) and keep(key)
        )

    def gain(
        self, a: str, b: str, operation: Operation | None = None, keep: Keep = lambda _: True
    ) -> Contrast:
        return contrast(a, b, operation or "choices", self.right(a, operation, keep), self.right(b))

    def recency_gain(self, a: str, operation: Operation | None = None) -> Contrast:
        """Returns the gain from recent cues, on the checkpoints whose cues that did not make older."""
        return self.gain(a, RECENT, operation, self._no_older)

    def hands_gain(self) -> Contrast:
        return contrast(BASELINE, SCRIPTED, "hands", self.executed(BASELINE), self.executed(SCRIPTED))

    def executed(self, name: str) -> Outcomes:
        """Returns whether each episode was free of failures other than a wrong choice."""
        return {
            Key(r.task, r.scene, r.index): r.failure_mode not in ("execution_failure", "no_attempt")
            for r in self.records[name]
            if r.status == "ok"
        }

    def carried_out(self) -> Outcomes:
        """Returns whether each right choice of the baseline was carried out."""
        return {key: c.outcome == "passed" for key, c in self.choices[BASELINE].items() if chose_right(c)}

    def _hands(self) -> Iterator[Finding]:
        if self.closed == SCRIPTED:
            gain, choices = self.hands_gain(), self.gain(BASELINE, SCRIPTED)
            if gain.clear and gain.value > LEAST_RATE:
                yield Finding("hands", True, "scripted_helps", (gain,))
            elif choices.clear:
                yield Finding("hands", False, "act_differs", (choices,))
            elif gain.value > LEAST_RATE:
                yield Finding("hands", False, "too_few", (gain,))
        elif _often_fails(self.carried_out()):
            yield Finding("hands", True, "fumbles")
        elif (rate := error_rate(self.executed(BASELINE))) and rate.value > LEAST_RATE:
            yield Finding("hands", False, "no_scripted_hands")

    def _grounding(self, clumsy: bool) -> Iterator[Finding]:
        gain = self.gain(self.closed, OPEN_BOOK)
        if not (unlike_guessing(list(self.choices.get(self.alone, {}).values())) or gain.clear):
            yield Finding("grounding", False, "mark_unread")
            return
        opened, alone = self.right(OPEN_BOOK), self.right(self.alone)
        if all(opened.values()) or all(alone.values()):
            return
        history = self.gain(self.alone, OPEN_BOOK)
        if not (_often_fails(opened) and _often_fails(alone)):
            yield Finding("grounding", False, "too_few")
        elif (history.p <= HINT and history.hints) or not any(map(self._errs_alike, (None, *OPERATIONS))):
            yield Finding("grounding", False, "mark_unsure")
        else:
            yield Finding("grounding", not clumsy, "aim" if clumsy else "stays_with_answer", (gain,))

    def _errs_alike(self, operation: Operation | None) -> bool:
        """Returns whether the policy knows these answers from memory, and errs about as it does by the mark.

        Otherwise its errors with the answer in view may only show that it has half learned the mark.
        """
        closed = self.right(self.closed, operation)
        return (
            unlike_guessing([self.choices[self.closed][key] for key in closed])
            and not self.gain(self.closed, OPEN_BOOK, operation).hints
            and 1 - fmean(closed.values()) >= (1 - fmean(self.right(self.alone).values())) / 2
        )

    def _sampling(self) -> Iterator[Finding]:
        gain, thinned, unsent = self.gain(self.closed, LONG), self._thinning(), self._cues_unsent()
        parts = [c for op in OPERATIONS if (c := self.gain(self.closed, LONG, op)).removes(1 / 3)]
        if gain.removes(1 / 4):
            yield Finding("sampling", True, "long_cues_help", (gain,))
        elif (unsent or thinned.clear) and (parts or gain.halves or gain.hints):
            yield Finding("sampling", True, "long_cues_help", (gain, *parts, *[thinned] * thinned.clear))
        elif unsent:
            yield Finding("sampling", False, "cues_unsent", (gain,))
        elif thinned.clear:
            yield Finding("sampling", False, "long_history_hurts", (gain, thinned))
        elif gain.value >= (1 - gain.rate_a) / 4 > 0:
            yield Finding("sampling", False, "too_few", (gain,))

    def _cues_unsent(self) -> bool:
        """Returns whether most errors come where no frame that the policy was sent held a needed cue."""
        errors = [c for c in self.choices[self.closed].values() if not chose_right(c)]
        return 2 * sum(c.cue_shown is False for c in errors) > len(errors)

    def _thinning(self) -> Contrast:
        """Returns how much better the policy does without the wait that comes before recent cues."""
        return self.gain(RECENT, self.closed, keep=self._no_older)

    def _horizon(self) -> Iterator[Finding]:
        gain, aged = self.recency_gain(self.closed), self.gain(OLD, RECENT)
        helps = [c.removes(1 / 4) or c.halves for c in (gain, self.recency_gain(LONG))]
        sampled = self._thinning().clear or self.gain(self.closed, LONG).hints
        if aged.clear and all(helps):
            yield Finding("horizon", True, "recent_cues_help", (gain, aged))
        elif aged.clear and self._errors_are_old() and not sampled:
            yield Finding("horizon", True, "errors_are_old", (aged,))
        elif aged.value > 0 and (aged.p <= HINT or gain.value >= (1 - gain.rate_a) / 4 > 0):
            yield Finding("horizon", False, "too_few", (gain, aged))

    def _errors_are_old(self) -> bool:
        """Returns whether the policy's errors come at about the ages at which a wait made it forget."""
        closed, recent = self.right(self.closed), self.right(RECENT)
        errors = [self._age(self.closed, key) for key, right in closed.items() if not right]
        lost = [
            self._age(OLD, key) for key, right in self.right(OLD).items() if recent.get(key) and not right
        ]
        return _often_fails(closed) and bool(np.median(errors) >= 0.75 * np.quantile(lost, 0.25))

    def _operations(self, found: set[Cause]) -> Iterator[Finding]:
        if not self.retimed and self._cues_unsent():
            named = _often_fails(self.right(self.closed))
            yield Finding("storage", named, "no_history" if named else "too_few")
            return
        base = RECENT if "horizon" in found else LONG if "sampling" in found else self.closed
        for operation in OPERATIONS:
            if not all(self.right(base, operation).values()):
                yield from self._operation(operation, base, found)

    def _operation(self, operation: Operation, base: str, found: set[Cause]) -> Iterator[Finding]:
        """Judges an operation's errors in `base`, the condition that cures any fault of timing."""
        gain = self.gain(base, OPEN_BOOK, operation)
        if not gain.removes(1 / 2):
            unread = not found and _often_fails(
                self.right(OPEN_BOOK, operation) or self.right(base, operation)
            )
            yield Finding(operation, False, "mark_unsure" if unread else "too_few", (gain,) * bool(gain.n))
        elif "sampling" in found or ("horizon" in found and operation == "storage"):
            yield Finding(operation, False, "may_follow_timing", (gain,))
        elif doubts := list(self._doubts(operation, base, gain)):
            yield Finding(operation, False, doubts[0].reason, (gain,))
            yield from doubts
        else:
            others = [
                self.gain(base, name, operation) for name in (LONG, RECENT) if self.retimed and name != base
            ]
            yield Finding(operation, True, "only_answer_helps", (gain, *others))

    def _doubts(self, operation: Operation, base: str, gain: Contrast) -> Iterator[Finding]:
        """Yields each other cause that could be behind an operation's errors."""
        if operation != "storage" and not self.gain(base, OPEN_BOOK, "storage").n:
            yield Finding("storage", False, "no_storage_test")
        for earlier in OPERATIONS[: OPERATIONS.index(operation)]:
            theirs = self.gain(base, OPEN_BOOK, earlier)
            if theirs.n and (theirs.value > gain.value / MOST_CUES or theirs.clear):
                yield Finding(earlier, False, "rests_on_other", (theirs,))
            elif earlier == "storage" and theirs.n and theirs.high >= gain.value:
                yield Finding(earlier, False, "too_few", (theirs,))
        if not self.retimed:
            return
        if self._thinning().clear:
            yield Finding("sampling", False, "long_history_hurts")
        longer = self.gain(base, LONG, operation)
        sent = self.gain(
            LONG, OPEN_BOOK, operation, lambda key: self.choices[LONG][key].cue_shown is not False
        )
        if longer.hints or not sent.clear:
            yield Finding("sampling", False, "too_few", (longer,))
        reach, sooner = self._reach(), self.recency_gain(base, operation)
        if sooner.hints:
            reason: Reason = "too_few" if self.gain(OLD, RECENT, operation).value > 0 else "hurrying_helps"
            yield Finding("horizon", False, reason, (sooner,))
        elif not self.gain(RECENT, OPEN_BOOK, operation, lambda key: self._age(RECENT, key) <= reach).clear:
            yield Finding("horizon", False, "age_untested")

    def _reach(self) -> float:
        """Returns the greatest age, in seconds, at which the policy was seen to keep a single fact."""
        usual = max(fmean(self.right(name, "storage").values() or [0]) for name in (self.closed, RECENT))
        stored = [
            choice
            for name in (self.closed, LONG, RECENT, OLD)
            for key, choice in self.choices[name].items()
            if key.operation == "storage" and choice.cue_age is not None
        ]
        stored.sort(key=lambda choice: -(choice.cue_age or 0))
        hits = np.cumsum(list(map(chose_right, stored)))
        for count in range(1, len(stored) + 1):
            if hits[count - 1] >= 0.85 * usual * count and above_chance(stored[:count]):
                return max(JUST_SEEN, stored[count - 1].cue_age or 0)
        return JUST_SEEN

    def _age(self, name: str, key: Key) -> float:
        return self.choices[name][key].cue_age or 0.0

    def _no_older(self, key: Key) -> bool:
        both = key in self.choices[RECENT] and key in self.choices[self.closed]
        return both and self._age(RECENT, key) <= self._age(self.closed, key)


def _often_fails(outcomes: Outcomes) -> bool:
    rate = error_rate(outcomes)
    return rate is not None and rate.low > LEAST_RATE and scenes_with_errors(outcomes) >= LEAST_SCENES
