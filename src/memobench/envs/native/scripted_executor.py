"""Moves the arm through an episode with scripted skills. The caller makes the choices."""

import random
from collections.abc import Callable

from memobench.core.rollout import step_until_done
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.skills import ActionSequence, SkillController
from memobench.tasks.subtasks import Subtask

_SETTLE_STEPS = 8


def right_choice(active: ActiveCheckpoint) -> str:
    """Returns the label of the right option that the expert takes."""
    return active.right[active.checkpoint.expert_choice % len(active.right)]


class ScriptedExecutor:
    """Performs an episode's subtasks, and at each checkpoint the option that `choose` returns.

    The motions are seeded by the scene and the act alone, so twins move alike until their choices differ.

    Args:
        choose: Returns the label of the option to take.
        slips: Returns whether the grasp is to slip at a checkpoint.
        attempt: Each value gives different motions.
    """

    def __init__(
        self,
        env: NativeEnv,
        choose: Callable[[ActiveCheckpoint], str] = right_choice,
        slips: Callable[[ActiveCheckpoint], bool] = lambda active: False,
        attempt: int = 0,
    ) -> None:
        self._env, self._choose, self._slips = env, choose, slips
        self._seed = f"{env.seed}/attempt {attempt}" if attempt else env.seed
        self._segment = -1
        self._motion: ActionSequence = iter(())

    def action(self) -> Array:
        """Returns the delta action, of shape (7,), for the present step of an act segment."""
        env = self._env
        if self._segment != env.segment:
            self._segment = env.segment
            rng = random.Random(f"{self._seed}/act {env.segment}")
            self._motion = self._run_act(SkillController(env.world, rng))
        return next(self._motion)

    def _run_act(self, skills: SkillController) -> ActionSequence:
        judge, chosen = self._env.judge, None
        while not skills.slipping:
            active, due = judge.active, judge.due_subtask
            if due is not None:
                yield from self._perform(due, skills)
            elif active is not None and isinstance(judge.current, Checkpoint):
                if chosen is None or chosen[0] is not active:
                    chosen = active, self._choose(active)
                skills.slipping = self._slips(active)
                yield from self._perform(active.checkpoint.choices[chosen[1]][0], skills)
            else:
                yield from skills.rest()
        while True:
            yield from skills.rest(100)

    def _perform(self, subtask: Subtask, skills: SkillController) -> ActionSequence:
        """Performs a subtask, and rests until the judge accepts it. Otherwise `_run_act` tries again."""
        yield from subtask.perform(skills)
        for action in skills.rest(_SETTLE_STEPS):
            if self._env.judge.due_subtask is not subtask:
                break
            yield action


class _CheckpointReached(Exception):
    """The expert is about to choose at the checkpoint where the demonstration ends."""


def demonstrate_until(env: NativeEnv, number: int) -> bool:
    """Lets the expert play until it must choose at checkpoint `number`. Returns False if it fails before."""

    def choose(active: ActiveCheckpoint) -> str:
        if len(env.judge.verdicts) == number:
            raise _CheckpointReached
        return right_choice(active)

    try:
        with env.demonstration():
            step_until_done(env, ScriptedExecutor(env, choose).action)
    except _CheckpointReached:
        return True
    return False
