"""The expert's hands at work on an episode. Who makes the choices is up to the caller."""

import random
from collections.abc import Callable

from memobench.core.policy import Policy
from memobench.core.scene import Array
from memobench.envs.native.env import Episode
from memobench.envs.native.judge import Hearing
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.skills import Hands, Motion
from memobench.tasks.subtasks import Deed

_SETTLE = 8


class Insider(Policy):
    """A built-in agent. It is handed the episode, is asked at every step, and needs no pictures."""

    cameras = ()
    history_cameras = ()
    episode: Episode

    def attach(self, episode: Episode) -> None:
        self.episode = episode

    def action(self) -> Array:
        """For the present step."""
        raise NotImplementedError

    def decide(self, hearing: Hearing) -> str:
        """The label of its choice, for scripted hands."""
        raise NotImplementedError


def right_choice(hearing: Hearing) -> str:
    return hearing.right[hearing.checkpoint.favourite % len(hearing.right)]


class Driver:
    """Does the chores, and carries out the option that `choose` names at each checkpoint.

    The motions are seeded by the scene and the act alone, so twins move alike until their choices differ.
    """

    def __init__(
        self, episode: Episode, choose: Callable[[Hearing], str] | None = None,
        slips: Callable[[Hearing], bool] | None = None,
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
                Hands(episode.world, random.Random(f"{episode.seed}/act {episode.segment}"))
            )
        return next(self._motion)

    def _work(self, hands: Hands) -> Motion:
        judge, chosen = self._episode.judge, None
        while not hands.slipping:
            hearing, owed = judge.hearing, judge.owed
            if owed is not None:
                yield from self._carry_out(owed, hands)
            elif hearing is not None and isinstance(judge.current, Checkpoint):
                if chosen is None or chosen[0] is not hearing:
                    chosen = hearing, self._choose(hearing)
                hands.slipping = self._slips is not None and self._slips(hearing)
                yield from self._carry_out(hearing.checkpoint.choices[chosen[1]][0], hands)
            else:
                yield from hands.rest()
        while True:
            yield from hands.rest(100)

    def _carry_out(self, deed: Deed, hands: Hands) -> Motion:
        """Then give the judge time. Whatever it still waits for afterwards is tried again."""
        yield from deed.perform(hands)
        for action in hands.rest(_SETTLE):
            if self._episode.judge.owed is not deed:
                break
            yield action


class Reached(Exception):
    """The demonstration has got as far as it was to go."""


def demonstrate(episode: Episode, until: int) -> bool:
    """Let the expert play up to the moment of choosing at checkpoint `until`. False if it failed before."""

    def choose(hearing: Hearing) -> str:
        if len(episode.judge.verdicts) == until:
            raise Reached
        return right_choice(hearing)

    driver = Driver(episode, choose)
    try:
        while not episode.done:
            episode.advance(None if episode.watching else driver.action(), shown=True)
    except Reached:
        return True
    return False
