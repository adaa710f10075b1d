"""The expert's hands at work on an episode. Who makes the choices is up to the caller."""

import random
from collections.abc import Callable

from memobench.core.rollout import step_until_done
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.skills import ActionSequence, SkillController
from memobench.tasks.subtasks import Subtask

_SETTLE = 8


def right_choice(active: ActiveCheckpoint) -> str:
    return active.right[active.checkpoint.expert_choice % len(active.right)]


class ScriptedExecutor:
    """Does the required subtasks, and carries out the option that `choose` names at each checkpoint.

    The motions are seeded by the scene and the act alone, so twins move alike until their choices differ.
    Each `attempt` after the first has other motions.
    """

    def __init__(
        self, episode: NativeEnv, choose: Callable[[ActiveCheckpoint], str] | None = None,
        slips: Callable[[ActiveCheckpoint], bool] | None = None, attempt: int = 0,
    ) -> None:  # fmt: skip
        self._episode, self._choose, self._slips = episode, choose or right_choice, slips
        self._seed = f"{episode.seed}/attempt {attempt}" if attempt else episode.seed
        self._segment = -1
        self._motion: ActionSequence = iter(())

    def action(self) -> Array:
        """For the present step of an act segment."""
        episode = self._episode
        if self._segment != episode.segment:
            self._segment = episode.segment
            self._motion = self._work(
                SkillController(episode.world, random.Random(f"{self._seed}/act {episode.segment}"))
            )
        return next(self._motion)

    def _work(self, hands: SkillController) -> ActionSequence:
        judge, chosen = self._episode.judge, None
        while not hands.slipping:
            active, owed = judge.active, judge.due_subtask
            if owed is not None:
                yield from self._carry_out(owed, hands)
            elif active is not None and isinstance(judge.current, Checkpoint):
                if chosen is None or chosen[0] is not active:
                    chosen = active, self._choose(active)
                hands.slipping = self._slips is not None and self._slips(active)
                yield from self._carry_out(active.checkpoint.choices[chosen[1]][0], hands)
            else:
                yield from hands.rest()
        while True:
            yield from hands.rest(100)

    def _carry_out(self, subtask: Subtask, hands: SkillController) -> ActionSequence:
        """Then give the judge time. Whatever it still waits for afterwards is tried again."""
        yield from subtask.perform(hands)
        for action in hands.rest(_SETTLE):
            if self._episode.judge.due_subtask is not subtask:
                break
            yield action


class _Reached(Exception):
    """The expert is about to choose at the checkpoint where the demonstration ends."""


def demonstrate_until(env: NativeEnv, number: int) -> bool:
    """Lets the expert play until it must choose at checkpoint `number`. Returns False if it fails before."""

    def choose(active: ActiveCheckpoint) -> str:
        if len(env.judge.verdicts) == number:
            raise _Reached
        return right_choice(active)

    try:
        with env.demonstration():
            step_until_done(env, ScriptedExecutor(env, choose).action)
    except _Reached:
        return True
    return False
