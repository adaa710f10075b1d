"""Finds what is impossible in a record: fields that contradict each other, or the plan of the run."""

import math
from collections.abc import Iterator

from memobench.core.record import FAILURE_OF, CheckpointRecord, EpisodeRecord, FailureMode
from memobench.results.plan import Plan

MAX_STEPS = 10**7
"""Far more steps than any episode has."""


def contradiction(record: EpisodeRecord, plan: Plan) -> str | None:
    """Returns in words why no episode of the plan can have this record, or None if one can."""
    return next(_contradictions(record, plan), None)


def _contradictions(record: EpisodeRecord, plan: Plan) -> Iterator[str]:
    """Each check relies on those before it, so only the first finding may be asked for."""
    task = next(task for task in plan.tasks if task.name == record.task)
    if record.family != task.family:
        yield f"its family is {record.family}, and run.json has {task.family}"
    if [(c.name, c.operation) for c in record.checkpoints] != [
        (c.name, c.operation) for c in task.checkpoints
    ]:
        yield "its checkpoints are not those that run.json lists"
    if record.continuing != task.continuing:
        yield "it disagrees with run.json about whether the task is continuing"
    index, scene = record.index, record.scene
    # The scene is the index divided by the number of twins, rounded down.
    if not 0 <= scene <= index or (scene and index // (index // scene) != scene):
        yield f"episode {index} cannot have scene {scene}"
    if not (0 <= record.steps <= MAX_STEPS and 0 <= record.watch_steps <= MAX_STEPS):
        yield "its number of steps is impossible"
    if len({record.status == "ok", record.error is None, record.failure_mode != "policy_error"}) > 1:
        yield "its status, error and failure mode disagree"
    if record.success != (record.failure_mode is None):
        yield "its success and its failure mode disagree"
    for checkpoint in record.checkpoints:
        times = [time for time in (checkpoint.opened, checkpoint.step) if time is not None]
        if (times := [0, *times, record.steps + record.watch_steps]) != sorted(times):
            yield f"the steps of {checkpoint.name} do not fit the episode"
        if (checkpoint.step is None) != (checkpoint.outcome in ("unreached", "unmet")):
            yield f"the outcome and the step of {checkpoint.name} disagree"
        yield from (_in_goal if plan.goal_protocol else _in_choice)(checkpoint)
    if not 0 <= record.chores_failed <= record.chores <= (MAX_STEPS if record.continuing else 0):
        yield "its counts of chores are impossible"
    if record.success and record.chores_failed:
        yield "it is a success, but a chore failed"
    if not plan.goal_protocol:
        yield from _in_ending(record, plan.settings.probe or record.continuing)


def _in_goal(goal: CheckpointRecord) -> Iterator[str]:
    if goal.outcome not in ("passed", "unmet") or (goal.chosen, goal.chance) != (None, None):
        yield f"{goal.name} is a goal, and is recorded as a choice"


def _in_choice(choice: CheckpointRecord) -> Iterator[str]:
    name, outcome, right = choice.name, choice.outcome, choice.expected
    if outcome == "unmet":
        yield f"{name} is a choice, and is recorded as a goal"
    if not right or not set(right) <= set(choice.options):
        yield f"the right options of {name} are not among its options"
    if not math.isclose(choice.chance or 0, len(right) / len(choice.options), rel_tol=1e-3):
        yield f"the chance of {name} does not fit its options"
    if not 0 <= (choice.storage_level or 0) <= 1:
        yield f"the storage level of {name} is not from 0 to 1"
    chose, chose_right = outcome not in ("idle", "unreached"), outcome in ("passed", "fumbled")
    if (choice.chosen is not None, choice.chosen in right) != (chose, chose_right):
        yield f"the outcome of {name} is {outcome}, which does not fit what was chosen"
    if choice.committed and not chose:
        yield f"{name} has a commit and no choice"
    if choice.step is not None and choice.opened is None:
        yield f"{name} has an outcome, and never came up"
    if choice.cue_hidden and choice.cue_shown:
        yield f"the cue of {name} is both hidden and shown"


def _in_ending(record: EpisodeRecord, goes_on: bool) -> Iterator[str]:
    """An episode ends at its first failed checkpoint, unless it is continuing or probed."""
    failed = [checkpoint for checkpoint in record.checkpoints if checkpoint.outcome != "passed"]
    if record.success and failed:
        yield f"it is a success, but the outcome of {failed[0].name} is {failed[0].outcome}"
    if failed and not goes_on:
        later = record.checkpoints[record.checkpoints.index(failed[0]) + 1 :]
        if any(checkpoint.outcome != "unreached" for checkpoint in later):
            yield f"it goes on after failing at {failed[0].name}"
    possible: set[FailureMode | None] = {None, "policy_error"}
    if goes_on or not failed:
        possible.add("execution_failure")
    if record.failure_mode not in possible.union(*map(_failure_modes, failed if goes_on else failed[:1])):
        yield f"its failure mode, {record.failure_mode}, does not fit its checkpoints"


def _failure_modes(failed: CheckpointRecord) -> set[FailureMode]:
    match failed.outcome:
        case "stale":
            return {"stale_memory"}
        case "wrong":
            return {"reference_drift", FAILURE_OF[failed.operation]}
        case "idle":
            return {"no_attempt"}
        case _:
            return {"execution_failure"}
