"""Words the verdicts of `diagnosis_rules` as sentences, which claim no more than the intervals allow.

They say where a policy fails. One run tests no cause, so they name none.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.settings import Modes, Settings
from memobench.core.taxonomy import Operation
from memobench.metrics import diagnosis_rules as rules
from memobench.metrics.diagnosis_rules import HandsFinding, OperationFinding, beats_chance, clearly_poor
from memobench.metrics.intervals import Rate
from memobench.metrics.leaks import Leaks, LeakSign, find_leaks, is_suspect
from memobench.metrics.rates import ChoiceStats, by_task, checkpoints_of, not_shown_stats, was_reached
from memobench.text_format import counted, listed, p_value, percent

Fault = Literal["storage", "update", "compression", "hands"]

MAX_NAMED_TASKS = 3
CHECKPOINT_KINDS: dict[Operation, str] = {
    "storage": "a fact that was shown once",
    "update": "a fact that has changed",
    "compression": "a count, order or combination of events",
}
WHERE_NOT_WHY = (
    "This says where the policy fails, not why. Misreading the scene or the instruction, missing brief cues "
    "and forgetting with time can each look like a failure of one operation. To test the causes, run "
    "`memobench study causes`."
)
WHERE_NOT_WHY_CONTINUING = (
    "This says where the policy fails, not why. In long episodes, the age of a cue, the number of facts and "
    "look-alike events all weigh on each operation. To vary them one at a time, run `memobench study span`."
)
LEAK_HEADLINES: dict[LeakSign, str] = {
    "twin_order": "suspected leak between episodes",
    "without_cue": "above chance without the cue",
}


class Diagnosis(msgspec.Struct, frozen=True, kw_only=True):
    """Where a policy fails: at the checkpoints of which memory operation, or in its motor control.

    Attributes:
        headline: The conclusion in a few words, such as `Fails at update checkpoints`.
        faults: Where it fails, out of `storage`, `update`, `compression` and `hands` (motor control). These
            are not causes. An operation is left out if an earlier one's failure could explain its own. It
            is also empty when there are too few episodes to tell, so read the verdicts too.
        sentences: The evidence and the caveats, as a report prints them.
        operations: The verdict on each operation. Empty for a run that is scored by goals.
        hands: The verdict on motor control. None for a run that is scored by goals.
        leaks: The tests for answers that do not come from the cues. None for a run that is scored by goals.
    """

    headline: str
    faults: tuple[Fault, ...]
    sentences: tuple[str, ...]
    operations: dict[Operation, OperationFinding]
    hands: HandsFinding | None
    leaks: Leaks | None = None


def diagnose(records: Sequence[EpisodeRecord], settings: Settings | None = None) -> Diagnosis:
    """Returns the diagnosis of the policy that produced `records` under `settings`."""
    settings = settings or Settings()
    modes, memory = Modes.of(settings), rules.judge_operations(records)
    hands = HandsFinding("untested", None) if modes.scripted_hands else rules.judge_hands(records)
    faults: list[Fault] = [operation for operation, found in memory.items() if found.verdict == "fails"]
    if hands.verdict == "fails":
        faults.append("hands")
    reached = [c for record in records for c in record.checkpoints if was_reached(c)]
    leaks = find_leaks(records)
    continuing = any(record.continuing for record in records)
    each_alone = settings.probe or continuing  # Then --probe is no remedy.
    sentences = [
        *_about_leaks(leaks),
        *_about_cues(reached),
        *(_about_operation(records, name, found, each_alone) for name, found in memory.items()),
        *_about_not_shown(records),
        _about_hands(hands, continuing),
        *_about_idling(reached),
        *about_policy_errors(records),
    ]
    if settings.open_book:
        sentences.append(
            f"A mark showed the answer in {100 * settings.open_book:g}% of the episodes, so this is not a "
            "score of memory."
        )
    if how := modes.history_change:
        sentences.append(
            f"The history was {how} on purpose, so a failure here may be the experiment's doing."
        )
    if any(
        found.verdict == "fails"
        or found.borderline
        or (found.verdict == "holds" and _weak_tasks(records, name))
        for name, found in memory.items()
    ):
        sentences.append(WHERE_NOT_WHY_CONTINUING if continuing else WHERE_NOT_WHY)
    headline = "; ".join([*(LEAK_HEADLINES[sign] for sign in leaks.signs), _headline(records, memory, hands)])
    return Diagnosis(
        headline=headline.capitalize(),
        faults=tuple(faults),
        sentences=tuple(sentences),
        operations=memory,
        hands=hands,
        leaks=leaks,
    )


def _headline(
    records: Sequence[EpisodeRecord], memory: dict[Operation, OperationFinding], hands: HandsFinding
) -> str:
    verdicts = {found.verdict for found in memory.values()}
    failing = [name for name, found in memory.items() if found.verdict in ("fails", "follows")]
    parts = [f"fails at {listed(failing)} checkpoints"] if failing else []
    if hands.verdict == "fails":
        parts.append("clumsy hands")
    if "not_shown" in verdicts:
        never = all(c.cue_shown is False for r in records for c in r.checkpoints if was_reached(c))
        parts.append("never shown the cue" if never else "often not shown the cue")
    if "no_attempt" in verdicts or clearly_poor(rules.attempt_rate(records)):
        parts.append("often makes no attempt")
    if 2 * sum(record.status == "policy_error" for record in records) > len(records):
        parts.append("mostly policy errors")
    doubts = []
    if borderline := [name for name, found in memory.items() if found.borderline]:
        doubts.append(f"borderline at {listed(borderline)} checkpoints")
    if hands.borderline:
        doubts.append("borderline hands")
    if unsure := [name for name, f in memory.items() if f.verdict == "too_few" and not f.borderline]:
        doubts.append(f"too few episodes for {listed(unsure)}")
    working = [name for name, found in memory.items() if found.verdict == "holds"]
    if parts == ["clumsy hands"]:  # Without the doubts it would imply that memory is fine.
        parts += doubts
    if parts:
        return "; ".join(parts)
    if not (working or borderline or hands.borderline):
        return "too few episodes to tell"
    if any(_weak_tasks(records, name) for name in working):
        return "; ".join(["no general fault found, but some tasks fail", *doubts])
    if partly := [name for name in working if memory[name].seldom_judged]:
        doubts.append(f"{listed(partly)} seldom judged in some tasks")
    if doubts:
        sound = [name for name in working if name not in partly]
        return "; ".join([f"no fault found in {listed(sound)}", *doubts] if sound else doubts)
    return "no memory fault found" if hands.verdict == "too_few" else "no fault found"


def _about_leaks(leaks: Leaks) -> Iterator[str]:
    if "twin_order" in leaks.signs:
        yield (
            "Suspected leak between episodes: the later twins of a scene got more right choices than the "
            f"earlier ones (p {p_value(leaks.p_twin_order)}). A policy that keeps state across resets can "
            "rule out their answers, which inflates every rate here. Clear its state at each reset, check "
            "that with `memobench doctor`, and evaluate again."
        )
    if suspect := {name: made for name, made in leaks.without_cue.items() if is_suspect(made)}:
        found = (
            f"{_count_with_interval(made.accuracy, f'{name} choice')} against {percent(made.chance, 0)}% for "
            "the best guess"
            for name, made in suspect.items()
        )
        yield (
            "Above chance without the cue: where no front camera frame sent to it held a cue, it was right "
            f"in {listed(found)}. It has the answer from elsewhere, such as state kept across resets, test "
            "scenes in its training data, the wrist camera, or the frames around a cue. `memobench doctor` "
            "tests the first, and --seed rules out the second."
        )


def _about_cues(reached: Sequence[CheckpointRecord]) -> Iterator[str]:
    if hidden := sum(c.cue_hidden and c.cue_shown is False for c in reached):
        yield (
            f"At {hidden:,} of the {counted(len(reached), 'checkpoint')} that it reached, the arm hid a cue, "
            "or the robot had failed at the chore that makes one. Those count in the rates, but say nothing "
            "about its memory and are left out of this diagnosis."
        )
    if unseen := sum(c.cue_shown is False and not c.cue_hidden for c in reached):
        yield (
            f"The policy was never shown the cue at {unseen:,} of the {counted(len(reached), 'checkpoint')} "
            "that it reached: no frame sent to it held what it had to remember. Those count in the rates, "
            "but say nothing about its memory and are left out of this diagnosis. To test its memory, send "
            "it the history, with frames close enough together to catch a cue."
        )


def _about_not_shown(records: Sequence[EpisodeRecord]) -> Iterator[str]:
    if (found := not_shown_stats(records)) and found.false_memories:
        sentence = (
            "False memories: where the history held no answer, it gave one in place of ringing the bell in "
            f"{_count_with_interval(found.false_memories, 'choice')}."
        )
        if rings := found.needless_rings:
            sentence += f" Where it held one, it rang in {_count_with_interval(rings, 'choice')}."
        yield sentence


def _count_with_interval(rate: Rate, noun: str) -> str:
    return (
        f"{round(rate.value * rate.n):,} of {counted(rate.n, noun)} "
        f"({percent(rate.value, 0)}%, interval {percent(rate.low, 0)} to {percent(rate.high, 0)}%)"
    )


def _evidence(made: ChoiceStats) -> str:
    levels = f"chance is {percent(made.chance, 0)}%"
    if made.storage_level is not None:
        levels += f" and storage alone can reach {percent(made.storage_level, 0)}%"
    return f"It was right in {_count_with_interval(made.accuracy, 'choice')}, where {levels}."


def _about_operation(
    records: Sequence[EpisodeRecord], name: Operation, found: OperationFinding, probe: bool
) -> str:
    title, made = name.capitalize(), found.choices
    if found.verdict == "untested":
        return f"{title} was not tested: no scored episode has such a checkpoint."
    if found.verdict == "not_shown":
        return f"{title} cannot be judged, since the policy was not shown the cues."
    if found.verdict == "no_attempt":
        return f"{title} cannot be judged, since the policy seldom tried any option."
    if made and found.borderline:
        return f"{title}: borderline. {_evidence(made)} {_near_threshold()}"
    if made is None or found.verdict == "too_few":
        checkpoints = checkpoints_of(records, name)
        cut_off = not probe and 2 * sum(map(was_reached, checkpoints)) < len(checkpoints)
        remedy = "Most episodes ended earlier; --probe tests each checkpoint on its own." if cut_off else ""
        evidence = _evidence(made) if made else "It made no choice that can be judged."
        return f"{title}: too few episodes to tell. {evidence} {remedy}".strip()
    if found.verdict == "follows":
        return (
            f"{title}: it fails here too, which the failure at {listed(found.earlier)} checkpoints could "
            f"explain. {_evidence(made)}"
        )
    weak = _weak_tasks(records, name)
    if found.verdict == "holds":
        return f"{title}: {_about_holding(found, made, weak, probe)}"
    parts = [f"{title}: it fails at checkpoints that ask for {CHECKPOINT_KINDS[name]}.", _evidence(made)]
    if beats_chance(made) and not rules.beats_storage_alone(made):
        parts.append("That is not clearly better than storage alone.")
    elif beats_chance(made):
        parts.append(f"That is better than guessing, but short of {percent(rules.FAULT_THRESHOLD, 0)}%.")
        if weak:
            parts.append(f"It is not clearly better than guessing in {_list_tasks(weak)}.")
    elif made.accuracy.high < made.chance:
        parts.append("That is worse than guessing.")
    else:
        parts.append("That is not clearly better than guessing.")
    if found.stale:
        wrong = round((1 - made.accuracy.value) * made.accuracy.n)
        parts.append(f"Of the {wrong:,} wrong choices, {found.stale:,} had been right earlier (stale).")
    if found.earlier:
        parts.append(
            f"These checkpoints also need {listed(found.earlier)}, which this run could not confirm."
        )
    return " ".join(parts)


def _near_threshold() -> str:
    return f"That is just short of {percent(rules.FAULT_THRESHOLD, 0)}%, which the interval includes."


def _about_holding(found: OperationFinding, made: ChoiceStats, weak: Sequence[str], probe: bool) -> str:
    tasks, seldom = counted(found.tasks, "task"), found.seldom_judged
    parts = [
        "ok only where it could be judged." if seldom else f"no fault found, on {tasks}.",
        _evidence(made),
    ]
    if seldom:
        parts.append(
            f"It was judged at most of these checkpoints in {found.tasks - len(seldom)} of {tasks}. In "
            f"{_list_tasks(seldom)} it was not, so a failure there could be missed."
        )
        if not probe:
            parts.append("--probe tests each checkpoint on its own.")
    if made.accuracy.low < rules.NEAR_THRESHOLD:
        parts.append("There are too few scenes to rule out a partial fault.")
    if weak:
        parts.append(f"It does fail in {_list_tasks(weak)}.")
    return " ".join(parts)


def _weak_tasks(records: Sequence[EpisodeRecord], operation: Operation) -> list[str]:
    """Returns the tasks in which this operation clearly fails and may be mere guessing, the worst first."""
    found = {task: rules.shown_choices(episodes, operation) for task, episodes in by_task(records).items()}
    weak = {
        task: made.accuracy.value
        for task, made in found.items()
        if made and clearly_poor(made.accuracy) and not beats_chance(made)
    }
    return sorted(weak, key=weak.__getitem__)


def _list_tasks(tasks: Sequence[str]) -> str:
    more = len(tasks) - MAX_NAMED_TASKS
    return listed([*tasks[:MAX_NAMED_TASKS], *[counted(more, "other task")] * (more > 0)])


def _about_hands(hands: HandsFinding, continuing: bool) -> str:
    if hands.verdict == "untested":
        return "The hands were scripted, so the policy's own were not tested."
    if hands.carried_out is None:
        return "Hands: too few episodes to tell. There was no right choice to carry out."
    opening = {"fails": "Clumsy hands: it", "holds": "Hands: no fault found. It"}.get(
        hands.verdict, "Hands: borderline. It" if hands.borderline else "Hands: too few episodes to tell. It"
    )
    moves = _count_with_interval(hands.carried_out, "move")
    sentence = f"{opening} carried out {moves} in which memory was not at fault."
    if hands.borderline:
        sentence += f" {_near_threshold()}"
    if between := hands.between_choices:
        where = "in chores and the like" if continuing else "on the way to a choice or to the final goal"
        sentence += f" Of the failures, {between:,} came {where}."
    return sentence


def _about_idling(reached: Sequence[CheckpointRecord]) -> Iterator[str]:
    if idle := sum(c.outcome == "idle" for c in reached):
        yield (
            f"It tried no option at {idle:,} of the {counted(len(reached), 'checkpoint')} that it reached. "
            "That is counted against neither its memory nor its hands."
        )


def about_policy_errors(records: Sequence[EpisodeRecord]) -> Iterator[str]:
    if errors := [record for record in records if record.status == "policy_error"]:
        first = errors[0]
        yield (
            f"{counted(len(errors), 'episode')} ended in a policy error, which is scored as a failure but is "
            f"no memory failure. The first was {first.task} {first.index}: {first.error}"
        )
