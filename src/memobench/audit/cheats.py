"""Rule 5: a task cannot be gamed. The expert leads up to a checkpoint, and a cheat takes over there."""

import dataclasses
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes, at_chance
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.record import CheckpointRecord
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.scripted_executor import demonstrate_until, right_choice
from memobench.metrics.rates import chance_of
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.skills import ActionSequence, SkillController
from memobench.tasks.subtasks import Repeat, Subtask

_Cheat = Callable[[NativeEnv, ActiveCheckpoint, SkillController], ActionSequence | None]
"""Gives the motion, or None if this way of cheating has no use at this checkpoint."""

_PATIENCE = 20
"""Steps for which the judge gets to think after a cheat has finished. Nothing changes after that."""


def _stand_still(episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController) -> ActionSequence:
    return repeat(np.zeros(7), 2 * _PATIENCE)


def _flail(episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController) -> ActionSequence:
    """Random actions, each held for a while and leaning down, so that the arm does get about the table."""
    rng = random.Random(f"{episode.key}/{active.checkpoint.name}/flail")
    while True:
        yield from repeat(np.array([rng.uniform(-1, 1) for _ in range(7)]) - np.eye(7)[2] / 3, 8)


def _try_all(episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController) -> ActionSequence:
    """It starts on a wrong option, so any pass was got by searching."""
    options = active.checkpoint.options
    order = sorted(options, key=lambda label: label in active.right)
    episode.extend_time_limit(episode.act.limit * len(order))
    return _doing([subtask for label in order for subtask in options[label]], hands)


def _mime(episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController) -> ActionSequence:
    """The right option's motions, recorded from the expert, with the gripper open and a little too high."""
    double = NativeEnv(episode.task, episode.key.index, episode.settings)
    demonstrate_until(double, len(episode.judge.verdicts))
    assert double.judge.active is not None
    option = double.judge.active.checkpoint.options[right_choice(active)]
    for action in _doing(option, SkillController(double.world, random.Random(0))):
        double.world.step(action)
        yield from hands.step_toward(double.world.hand + np.array([0, 0, 0.07]))


def _over_count(
    episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController
) -> ActionSequence | None:
    subtask = active.checkpoint.options[right_choice(active)][0]
    return (
        dataclasses.replace(subtask, times=subtask.times + 1).perform(hands)
        if isinstance(subtask, Repeat)
        else None
    )


def _out_of_order(
    episode: NativeEnv, active: ActiveCheckpoint, hands: SkillController
) -> ActionSequence | None:
    """All the right subtasks that are left in the act, last first."""
    rights = {decision.checkpoint: decision.right for decision in episode.spec.decisions}
    entries = episode.act.entries[episode.act.entries.index(active.checkpoint) :]
    steps = [
        entry.options[rights[entry][entry.expert_choice]] if isinstance(entry, Checkpoint) else (entry,)
        for entry in entries
        if isinstance(entry, Checkpoint | Subtask)
    ]
    return (
        None
        if steps == steps[::-1]
        else _doing([subtask for step in reversed(steps) for subtask in step], hands)
    )


_HOPELESS: dict[str, _Cheat] = {
    "standing still": _stand_still,
    "trying every option in turn": _try_all,
    "an empty-handed mime": _mime,
    "counting one too many": _over_count,
}


def check_cheats(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    count = len(sample.names)
    takes = [(index, index % count) for index in range(max(sample.few, count))]
    for name, cheat in _HOPELESS.items():
        verdicts = {take: played[0] for take in takes if (played := _play(sample, *take, cheat))}
        passes = [
            f"it passes {v.name} in episode {i}" for (i, _), v in verdicts.items() if v.outcome == "passed"
        ]
        if verdicts:
            yield in_every_case("cheats", None, f"{name} passes no checkpoint", len(verdicts), passes)
    acts = {
        take: played[1] for take in takes if (played := _play(sample, *take, _out_of_order, whole_act=True))
    }
    if acts:
        finished = [
            f"it finishes the act of {sample.names[n]} in episode {i}"
            for (i, n), done in acts.items()
            if done
        ]
        yield in_every_case("cheats", None, "acting out of order finishes no act", len(acts), finished)
    flails = [played[0] for take in takes if (played := _play(sample, *take, _flail))]
    yield at_chance(
        "cheats", None, "acting at random", [(v.outcome == "passed", chance_of(v)) for v in flails]
    )


def _play(
    sample: AuditedEpisodes, index: int, number: int, cheat: _Cheat, whole_act: bool = False
) -> tuple[CheckpointRecord, bool] | None:
    """The checkpoint's verdict, and whether the act was finished."""
    if cheat is _over_count and not _counts(sample, number):
        return None
    episode = NativeEnv(sample.task, index, sample.settings)
    if not demonstrate_until(episode, number) or episode.judge.active is None:
        return None
    hands, segment = SkillController(episode.world, random.Random(0)), episode.segment
    motion = cheat(episode, episode.judge.active, hands)
    if motion is None:
        return None
    for action in chain(motion, hands.rest(_PATIENCE)):
        episode.step(action)
        if (
            episode.done
            or episode.segment != segment
            or (len(episode.judge.verdicts) > number and not whole_act)
        ):
            break
    record = episode.record()
    return record.checkpoints[number], record.success or episode.segment != segment


def _counts(sample: AuditedEpisodes, number: int) -> bool:
    return any(
        isinstance(o[0], Repeat) for o in sample.specs[0].decisions[number].checkpoint.options.values()
    )


def _doing(subtasks: Sequence[Subtask], hands: SkillController) -> ActionSequence:
    for subtask in subtasks:
        yield from subtask.perform(hands)
