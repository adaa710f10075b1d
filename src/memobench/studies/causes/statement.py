"""Puts the findings of the causes study into words."""

from collections.abc import Iterator, Sequence

from memobench.core.taxonomy import OPERATIONS
from memobench.metrics.formatting import interval
from memobench.studies.causes.evidence import Contrast, Outcomes, error_rate
from memobench.studies.causes.rule import Cause, Finding, Inquiry, Reason
from memobench.studies.conditions import BASELINE, LONG, OLD, OPEN_BOOK, OPEN_BOOK_ALONE, RECENT, SCRIPTED
from memobench.text_format import counted, listed, percent, signed

_MEANINGS: dict[Cause, str] = {
    "grounding": "It goes wrong with nothing to remember.",
    "sampling": "It misses brief cues.",
    "horizon": "It forgets with time.",
    "storage": "It does not keep a fact that it is shown once.",
    "update": "It keeps a fact, and does not replace it with a newer one.",
    "compression": "It keeps a fact, and does not count, order or combine several.",
    "hands": "It does not carry out its choices.",
}
_REASONS: dict[Reason, str] = {
    "stays_with_answer": "It follows the mark, and still errs with the answer in view.",
    "long_cues_help": "Its errors go when cues last longer and are no more recent.",
    "recent_cues_help": "Its errors go when cues are recent, and return when the same frames come earlier.",
    "errors_are_old": "It errs where cues are old, and loses other answers when a wait makes their cues as "
    "old.",
    "only_answer_helps": "Of the changes that were tried, only the answer in view removes these errors. "
    "The mark also spares it from recognising the cue and the words that ask for it, so a fault there looks "
    "alike.",
    "no_history": "It takes no history, so it was never sent a cue.",
    "scripted_helps": "Scripted hands remove the failures that are not wrong choices.",
    "fumbles": "Often it chose rightly and then failed.",
    "mark_unread": "Nothing shows that it reads the open book's mark, so errors with the answer in view "
    "prove nothing. Train it on demonstrations from `memobench collect --open-book 0.25`.",
    "mark_unsure": "Errors stay with the answer in view, but it may only be reading the mark badly or not "
    "at all.",
    "aim": "Errors stay with the answer in view, but hands that often fail may also reach the wrong option.",
    "too_few": "The errors are too few to tell.",
    "cues_unsent": "At most of its errors a cue was in no frame that it asked for. Lower its `history`.",
    "long_history_hurts": "It does worse when a wait comes before the cues and the rest is hurried, as a "
    "policy that keeps a fixed number of frames would.",
    "age_untested": "Too few of the errors are at an age at which it was seen to keep a fact.",
    "rests_on_other": "It errs at a simpler operation too, which may be behind the errors of a harder one.",
    "no_storage_test": "It made no choice at a storage checkpoint, so lost cues could be behind the "
    "errors. Add a task that starts with one.",
    "may_follow_timing": "Errors remain here under the best timing, but the cause above may be behind them "
    "too.",
    "hurrying_helps": "Errors go when what follows the cue is hurried, however old the cue is. It may be "
    "taking a decoy for the cue.",
    "no_scripted_hands": "Episodes ended with no wrong choice, and there is no run with scripted hands to "
    "show why.",
    "act_differs": "It chooses better with scripted hands, so its aim is off, or `act` and `choose` "
    "disagree.",
}
_WITH = {
    BASELINE: "in the baseline",
    SCRIPTED: "with scripted hands",
    OPEN_BOOK: "with the answer in view",
    OPEN_BOOK_ALONE: "with the answer in view and no history",
    LONG: "with long cues",
    RECENT: "with recent cues",
    OLD: "with old cues",
}
_MORE = "More episodes, in another folder, may settle it. About 20 scenes in all, or 80 episodes, usually do."


def headline(inquiry: Inquiry, findings: Sequence[Finding]) -> str:
    found = [finding.cause for finding in findings if finding.found]
    if found:
        return f"{'Causes' if found[1:] else 'Cause'}: {listed(found)}."
    if findings:
        return f"Cannot tell the cause. Left open: {listed(finding.cause for finding in findings)}."
    return "No cause found." if inquiry.right(inquiry.closed) else "Cannot tell the cause: it made no choice."


def statement(inquiry: Inquiry, findings: Sequence[Finding]) -> Iterator[str]:
    """Yields the headline, and then a paragraph for each cause that was found or left open."""
    yield headline(inquiry, findings)
    for finding in sorted(findings, key=lambda finding: not finding.found):
        name = finding.cause.capitalize()
        opening = f"{name}: {_MEANINGS[finding.cause]}" if finding.found else f"{name} is left open."
        yield " ".join([opening, _REASONS[finding.reason], *_figures(inquiry, finding)])
    closed = inquiry.right(inquiry.closed)
    if closed and all(closed.values()):
        yield f"{_WITH[inquiry.closed].capitalize()} it chose wrongly at {_failures(closed, 'choice')}."
        if inquiry.retimed and (aged := inquiry.gain(OLD, RECENT)).clear:
            yield f"It does forget cues that are older than these tasks need. {_sentence(aged)}"
    if closed and (untested := [op for op in OPERATIONS if not inquiry.right(inquiry.closed, op)]):
        yield f"Not tested, since it made no such choice: {listed(untested)}."
    if not any(f.found for f in findings) and any(f.reason in ("too_few", "age_untested") for f in findings):
        yield _MORE


def _figures(inquiry: Inquiry, finding: Finding) -> Iterator[str]:
    if finding.cause == "grounding" and (alone := inquiry.right(inquiry.alone)):
        yield f"{_WITH[inquiry.alone].capitalize()} it chose wrongly at {_failures(alone, 'choice')}."
    if finding.reason == "no_history":
        yield f"It chose wrongly at {_failures(inquiry.right(inquiry.closed), 'choice')}."
    if finding.reason == "fumbles":
        yield f"That was so at {_failures(inquiry.carried_out(), 'right choice')}."
    if finding.reason == "no_scripted_hands":
        yield f"That was so in {_failures(inquiry.executed(BASELINE), 'episode')}."
    yield from (_sentence(contrast) for contrast in finding.contrasts if contrast.n)


def _failures(outcomes: Outcomes, noun: str) -> str:
    rate = error_rate(outcomes)
    assert rate is not None
    failed = sum(not right for right in outcomes.values())
    return f"{failed:,} of {counted(rate.n, noun)}: {percent(rate.value)}% {interval(rate)}"


def _sentence(c: Contrast) -> str:
    what = {"choices": "Accuracy", "hands": "The share of episodes with no such failure"}.get(
        c.of, f"{c.of.capitalize()} accuracy"
    )
    return (
        f"{what} is {percent(c.rate_a, 0)}% {_WITH[c.a]} and {percent(c.rate_b, 0)}% {_WITH[c.b]}: "
        f"{signed(c.value)} points [{signed(c.low)}, {signed(c.high)}]."
    )


def contrasts(inquiry: Inquiry) -> list[Contrast]:
    """Returns the paired differences that the report lists, whatever was found."""
    closed, found = inquiry.closed, []
    if closed == SCRIPTED:
        found += [inquiry.hands_gain(), inquiry.gain(BASELINE, SCRIPTED)]
    found += [inquiry.gain(closed, OPEN_BOOK, operation) for operation in (None, *OPERATIONS)]
    if inquiry.alone != OPEN_BOOK:
        found.append(inquiry.gain(inquiry.alone, OPEN_BOOK))
    if inquiry.retimed:
        found += [inquiry.gain(closed, LONG), inquiry.recency_gain(closed), inquiry.gain(OLD, RECENT)]
    return [contrast for contrast in found if contrast.n]
