"""Finds the tasks that contribute most to each finding of a diagnosis."""

from collections.abc import Sequence
from typing import NamedTuple

from memobench.core.record import EpisodeRecord
from memobench.core.taxonomy import Operation
from memobench.metrics import diagnosis_rules as rules
from memobench.metrics.diagnosis import Diagnosis, Fault
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import Trials, by_task, checkpoints_of, pooled_rate, was_reached


class WeakTask(NamedTuple):
    task: str
    good: int
    """How many of the `n` trials went well. The finding's verdict says what a trial is."""
    n: int


def worst_tasks(records: Sequence[EpisodeRecord], diagnosis: Diagnosis) -> dict[Fault, list[WeakTask]]:
    """Returns the tasks with a failure behind each finding, the worst first.

    They are ranked by the upper end of their interval, so that 1 of 40 comes before 0 of 2. Where no fault
    was found, only the tasks that clearly fail are listed.
    """
    tasks = by_task(records)
    found: dict[Fault, list[WeakTask]] = {}
    for operation, finding in diagnosis.operations.items():
        rates = {task: _rate(episodes, operation, finding.verdict) for task, episodes in tasks.items()}
        found[operation] = _ranked(rates, finding.verdict)
    if diagnosis.hands and diagnosis.hands.verdict != "untested":
        rates = {task: rules.judge_hands(episodes).carried_out for task, episodes in tasks.items()}
        found["hands"] = _ranked(rates, diagnosis.hands.verdict)
    return found


def _rate(episodes: Sequence[EpisodeRecord], operation: Operation, verdict: rules.Verdict) -> Rate | None:
    """Returns what the verdict is about: the share of cues shown, of attempts made or of right choices."""
    if verdict in ("not_shown", "no_attempt"):
        return pooled_rate(episodes, _judgeable(operation, verdict))
    made = rules.shown_choices(episodes, operation)
    return made.accuracy if made else None


def _judgeable(operation: Operation, verdict: rules.Verdict) -> Trials:
    return lambda record: [
        c.cue_shown is not False if verdict == "not_shown" else c.outcome != "idle"
        for c in checkpoints_of([record], operation)
        if was_reached(c)
    ]


def _ranked(rates: dict[str, Rate | None], verdict: rules.Verdict) -> list[WeakTask]:
    weak = [
        (task, rate)
        for task, rate in rates.items()
        if rate and (rules.clearly_poor(rate) if verdict == "holds" else rate.value < 1)
    ]
    weak.sort(key=lambda pair: (pair[1].high, pair[1].value))
    return [WeakTask(task, round(rate.value * rate.n), rate.n) for task, rate in weak]
