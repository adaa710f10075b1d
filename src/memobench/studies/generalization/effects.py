"""Measures the effect of each held-out set on paired episodes, and decides what that shows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from memobench.core.look import HeldOut
from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.taxonomy import OPERATIONS, Operation
from memobench.metrics import rates
from memobench.metrics.comparison import SIGNIFICANCE, Difference, Pair, difference, holm, shared_episodes
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import chose_right, made_choice
from memobench.results.run import Run
from memobench.studies.conditions import SEEN, unseen_name

Verdict = Literal["drops", "holds", "unclear", "at_chance", "untested"]

ABOVE_CHANCE = 0.01
"""The significance level for saying that the policy has something to lose."""
TOLERATED_LOSS = 0.25
"""Accuracy holds if its interval rules out the loss of more than this share of its lead over chance."""
CHOICE_MADE = "choice_made"


class PairedRate(msgspec.Struct, frozen=True, kw_only=True):
    """One rate on the same trials, seen and unseen."""

    seen: Rate
    unseen: Rate
    change: Difference
    chance: float | None = None
    """The accuracy of guessing. Like the two p-values against it, it is set only for a choice accuracy."""
    p_seen: float | None = None
    p_unseen: float | None = None

    @property
    def learned(self) -> bool:
        """Whether the choices are above chance when seen."""
        return self.p_seen is not None and self.p_seen < ABOVE_CHANCE

    @property
    def lead(self) -> float:
        """By how much the choices are above chance when seen."""
        return self.seen.value - (self.chance or 0)

    @property
    def drops(self) -> bool:
        return self.change.clear and self.change.value < 0


class HeldOutEffect(msgspec.Struct, frozen=True, kw_only=True):
    """What one held-out set does, at the checkpoints that it changes."""

    verdict: Verdict
    tasks: tuple[str, ...] = ()
    """The tasks in which it changes something."""
    operations: tuple[Operation, ...] = ()
    """The operations that those tasks test."""
    measures: dict[str, PairedRate] = {}
    """`accuracy` and that of each operation, over the checkpoints with a choice in both conditions; `sr`; and
    `choice_made`, the share of the checkpoints that came up in both at which the policy made a choice."""
    by_task: dict[str, PairedRate] = {}
    """Each task's choice accuracy."""
    scenes: int = 0
    too_few_scenes: bool = False
    """Whether a drop in every scene would still not be clear."""


def effects(
    runs: Mapping[str, Run], swaps: Mapping[str, Mapping[str, Sequence[str]]]
) -> dict[HeldOut, HeldOutEffect]:
    """Returns the effect of each held-out set, from complete runs and the `swaps` of the study's plan."""
    seen = runs[SEEN]
    pairs = {
        held_out: _changed_pairs(seen, runs[name], swaps.get(name, {}))
        for held_out in get_args(HeldOut)
        if (name := unseen_name(held_out)) in runs
    }
    measures = _with_holm({key: _measures(found, seen.plan.settings.probe) for key, found in pairs.items()})
    by_task = _with_holm({key: _by_task(found) for key, found in pairs.items()})
    tests = sum(map(len, measures.values()))

    def effect(key: HeldOut) -> HeldOutEffect:
        if not pairs.get(key):
            return HeldOutEffect(verdict="untested")
        choices = rates.choices([first for first, _ in pairs[key]])
        scenes = len({(first.task, first.scene) for first, _ in pairs[key]})
        changed = swaps[unseen_name(key)]
        tested = {
            c.operation for t in seen.plan.tasks for c in t.checkpoints if c.name in changed.get(t.name, ())
        }
        return HeldOutEffect(
            verdict=_verdict(choices, measures[key], by_task[key]),
            tasks=tuple(dict.fromkeys(first.task for first, _ in pairs[key])),
            operations=tuple(operation for operation in OPERATIONS if operation in tested),
            measures=measures[key],
            by_task=by_task[key],
            scenes=scenes,
            too_few_scenes=tests * 2.0 ** (1 - scenes) >= SIGNIFICANCE,
        )

    return {key: effect(key) for key in get_args(HeldOut)}


def _verdict(
    seen: rates.ChoiceStats | None, measures: Mapping[str, PairedRate], by_task: Mapping[str, PairedRate]
) -> Verdict:
    if any(task.learned and task.drops for task in by_task.values()):
        return "drops"
    if seen is None or seen.p_above_chance >= ABOVE_CHANCE:
        # A handful of choices is not clearly above chance even if all are right.
        return "unclear" if seen and seen.accuracy.value > (1 + seen.chance) / 2 else "at_chance"
    if any(measure.drops for measure in measures.values()):
        return "drops"
    accuracy = measures.get("accuracy")
    if accuracy is None or not accuracy.learned or -accuracy.change.low > TOLERATED_LOSS * accuracy.lead:
        return "unclear"
    return "unclear" if suspects(measures, by_task) else "holds"


def suspects(measures: Mapping[str, PairedRate], by_task: Mapping[str, PairedRate]) -> list[str]:
    """Returns the measures and tasks that seem to drop, before any correction. An average can hide those."""
    halved = {task: m for task, m in by_task.items() if m.learned and -m.change.value > m.lead / 2}
    return [name for name, measure in (*measures.items(), *halved.items()) if measure.change.high < 0]


def _changed_pairs(seen: Run, unseen: Run, changed: Mapping[str, Sequence[str]]) -> list[Pair]:
    """Returns the pairs of the changed tasks, with only the changed checkpoints that came up in both.

    A later checkpoint comes up only once the earlier ones have passed. Without this, each condition would be
    scored on other questions.
    """
    probe, pairs = seen.plan.settings.probe, []
    for pair in shared_episodes(seen.records, unseen.records):
        if names := changed.get(pair[0].task):
            count = min(len(r.checkpoints) if probe or r.continuing else _came_up(r) for r in pair)
            first, second = (
                replace(r, checkpoints=tuple(c for c in r.checkpoints[:count] if c.name in names))
                for r in pair
            )
            pairs.append((first, second))
    return pairs


def _came_up(record: EpisodeRecord) -> int:
    """Returns the number of checkpoints up to the first that did not pass, which counts even if unreached."""
    passed = [checkpoint.outcome == "passed" for checkpoint in record.checkpoints]
    return len(passed) if all(passed) else passed.index(False) + 1


def _measures(pairs: Sequence[Pair], probe: bool) -> dict[str, PairedRate]:
    found = {"accuracy": _accuracy(pairs)}
    found |= {operation: _accuracy(pairs, operation) for operation in OPERATIONS}
    if not probe:
        found["sr"] = _paired(pairs, rates.successes, pooled=False)
    # A policy that stops choosing would lose nothing in accuracy.
    if not all(made_choice(c) for pair in pairs for record in pair for c in record.checkpoints):
        found[CHOICE_MADE] = _paired(pairs, lambda record: map(made_choice, record.checkpoints))
    return {name: measure for name, measure in found.items() if measure}


def _by_task(pairs: Sequence[Pair]) -> dict[str, PairedRate]:
    tasks = dict.fromkeys(first.task for first, _ in pairs)
    return {task: m for task in tasks if (m := _accuracy([pair for pair in pairs if pair[0].task == task]))}


def _accuracy(pairs: Sequence[Pair], operation: Operation | None = None) -> PairedRate | None:
    pairs = [_where(pair, lambda c: made_choice(c) and operation in (None, c.operation)) for pair in pairs]
    seen, unseen = (rates.choices([pair[side] for pair in pairs]) for side in (0, 1))
    change = difference(pairs, lambda record: map(chose_right, record.checkpoints), pooled=True)
    if not (seen and unseen and change):
        return None
    return PairedRate(
        seen=seen.accuracy, unseen=unseen.accuracy, change=change, chance=seen.chance,
        p_seen=seen.p_above_chance, p_unseen=unseen.p_above_chance,
    )  # fmt: skip


def _paired(pairs: Sequence[Pair], trials: rates.Trials, pooled: bool = True) -> PairedRate | None:
    rate = rates.pooled_rate if pooled else rates.mean_rate
    seen, unseen = (rate([pair[side] for pair in pairs], trials) for side in (0, 1))
    change = difference(pairs, trials, pooled=pooled)
    return PairedRate(seen=seen, unseen=unseen, change=change) if seen and unseen and change else None


def _where(pair: Pair, keep: Callable[[CheckpointRecord], bool]) -> Pair:
    """Returns the pair with only the checkpoints that `keep` accepts in both."""
    both = [two for two in zip(*(r.checkpoints for r in pair), strict=True) if all(map(keep, two))]
    first, second = (replace(r, checkpoints=tuple(two[side] for two in both)) for side, r in enumerate(pair))
    return first, second


def _with_holm(table: dict[HeldOut, dict[str, PairedRate]]) -> dict[HeldOut, dict[str, PairedRate]]:
    """Applies Holm's correction over all the changes of a table, in place, and returns it."""
    cells = [(row, name) for row in table.values() for name in row]
    for (row, name), p in zip(cells, holm([row[name].change.p for row, name in cells]), strict=True):
        row[name] = replace(row[name], change=replace(row[name].change, p_holm=p))
    return table
