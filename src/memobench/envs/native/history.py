"""What a policy is told of the past: frames and oracle text, as they were or as `--memory` alters them."""

import dataclasses
import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

from memobench.core.policy import Frame, Policy
from memobench.core.settings import Modes
from memobench.core.vocabulary import GRANULARITIES
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.observations import StepState
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.errors import BenchmarkError
from memobench.tasks.twins import find_twin

_T = TypeVar("_T")


class History:
    """An altered past is given afresh, after a reset, as each checkpoint comes up. Only that way can a
    second cue come before a first, or a stateful policy lose what it saw in its own queries."""

    def __init__(self, episode: NativeEnv, policy: Policy) -> None:
        self._episode, self._policy = episode, policy
        modes = Modes.of(episode.settings)
        self._oracle, self._change = modes.oracle, modes.history_change
        self._active: ActiveCheckpoint | None = None
        self._told = 0
        self._past: list[tuple[NativeEnv, StepState]] = []
        self.texts: tuple[str, ...] = ()
        """The oracle's words for the checkpoint at hand, coarse to fine."""
        self.seen: set[int] = set()
        """The steps whose `agentview` was sent."""
        self.swapped: dict[str, tuple[str, ...]] = {}

    @property
    def text(self) -> str | None:
        """Those of the oracle's words that the policy is given."""
        return self.texts[GRANULARITIES.index(self._episode.settings.granularity)] if self.texts else None

    def update(self) -> bool:
        """Call before each query. Returns whether the policy must be reset, to be given another past."""
        episode, active = self._episode, self._episode.judge.active
        if active is None or active is self._active:
            return False
        self._active, source = active, episode
        rng = random.Random(f"{episode.key}/{active.checkpoint.name}/shuffle")
        if self._change == "swapped":
            source = self._twin()
            assert source.judge.active is not None
            self.swapped[active.checkpoint.name] = source.judge.active.right
            active = source.judge.active
        if self._oracle and self._change != "wiped":
            evidence = active.checkpoint.evidence(active.events)
            evidence = _disordered(evidence, rng) if self._change == "shuffled" else evidence
            self.texts = active.checkpoint.text(evidence)
        if self._change is None:
            return False
        past = [] if self._change == "wiped" else self._due(source.states)
        past = _disordered(past, rng) if self._change == "shuffled" else past
        self._past = [(source, dataclasses.replace(moment, watching=True)) for moment in past]
        self._told = episode.time
        self.seen.clear()
        return True

    def frames(self) -> Iterator[Frame]:
        """Those that the policy asked for and has not had, up to the present one."""
        episode, cameras = self._episode, self._policy.history_cameras
        fresh = self._due([*episode.states[self._told :], episode.state])
        if self._change == "wiped" and self._policy.history:
            fresh = [episode.state]
        owed, self._past, self._told = self._past + [(episode, m) for m in fresh], [], episode.time + 1
        for source, moment in owed:
            if source is episode and "agentview" in cameras:
                self.seen.add(moment.time)
            yield source.observer.frame(moment, cameras)

    def _due(self, moments: Sequence[StepState]) -> list[StepState]:
        every = self._policy.history
        return [moment for moment in moments if moment.time % every == 0] if every else []

    def _twin(self) -> NativeEnv:
        episode, number = self._episode, len(self._episode.judge.verdicts)
        found = find_twin(episode.task, episode.key, episode.spec, number)
        if found is not None:
            twin = NativeEnv(episode.task, episode.key.index, episode.settings, found.variant)
            if demonstrate_until(twin, number):
                return twin
        name = episode.spec.decisions[number].checkpoint.name
        raise BenchmarkError(
            f"{name!r} has no twin whose history could be swapped in. Run `memobench audit`."
        )


def _disordered(items: list[_T], rng: random.Random) -> list[_T]:
    """In any order but the true one."""
    true = list(range(len(items)))
    order = true
    while order == true and len(items) > 1:
        order = rng.sample(true, len(true))
    return [items[i] for i in order]
