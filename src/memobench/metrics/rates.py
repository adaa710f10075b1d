"""The paper's rates, and the ones that say what they mean."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from statistics import fmean

import msgspec

from memobench.core.record import (
    FAILURE_MODES,
    OUTCOMES,
    CheckpointRecord,
    EpisodeRecord,
    FailureMode,
    Outcome,
)
from memobench.core.vocabulary import OPERATIONS, Operation
from memobench.metrics.chance import p_above_chance
from memobench.metrics.intervals import Rate, Stratum, estimate
from memobench.results.plan import Plan

Trials = Callable[[EpisodeRecord], Iterable[bool]]
"""What a rate counts in one episode: a verdict for each trial."""

RATE_NAMES: dict[Operation, str] = {"storage": "MSR", "update": "MUR", "compression": "MCR"}
ORDERED = "_ordered"


def was_reached(checkpoint: CheckpointRecord) -> bool:
    return checkpoint.outcome != "unreached"


def made_choice(checkpoint: CheckpointRecord) -> bool:
    """Whether there was a commit, or an attempt that stands for one."""
    return checkpoint.chosen is not None and checkpoint.outcome not in ("idle", "unreached")


def chose_right(checkpoint: CheckpointRecord) -> bool:
    return checkpoint.outcome in ("passed", "fumbled")


def chance_of(checkpoint: CheckpointRecord) -> float:
    if checkpoint.chance is None:
        raise ValueError(f"{checkpoint.name} is a checkpoint on LIBERO, which has no chance level.")
    return checkpoint.chance


def successes(record: EpisodeRecord) -> list[bool]:
    """The trials of SR."""
    return [record.success]


def passes(operation: Operation) -> Trials:
    """The trials of MSR, MUR or MCR."""
    return lambda record: [c.outcome == "passed" for c in record.checkpoints if c.operation == operation]


def passes_in_order(operation: Operation) -> Trials:
    """The trials of the paper's ordered rates: a checkpoint counts only if all earlier ones passed."""

    def trials(record: EpisodeRecord) -> list[bool]:
        unbroken = accumulate((c.outcome == "passed" for c in record.checkpoints), operator.and_)
        return [hit for c, hit in zip(record.checkpoints, unbroken, strict=True) if c.operation == operation]

    return trials


def passes_first(k: int) -> Trials:
    """The trials of prefix completion. An episode with fewer than k checkpoints has none."""
    return lambda r: [all(c.outcome == "passed" for c in r.checkpoints[:k])] * (len(r.checkpoints) >= k)


def paper_rates(plan: Plan) -> dict[str, Trials]:
    """A run's, by name. Our own checkpoints are judged in order, so only LIBERO's have two forms."""
    found: dict[str, Trials] = {} if plan.settings.probe else {"sr": successes}
    found |= {name.lower(): passes(operation) for operation, name in RATE_NAMES.items()}
    if plan.goal_protocol:
        found |= {
            f"{name.lower()}{ORDERED}": passes_in_order(operation) for operation, name in RATE_NAMES.items()
        }
    return found


def rate_title(name: str) -> str:
    """For a name from `paper_rates`."""
    return name.removesuffix(ORDERED).upper() + " ordered" * name.endswith(ORDERED)


def by_task(records: Iterable[EpisodeRecord]) -> dict[str, list[EpisodeRecord]]:
    groups: dict[str, list[EpisodeRecord]] = defaultdict(list)
    for record in records:
        groups[record.task].append(record)
    return dict(groups)


def strata(records: Iterable[EpisodeRecord], trials: Trials) -> list[Stratum]:
    """Each task that has a trial, weighted so that families count alike, and so do the tasks of a family."""
    found = []
    for episodes in by_task(records).values():
        scenes: dict[int, list[bool]] = defaultdict(list)
        for record in episodes:
            scenes[record.scene].extend(trials(record))
        if tallies := [(sum(verdicts), len(verdicts)) for verdicts in scenes.values() if verdicts]:
            found.append((episodes[0].family, tallies))
    sizes = Counter(family for family, _ in found)
    return [Stratum(tallies, 1 / sizes[family]) for family, tallies in found]


def mean_rate(records: Iterable[EpisodeRecord], trials: Trials) -> Rate | None:
    """As in the paper: the mean over families of the mean over their tasks."""
    return estimate(strata(records, trials))


def pooled_rate(records: Iterable[EpisodeRecord], trials: Trials) -> Rate | None:
    """Hits over trials, whichever task they come from."""
    return estimate([Stratum(task.scenes, task.trials) for task in strata(records, trials)])


class Choices(msgspec.Struct, frozen=True):
    """Choices against guessing. They are pooled, since a task may have been reached only once or twice."""

    accuracy: Rate
    chance: float
    storage_level: float | None
    """For updates: the accuracy that storage alone can reach."""
    p_above_chance: float


def choices(
    records: Sequence[EpisodeRecord], keep: Callable[[CheckpointRecord], bool] = lambda _: True
) -> Choices | None:
    """The choices made at the checkpoints that `keep` accepts, or None if there were none."""

    def made(record: EpisodeRecord) -> list[CheckpointRecord]:
        return [c for c in record.checkpoints if made_choice(c) and keep(c)]

    accuracy = pooled_rate(records, lambda record: map(chose_right, made(record)))
    if accuracy is None:
        return None
    found = [c for record in records for c in made(record)]
    chances = [chance_of(c) for c in found]
    p = p_above_chance([chose_right(c) for c in found], chances)
    return Choices(accuracy, fmean(chances), _storage_level(found), p)


def _storage_level(checkpoints: Sequence[CheckpointRecord]) -> float | None:
    if all(c.storage_level is None for c in checkpoints):
        return None
    return fmean(chance_of(c) if c.storage_level is None else c.storage_level for c in checkpoints)


class Profile(msgspec.Struct, frozen=True, kw_only=True):
    """What stands beside the paper's rate of one operation."""

    given_reached: Rate | None
    choice_accuracy: Rate | None
    chance: float
    """Over the choices made or, without any, over all the checkpoints. So is `storage_level`."""
    storage_level: float | None
    p_above_chance: float | None
    outcomes: dict[Outcome, int]


def profile(records: Sequence[EpisodeRecord], operation: Operation) -> Profile | None:
    checkpoints = [c for record in records for c in record.checkpoints if c.operation == operation]
    if not checkpoints:
        return None
    made = choices(records, lambda c: c.operation == operation)
    counts = Counter(c.outcome for c in checkpoints)
    return Profile(
        given_reached=mean_rate(
            records,
            lambda r: [
                c.outcome == "passed" for c in r.checkpoints if c.operation == operation and was_reached(c)
            ],
        ),
        choice_accuracy=made.accuracy if made else None,
        chance=made.chance if made else fmean(map(chance_of, checkpoints)),
        storage_level=made.storage_level if made else _storage_level(checkpoints),
        p_above_chance=made.p_above_chance if made else None,
        outcomes={outcome: counts[outcome] for outcome in OUTCOMES},
    )


def prefix_completion(records: Sequence[EpisodeRecord]) -> tuple[Rate, ...]:
    """For k from 1: how often the first k checkpoints all passed, over the tasks that have k."""
    longest = max((len(record.checkpoints) for record in records), default=0)
    return tuple(rate for k in range(1, longest + 1) if (rate := mean_rate(records, passes_first(k))))


def failure_modes(records: Iterable[EpisodeRecord], libero: bool = False) -> dict[FailureMode, int]:
    """Failed episodes by the way in which they failed. A policy error is never anything else."""
    counts = Counter("policy_error" if r.status == "policy_error" else r.failure_mode for r in records)
    return {mode: counts[mode] for mode in FAILURE_MODES if not (libero and mode == "no_attempt")}


class Scores(msgspec.Struct, frozen=True, kw_only=True):
    """The rates of a task, a family or a whole run."""

    sr: Rate | None = None
    msr: Rate | None = None
    mur: Rate | None = None
    mcr: Rate | None = None
    ordered: dict[str, Rate | None] | None = None
    """On LIBERO, where the three above count checkpoints in any order: their ordered forms, by name."""
    operations: dict[Operation, Profile] = {}
    """Empty on LIBERO, whose checkpoints have no options and no chance level."""
    prefix_completion: tuple[Rate, ...] = ()

    def of(self, operation: Operation) -> Rate | None:
        return {"storage": self.msr, "update": self.mur, "compression": self.mcr}[operation]

    @property
    def rates(self) -> tuple[Rate | None, ...]:
        return self.sr, self.msr, self.mur, self.mcr


def score(records: Sequence[EpisodeRecord], probe: bool = False, libero: bool = False) -> Scores:
    """Under `probe` no episode was played through, so there is no SR and no prefix completion."""
    ordered = (
        {name.lower(): mean_rate(records, passes_in_order(op)) for op, name in RATE_NAMES.items()}
        if libero
        else None
    )
    profiled = () if libero else OPERATIONS
    return Scores(
        sr=None if probe else mean_rate(records, successes),
        msr=mean_rate(records, passes("storage")),
        mur=mean_rate(records, passes("update")),
        mcr=mean_rate(records, passes("compression")),
        ordered=ordered,
        operations={operation: found for operation in profiled if (found := profile(records, operation))},
        prefix_completion=() if probe else prefix_completion(records),
    )
