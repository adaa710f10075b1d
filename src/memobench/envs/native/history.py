"""Supplies a policy's history frames and oracle text, unchanged or as `Settings.memory` alters them."""

import dataclasses
import random
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeVar

from memobench.core.policy import Frame, Policy
from memobench.core.recorder import FrameOrigin
from memobench.core.settings import Modes
from memobench.core.taxonomy import GRANULARITIES
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.observations import StepState
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.errors import BenchmarkError
from memobench.tasks.twins import find_twin

_T = TypeVar("_T")


class NativeHistory:
    """The `HistorySource` of a `NativeEnv`.

    An altered history is sent in full at each checkpoint, after the policy is reset. There is no other way to
    put a later cue before an earlier one, or to make a stateful policy forget its own earlier queries.
    """

    def __init__(self, env: NativeEnv, policy: Policy) -> None:
        self._env, self._policy = env, policy
        modes = Modes.of(env.settings)
        self._oracle, self._change = modes.oracle, modes.history_change
        self._active: ActiveCheckpoint | None = None
        self._next_unsent = 0
        self._past: Iterable[tuple[NativeEnv, StepState]] = ()
        self.texts: tuple[str, ...] = ()
        """The oracle's texts for the active checkpoint, from coarse to fine."""
        self.seen: set[int] = set()
        """The steps whose `agentview` image was sent to the policy."""
        self.swapped: dict[str, tuple[str, ...]] = {}
        """For each checkpoint's name, the options that are right in the twin whose history was sent."""

    @property
    def text(self) -> str | None:
        """The oracle's text at the run's granularity, or None."""
        return self.texts[GRANULARITIES.index(self._env.settings.granularity)] if self.texts else None

    def update(self) -> bool:
        """Prepares for a query. Returns whether the policy must be reset, to be given an altered history."""
        env, active = self._env, self._env.judge.active
        if active is None and env.spec.continuing:  # A chore needs no memory.
            self.texts = ()
        if active is None or active is self._active:
            return False
        self._active, source = active, env
        rng = random.Random(f"{env.key}/{active.checkpoint.name}/shuffle")
        if self._change == "swapped":
            source = self._twin()
            assert source.judge.active is not None
            self.swapped[active.checkpoint.name] = source.judge.active.right
            active = source.judge.active
        if self._oracle and self._change != "wiped":
            evidence = active.checkpoint.evidence(active.events)
            evidence = _shuffled(evidence, rng) if self._change == "shuffled" else evidence
            self.texts = active.checkpoint.text(evidence)
        if self._change is None:
            return False
        past = [] if self._change == "wiped" else list(self._sampled(0, source.time))
        past = _shuffled(past, rng) if self._change == "shuffled" else past
        self._past = ((source, dataclasses.replace(source.states[time], watching=True)) for time in past)
        self._next_unsent = env.time
        self.seen.clear()
        return True

    def frames(self) -> Iterator[tuple[Frame, FrameOrigin]]:
        """Yields the frames that the policy asked for and has not been sent, up to the present step."""
        env, cameras = self._env, self._policy.history_cameras
        times = self._sampled(self._next_unsent, env.time + 1)
        if self._change == "wiped" and self._policy.history:
            times = range(env.time, env.time + 1)
        fresh = ((env, env.states[time] if time < env.time else env.state) for time in times)
        unsent, self._past, self._next_unsent = chain(self._past, fresh), (), env.time + 1
        for source, step_state in unsent:
            if source is env and "agentview" in cameras:
                self.seen.add(step_state.time)
            twin = None if source is env else (source.scene, step_state.pose)
            yield source.observer.frame(step_state, cameras), FrameOrigin(step_state.time, twin)

    def _sampled(self, start: int, stop: int) -> range:
        """Returns the steps in this range whose frames the policy asks for."""
        every = self._policy.history
        return range(start + -start % every, stop, every) if every else range(0)

    def _twin(self) -> NativeEnv:
        """Returns the env of a twin, which the expert has played up to the active checkpoint."""
        env, number = self._env, len(self._env.judge.verdicts)
        found = find_twin(env.task, env.key, env.spec, number)
        if found is not None:
            twin = NativeEnv(env.task, env.key.index, env.settings, found.variant)
            if demonstrate_until(twin, number):
                return twin
        name = env.spec.decisions[number].checkpoint.name
        raise BenchmarkError(
            f"{name!r} has no twin whose history could be swapped in. Run `memobench audit`."
        )


def _shuffled(items: list[_T], rng: random.Random) -> list[_T]:
    """Returns the items in a random order that differs from the given one, if there are two or more."""
    true = list(range(len(items)))
    order = true
    while order == true and len(items) > 1:
        order = rng.sample(true, len(true))
    return [items[i] for i in order]
