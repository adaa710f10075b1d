"""The paper's rates (SR, MSR, MUR and MCR), and choice accuracy against chance."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from statistics import fmean

import msgspec

from memobench.core.record import NOT_SHOWN, OUTCOMES, CheckpointRecord, EpisodeRecord, Outcome
from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.metrics.chance import p_above_chance
from memobench.metrics.intervals import Rate, Stratum, estimate
from memobench.metrics.scoring import scoring_of
from memobench.results.plan import Plan

Trials = Callable[[EpisodeRecord], Iterable[bool]]
"""A function that says what a rate counts in one episode. It gives True or False for each trial."""

RATE_NAMES: dict[Operation, str] = {"storage": "MSR", "update": "MUR", "compression": "MCR"}
ORDERED = "_ordered"
"""The suffix of a rate in which a checkpoint counts only if all earlier ones passed too."""


def checkpoints_of(records: Iterable[EpisodeRecord], operation: Operation) -> list[CheckpointRecord]:
    """Returns the checkpoints of one operation, from all the records."""
    return [c for record in records for c in record.checkpoints if c.operation == operation]


def was_reached(checkpoint: CheckpointRecord) -> bool:
    return checkpoint.outcome != "unreached"


def made_choice(checkpoint: CheckpointRecord) -> bool:
    """Returns whether the policy committed to an option or, failing that, attempted one."""
    return checkpoint.chosen is not None and checkpoint.outcome not in ("idle", "unreached")


def chose_right(checkpoint: CheckpointRecord) -> bool:
    return checkpoint.outcome in ("passed", "fumbled")


def chance_of(checkpoint: CheckpointRecord) -> float:
    """Returns the checkpoint's chance level, from 0 to 1. A goal has none, and raises `ValueError`."""
    if checkpoint.chance is None:
        raise ValueError(
            f"{checkpoint.name} is a checkpoint on {GoalProtocol.simulator}, which has no chance level."
        )
    return checkpoint.chance


def successes(record: EpisodeRecord) -> list[bool]:
    """Returns the trials of SR: one for the episode."""
    return [record.success]


def passes(operation: Operation, keep: Callable[[CheckpointRecord], bool] = lambda _: True) -> Trials:
    """Returns the trials of MSR, MUR or MCR: one for each checkpoint of `operation` that `keep` accepts."""
    return lambda record: [c.outcome == "passed" for c in checkpoints_of([record], operation) if keep(c)]


def passes_in_order(operation: Operation) -> Trials:
    """Returns the trials of an ordered rate: a checkpoint counts only if all earlier ones passed too."""

    def trials(record: EpisodeRecord) -> list[bool]:
        all_passed = accumulate((c.outcome == "passed" for c in record.checkpoints), operator.and_)
        return [
            hit for c, hit in zip(record.checkpoints, all_passed, strict=True) if c.operation == operation
        ]

    return trials


def passes_first(k: int) -> Trials:
    """Returns the trials of prefix completion at k. An episode with fewer than k checkpoints has none."""
    return lambda r: [all(c.outcome == "passed" for c in r.checkpoints[:k])] * (len(r.checkpoints) >= k)


def paper_rates(plan: Plan) -> dict[str, Trials]:
    """Returns the trials of each of the paper's rates that a run has, by names such as `msr`.

    A probe runs no whole episode, so it has no SR. Choices are always judged in order, so only a run that
    is scored by goals has separate ordered rates.
    """
    found: dict[str, Trials] = {} if plan.settings.probe else {"sr": successes}
    found |= {name.lower(): passes(operation) for operation, name in RATE_NAMES.items()}
    if not scoring_of(plan.goal_protocol).has_choices:
        found |= {name.lower() + ORDERED: passes_in_order(op) for op, name in RATE_NAMES.items()}
    return found


def rate_title(name: str) -> str:
    """Returns a name from `paper_rates` as a table shows it, such as `MSR ordered`."""
    return name.removesuffix(ORDERED).upper() + " ordered" * name.endswith(ORDERED)


def by_task(records: Iterable[EpisodeRecord]) -> dict[str, list[EpisodeRecord]]:
    groups: dict[str, list[EpisodeRecord]] = defaultdict(list)
    for record in records:
        groups[record.task].append(record)
    return dict(groups)


def task_strata(records: Iterable[EpisodeRecord], trials: Trials) -> list[Stratum]:
    """Returns a stratum for each task that has a trial.

    The weights make all families count equally, and all the tasks within a family.
    """
    found = []
    for episodes in by_task(records).values():
        scenes: dict[int, list[bool]] = defaultdict(list)
        for record in episodes:
            scenes[record.scene].extend(trials(record))
        if counts := [(sum(hits), len(hits)) for hits in scenes.values() if hits]:
            found.append((episodes[0].family, counts))
    sizes = Counter(family for family, _ in found)
    return [Stratum(counts, 1 / sizes[family]) for family, counts in found]


def mean_rate(records: Iterable[EpisodeRecord], trials: Trials) -> Rate | None:
    """Returns the mean over families of the mean over their tasks, as in the paper. None without trials."""
    return estimate(task_strata(records, trials))


def pooled_rate(records: Iterable[EpisodeRecord], trials: Trials) -> Rate | None:
    """Returns all hits over all trials, whichever task they come from. None without trials."""
    return estimate([Stratum(task.scenes, task.trials) for task in task_strata(records, trials)])


class ChoiceStats(msgspec.Struct, frozen=True):
    """The accuracy of a set of choices, and what guessing would reach. Shares are from 0 to 1.

    Choices are pooled over tasks, since a task's checkpoint may have been reached only once or twice.
    """

    accuracy: Rate
    chance: float
    """The accuracy of the best guess without memory, averaged over the same choices."""
    storage_level: float | None
    """For updates, the accuracy of a policy that knows only that the first value is no longer right."""
    p_above_chance: float
    """The p-value of the exact one-sided test of the accuracy against `chance`."""


def choices(
    records: Sequence[EpisodeRecord], keep: Callable[[CheckpointRecord], bool] = lambda _: True
) -> ChoiceStats | None:
    """Returns the statistics of the choices made at the checkpoints that `keep` accepts, or None if there
    are none.
    """

    def made(record: EpisodeRecord) -> list[CheckpointRecord]:
        return [c for c in record.checkpoints if made_choice(c) and keep(c)]

    accuracy = pooled_rate(records, lambda record: map(chose_right, made(record)))
    if accuracy is None:
        return None
    found = [c for record in records for c in made(record)]
    chances = [chance_of(c) for c in found]
    p = p_above_chance([chose_right(c) for c in found], chances)
    return ChoiceStats(accuracy, fmean(chances), _storage_level(found), p)


def _storage_level(checkpoints: Sequence[CheckpointRecord]) -> float | None:
    if all(c.storage_level is None for c in checkpoints):
        return None
    return fmean(chance_of(c) if c.storage_level is None else c.storage_level for c in checkpoints)


class OperationStats(msgspec.Struct, frozen=True, kw_only=True):
    """The numbers that help to read one operation's rate. Shares are from 0 to 1.

    Attributes:
        given_reached: The share of reached checkpoints that passed. None if none was reached.
        choice_accuracy: The share of choices that were right, carried out or not. None without a choice.
        chance: The accuracy of the best guess without memory. It is the mean over the choices made or, if
            there are none, over all the checkpoints.
        storage_level: For updates, the accuracy that storage alone can reach, averaged as `chance` is.
        p_above_chance: The one-sided p-value of `choice_accuracy` against `chance`.
        outcomes: The number of checkpoints with each outcome.
    """

    given_reached: Rate | None
    choice_accuracy: Rate | None
    chance: float
    storage_level: float | None
    p_above_chance: float | None
    outcomes: dict[Outcome, int]


def operation_stats(records: Sequence[EpisodeRecord], operation: Operation) -> OperationStats | None:
    """Returns None if the records have no checkpoint of this operation."""
    checkpoints = checkpoints_of(records, operation)
    if not checkpoints:
        return None
    made = choices(records, lambda c: c.operation == operation)
    counts = Counter(c.outcome for c in checkpoints)
    return OperationStats(
        given_reached=mean_rate(records, passes(operation, was_reached)),
        choice_accuracy=made.accuracy if made else None,
        chance=made.chance if made else fmean(map(chance_of, checkpoints)),
        storage_level=made.storage_level if made else _storage_level(checkpoints),
        p_above_chance=made.p_above_chance if made else None,
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES},
    )


class NotShownStats(msgspec.Struct, frozen=True, kw_only=True):
    """The choices at questions where ringing the bell says "I was not shown". They are pooled over tasks.

    Attributes:
        false_memories: Where the history held no answer, the share of choices that gave one all the same.
        needless_rings: Where it held one, the share of choices that rang the bell.
    """

    false_memories: Rate | None
    needless_rings: Rate | None


def not_shown_stats(records: Sequence[EpisodeRecord]) -> NotShownStats | None:
    """Returns None if no checkpoint has the option."""

    def mistakes(unanswerable: bool) -> Trials:
        return lambda record: [
            (c.chosen == NOT_SHOWN) != unanswerable
            for c in record.checkpoints
            if made_choice(c) and NOT_SHOWN in c.options and (NOT_SHOWN in c.expected) == unanswerable
        ]

    if not any(NOT_SHOWN in c.options for record in records for c in record.checkpoints):
        return None
    return NotShownStats(
        false_memories=pooled_rate(records, mistakes(True)),
        needless_rings=pooled_rate(records, mistakes(False)),
    )


def prefix_completion(records: Sequence[EpisodeRecord]) -> tuple[Rate, ...]:
    """Returns, for each k from 1, how often the first k checkpoints all passed in the tasks that have k."""
    longest = max((len(record.checkpoints) for record in records), default=0)
    return tuple(rate for k in range(1, longest + 1) if (rate := mean_rate(records, passes_first(k))))


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """The rates of a task, a family or a whole run. A rate that has no trial is None.

    Attributes:
        sr: The share of episodes that succeeded. None for a probe.
        msr: The share of storage checkpoints that passed, out of all of them, reached or not.
        mur: The same for update checkpoints.
        mcr: The same for compression checkpoints.
        ordered: None unless the run is scored by goals, where the three rates above count checkpoints met
            in any order. It then maps `msr`, `mur` and `mcr` to rates in which a checkpoint counts only if
            all earlier ones were met too.
        operations: Choice accuracy and chance for each operation that the tasks test. Empty for a run that
            is scored by goals.
        prefix_completion: For each k from 1, how often the first k checkpoints all passed. Empty for a
            probe.
        not_shown: False memories and needless rings. None unless a question can be answered by the bell.
    """

    sr: Rate | None = None
    msr: Rate | None = None
    mur: Rate | None = None
    mcr: Rate | None = None
    ordered: dict[str, Rate | None] | None = None
    operations: dict[Operation, OperationStats] = {}
    prefix_completion: tuple[Rate, ...] = ()
    not_shown: NotShownStats | None = None

    def of(self, operation: Operation) -> Rate | None:
        """Returns the rate of an operation: MSR, MUR or MCR."""
        return {"storage": self.msr, "update": self.mur, "compression": self.mcr}[operation]

    @property
    def rates(self) -> tuple[Rate | None, ...]:
        """SR, MSR, MUR and MCR, in that order."""
        return self.sr, self.msr, self.mur, self.mcr


def score(records: Sequence[EpisodeRecord], plan: Plan) -> Scores:
    """Returns the scores of `records`, which are some or all of the episodes of `plan`."""
    rates = {name: mean_rate(records, trials) for name, trials in paper_rates(plan).items()}
    operations = OPERATIONS if scoring_of(plan.goal_protocol).has_choices else ()
    return Scores(
        sr=rates.get("sr"),
        msr=rates["msr"],
        mur=rates["mur"],
        mcr=rates["mcr"],
        ordered={name.removesuffix(ORDERED): rates[name] for name in rates if name.endswith(ORDERED)} or None,
        operations={op: stats for op in operations if (stats := operation_stats(records, op))},
        prefix_completion=() if plan.settings.probe else prefix_completion(records),
        not_shown=not_shown_stats(records),
    )
