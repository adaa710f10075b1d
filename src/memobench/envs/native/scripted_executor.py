"""The expert's hands at work on an episode. Who makes the choices is up to the caller."""

import random
from collections.abc import Callable

from memobench.core.policy import Policy
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.skills import Motion, SkillController
from memobench.tasks.subtasks import Subtask

_SETTLE = 8


class PrivilegedPolicy(Policy):
    """A built-in agent. It is handed the episode, is asked at every step, and needs no pictures."""

    cameras = ()
    history_cameras = ()
    episode: NativeEnv

    def attach(self, episode: NativeEnv) -> None:
        self.episode = episode

    def action(self) -> Array:
        """For the present step."""
        raise NotImplementedError

    def decide(self, active: ActiveCheckpoint) -> str:
        """The label of its choice, for scripted hands."""
        raise NotImplementedError


def right_choice(active: ActiveCheckpoint) -> str:
    return active.right[active.checkpoint.favourite % len(active.right)]


class ScriptedExecutor:
    """Does the chores, and carries out the option that `choose` names at each checkpoint.

    The motions are seeded by the scene and the act alone, so twins move alike until their choices differ.
    """

    def __init__(
        self, episode: NativeEnv, choose: Callable[[ActiveCheckpoint], str] | None = None,
        slips: Callable[[ActiveCheckpoint], bool] | None = None,
    ) -> None:  # fmt: skip
        self._episode, self._choose, self._slips = episode, choose or right_choice, slips
        self._segment = -1
        self._motion: Motion = iter(())

    def action(self) -> Array:
        """For the present step of an act segment."""
        episode = self._episode
        if self._segment != episode.segment:
            self._segment = episode.segment
            self._motion = self._work(
                SkillController(episode.world, random.Random(f"{episode.seed}/act {episode.segment}"))
            )
        return next(self._motion)

    def _work(self, hands: SkillController) -> Motion:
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

    def _carry_out(self, deed: Subtask, hands: SkillController) -> Motion:
        """Then give the judge time. Whatever it still waits for afterwards is tried again."""
        yield from deed.perform(hands)
        for action in hands.rest(_SETTLE):
            if self._episode.judge.due_subtask is not deed:
                break
            yield action


class Reached(Exception):
    """The demonstration has got as far as it was to go."""


def demonstrate_until(episode: NativeEnv, until: int) -> bool:
    """Let the expert play up to the moment of choosing at checkpoint `until`. False if it failed before."""

    def choose(active: ActiveCheckpoint) -> str:
        if len(episode.judge.verdicts) == until:
            raise Reached
        return right_choice(active)

    driver = ScriptedExecutor(episode, choose)
    try:
        while not episode.done:
            episode.advance(None if episode.watching else driver.action(), shown=True)
    except Reached:
        return True
    return False
