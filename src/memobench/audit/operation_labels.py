"""Checks each checkpoint's operation label against the event log, not the images.

Each lesion answers from the log, and which lesions answer wrongly tells which operation is tested. The
table of lesions is in docs/audit.md.
"""

import math
from collections.abc import Iterator, Sequence

from memobench.audit.audited_episodes import AuditedEpisodes, at_chance, chance
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.settings import Settings
from memobench.core.taxonomy import Level, Operation
from memobench.envs.native.expert import choice_from_log
from memobench.tasks.episode_spec import Decision
from memobench.tasks.event_log import Lesion
from memobench.tasks.task import Task


def inferred_operations(task: Task, level: Level = "standard") -> dict[str, Operation | None]:
    """Returns the operation that the lesions show each checkpoint to test, whatever its declared label.

    A checkpoint maps to None if the lesions' answers fit none of the three operations.
    """
    sample = AuditedEpisodes(task, Settings(level=level), scripts=60)
    return {name: _infer_operation(sample.decisions(number)) for number, name in enumerate(sample.names)}


def check_lesions(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    for number, name in enumerate(sample.names):
        decisions = sample.decisions(number)
        operation, inferred = decisions[0].checkpoint.operation, _infer_operation(decisions)
        detail = f"the lesions make it {inferred or 'none of the three'}, over {len(decisions)} scripts"
        yield CheckResult("lesions", name, f"the label {operation} is earned", inferred == operation, detail)
        yield at_chance("lesions", name, "no-storage", _guesses(sample, decisions, "no-storage"))
        if operation == "compression":
            yield at_chance("lesions", name, "no-compression", _guesses(sample, decisions, "no-compression"))
        if operation == "update":
            few = [f"they are {' and '.join(d.checkpoint.options)}" for d in decisions if _too_few_options(d)]
            yield in_every_case("lesions", name, "an update has three options or more", len(decisions), few)
            touches = [(_nearest_last_touch(d) in d.right, chance(d)) for d in decisions if d.last_touch]
            yield at_chance("lesions", name, "going to where the hand was last", touches)


def _infer_operation(decisions: Sequence[Decision]) -> Operation | None:
    def always_right(lesion: Lesion) -> bool:
        return all(d.checkpoint.answer(d.events, lesion) == d.right for d in decisions)

    if not always_right("no-compression"):
        # A question that reads a whole history but uses only its last value does not test compression.
        return None if all(_latest_suffice(decision) for decision in decisions) else "compression"
    if always_right("no-update"):
        return "storage"
    return "update" if all(_first_value_is_stale(decision) for decision in decisions) else None


def _latest_suffice(decision: Decision) -> bool:
    """Returns whether the latest event of each fact is enough to give the right answer."""
    latest = {event.fact: event for event in decision.events}
    return decision.checkpoint.answer(list(latest.values())) == decision.right


def _first_value_is_stale(decision: Decision) -> bool:
    """Returns whether the first value of each fact gives an answer, and that answer is wrong."""
    first = decision.checkpoint.answer(decision.events, "no-update")
    return bool(first) and set(first).isdisjoint(decision.right)


def _too_few_options(decision: Decision) -> bool:
    """Returns whether an update can be solved by storage alone.

    With two options, knowing the first value gives the second away, unless the robot itself changed it.
    """
    checkpoint = decision.checkpoint
    by_robot = any(event.cue is None for event in checkpoint.evidence(decision.events))
    return len(checkpoint.options) < 3 and not by_robot


def _guesses(
    sample: AuditedEpisodes, decisions: Sequence[Decision], lesion: Lesion
) -> list[tuple[bool, float]]:
    """Returns, for each episode, whether the lesion's choice is right, and the chance level."""
    seeds = (sample.task.scene_seed(sample.key(index)) for index in range(len(decisions)))
    return [
        (choice_from_log(d.checkpoint, d.events, lesion, seed) in d.right, chance(d))
        for d, seed in zip(decisions, seeds, strict=True)
    ]


def _nearest_last_touch(decision: Decision) -> str:
    """Returns the option that is nearest to where the helper's hand last was."""
    touch, options = decision.last_touch, decision.checkpoint.options
    assert touch is not None
    return min(options, key=lambda label: math.dist(touch, options[label][0].target(decision.values)[:2]))
