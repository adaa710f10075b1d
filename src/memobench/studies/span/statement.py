"""Words the result of a span study, and says where a span may have another cause than its axis."""

from collections.abc import Iterator, Mapping, Sequence

from memobench.studies.span.ladder import MemorySpan, Rung
from memobench.tasks.span.axes import AxisName
from memobench.text_format import counted, duration, listed


def amount(axis: AxisName, rung: int) -> str:
    """Returns a rung with its unit, such as `4 minutes` or `2 look-alike events`."""
    if axis == "delay":
        return duration(rung) if rung >= 120 else counted(rung, "second")
    return counted(rung, {"load": "thing", "interference": "look-alike event", "visits": "visit"}[axis])


def statement(spans: Mapping[AxisName, MemorySpan], ladders: Mapping[AxisName, Sequence[Rung]]) -> list[str]:
    """Returns a headline, and then what has to be known to read each span."""
    held = [_phrase(axis, span.value, span.capped) for axis, span in spans.items() if span.value is not None]
    lost = [axis for axis, span in spans.items() if span.value is None]
    silent = [axis for axis in lost if ladders[axis][0].verdict == "unanswered"]
    failed = [axis for axis in lost if axis not in silent]
    headline = [
        *([f"Remembers {listed(held)}."] if held else []),
        *([f"Does not hold even the lowest rung of {listed(failed)}."] if failed else []),
        *([f"Makes too few choices to measure {listed(silent)}."] if silent else []),
    ]
    return [" ".join(headline), *(text for axis in spans for text in _caveats(axis, spans, ladders[axis]))]


def _phrase(axis: AxisName, value: int, capped: bool) -> str:
    if value == 0:
        return "only " * (not capped) + ("within one visit" if axis == "visits" else "without look-alikes")
    word = {"delay": "for ", "load": "", "interference": "through ", "visits": "across "}[axis]
    return word + "at least " * capped + amount(axis, value)


def _caveats(axis: AxisName, spans: Mapping[AxisName, MemorySpan], rungs: Sequence[Rung]) -> Iterator[str]:
    span, last = spans[axis], rungs[-1]
    if errors := sum(rung.policy_errors for rung in rungs):
        yield f"On {axis}, {counted(errors, 'episode')} ended in a policy error, not a memory failure."
    if last.verdict == "unanswered":
        yield (
            f"At {amount(axis, last.rung)} the policy made a choice in only "
            f"{last.accuracy.n if last.accuracy else 0} of {last.episodes} episodes, so {axis} was not "
            "measured from there on. Try --hands scripted."
        )
    if unclear := [amount(axis, r.rung) for r in rungs if not r.clear and r.verdict != "unanswered"]:
        yield (
            f"On {axis}, the interval includes the threshold at {listed(unclear)}. "
            "More --episodes would narrow it."
        )
    failed = next((rung for rung in rungs if rung.verdict == "fails"), None)
    if failed is None or span.capped:
        return
    at = f"At {amount(axis, failed.rung)}"
    if failed.cue_unsent:
        yield (
            f"{at}, no frame that was sent held the cue in {failed.cue_unsent} of {failed.episodes} "
            "episodes. The policy cannot remember what it was not sent: lower its `history`."
        )
    if axis == "delay" or failed.cue_age is None or span.value is None:
        return
    aged, delay = f"{at}, the cue was up to {duration(failed.cue_age)} old", spans.get("delay")
    if delay is None:
        yield f"{aged}. Measure the delay too, to tell whether that is the limit."
    elif delay.value is None or failed.cue_age > delay.value:
        yield f"{aged}, which is beyond the delay span. So the limit may be that age, and not {axis}."
