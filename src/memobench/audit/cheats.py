"""Checks that a task cannot be gamed. The expert runs up to a checkpoint, and a cheat takes over there."""

import dataclasses
import random
from collections.abc import Callable, Iterable, Iterator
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
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.skills import ActionSequence, SkillController
from memobench.tasks.subtasks import Repeat, Subtask

_Cheat = Callable[[NativeEnv, ActiveCheckpoint, SkillController], ActionSequence | None]
"""A function that returns a cheat's actions, or None if that cheat does not apply to this checkpoint."""

_SETTLE_STEPS = 20
"""The control steps for which the arm rests after a cheat, so that the judge can decide. Nothing changes
later."""


def _stand_still(env: NativeEnv, active: ActiveCheckpoint, controller: SkillController) -> ActionSequence:
    return repeat(np.zeros(7), 2 * _SETTLE_STEPS)


def _act_randomly(env: NativeEnv, active: ActiveCheckpoint, controller: SkillController) -> ActionSequence:
    """Holds each random action for 8 steps, with a downward bias, so that the arm moves about the table."""
    rng = random.Random(f"{env.key}/{active.checkpoint.name}/flail")
    while True:
        yield from repeat(np.array([rng.uniform(-1, 1) for _ in range(7)]) - np.eye(7)[2] / 3, 8)


def _try_all(env: NativeEnv, active: ActiveCheckpoint, controller: SkillController) -> ActionSequence:
    """Performs every option, starting with a wrong one, so that any pass is due to searching."""
    options = active.checkpoint.options
    order = sorted(options, key=lambda label: label in active.right)
    env.extend_time_limit(env.act.limit * len(order))
    return _perform([subtask for label in order for subtask in options[label]], controller)


def _empty_handed(env: NativeEnv, active: ActiveCheckpoint, controller: SkillController) -> ActionSequence:
    """Follows the expert's path for the right option, with the gripper open and 7 cm too high."""
    expert_env = NativeEnv(env.task, env.key.index, env.settings)
    if env.spec.continuing:
        expert_env.skip_to(env.segment)
    demonstrate_until(expert_env, len(env.judge.verdicts))
    assert expert_env.judge.active is not None
    option = expert_env.judge.active.checkpoint.options[right_choice(active)]
    for action in _perform(option, SkillController(expert_env.world, random.Random(0))):
        expert_env.world.step(action)
        yield from controller.step_toward(expert_env.world.hand + np.array([0, 0, 0.07]))


def _over_count(
    env: NativeEnv, active: ActiveCheckpoint, controller: SkillController
) -> ActionSequence | None:
    """Repeats the right option's motion once too often."""
    subtask = active.checkpoint.options[right_choice(active)][0]
    if not isinstance(subtask, Repeat):
        return None
    return dataclasses.replace(subtask, times=subtask.times + 1).perform(controller)


def _out_of_order(
    env: NativeEnv, active: ActiveCheckpoint, controller: SkillController
) -> ActionSequence | None:
    """Performs the right subtasks that remain in the act, in reverse order."""
    rights = {decision.checkpoint: decision.right for decision in env.spec.decisions}
    entries = env.act.entries[env.act.entries.index(active.checkpoint) :]
    steps = [
        entry.options[rights[entry][entry.expert_choice]] if isinstance(entry, Checkpoint) else (entry,)
        for entry in entries
        if isinstance(entry, Checkpoint | Subtask)
    ]
    return None if steps == steps[::-1] else _perform(chain(*reversed(steps)), controller)


_MUST_FAIL: dict[str, _Cheat] = {
    "standing still": _stand_still,
    "trying every option in turn": _try_all,
    "an empty-handed mime": _empty_handed,
    "counting one too many": _over_count,
}


def check_cheats(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    for name, cheat in _MUST_FAIL.items():
        if tries := list(_tries(sample, cheat)):
            faults = [f"it passes {c.name} in episode {i}" for i, c, _ in tries if c.outcome == "passed"]
            yield in_every_case("cheats", None, f"{name} passes no checkpoint", len(tries), faults)
    if tries := list(_tries(sample, _out_of_order, whole_act=True)):
        faults = [f"it finishes the act of {c.name} in episode {i}" for i, c, finished in tries if finished]
        yield in_every_case("cheats", None, "acting out of order finishes no act", len(tries), faults)
    guesses = [(c.outcome == "passed", chance_of(c)) for _, c, _ in _tries(sample, _act_randomly)]
    yield at_chance("cheats", None, "acting at random", guesses)


def _tries(
    sample: AuditedEpisodes, cheat: _Cheat, whole_act: bool = False
) -> Iterator[tuple[int, CheckpointRecord, bool]]:
    """Runs a cheat at one checkpoint of each episode, taking the checkpoints in turn.

    It runs until that checkpoint is judged or, with `whole_act`, until the act ends. Yields the episode's
    index, the checkpoint's record and whether the act was finished, wherever the cheat applies.
    """
    for index in range(max(sample.slow_episodes, len(sample.names))):
        number = index % len(sample.names)
        if cheat is _over_count and not _is_counting(sample.specs[0].decisions[number].checkpoint):
            continue
        if cheat is _out_of_order and _has_one_step(sample.specs[0], number):
            continue
        env = sample.at_decision(index, number)
        if env is None or env.judge.active is None:
            continue
        controller, segment = SkillController(env.world, random.Random(0)), env.segment
        motion = cheat(env, env.judge.active, controller)
        if motion is None:
            continue
        for action in chain(motion, controller.rest(_SETTLE_STEPS)):
            env.step(action)
            if env.done or env.segment != segment or (len(env.judge.verdicts) > number and not whole_act):
                break
        record = env.record()
        finished = record.failure_mode is None and (env.done or env.segment != segment)
        yield index, record.checkpoints[number], finished


def _has_one_step(spec: EpisodeSpec, number: int) -> bool:
    act = spec.segments[spec.decisions[number].segment]
    return isinstance(act, Act) and sum(isinstance(entry, Checkpoint | Subtask) for entry in act.entries) == 1


def _is_counting(checkpoint: Checkpoint) -> bool:
    return any(isinstance(option[0], Repeat) for option in checkpoint.options.values())


def _perform(subtasks: Iterable[Subtask], controller: SkillController) -> ActionSequence:
    for subtask in subtasks:
        yield from subtask.perform(controller)
