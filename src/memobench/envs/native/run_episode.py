"""Runs one episode of our own simulator with a policy, and keeps the three kinds of fault apart."""

import operator

import msgspec

from memobench.core.policy import Choice, Observation, Policy
from memobench.core.record import EpisodeRecord
from memobench.core.rollout import Rollout, as_benchmark_error, call
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.history import History
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.probes import join_probes
from memobench.envs.native.scripted_executor import PrivilegedPolicy, ScriptedExecutor, demonstrate_until
from memobench.errors import BenchmarkError, PolicyError
from memobench.tasks.task import EpisodeKey, Task


def run_episode(task: Task, index: int, policy: Policy, settings: Settings) -> tuple[EpisodeRecord, Trace]:
    """A `PolicyError` is scored. Any other exception from the policy is an `InfrastructureError`, and any
    from our side a `BenchmarkError`."""
    with as_benchmark_error(EpisodeKey(task.name, settings.level, settings.split, index)):
        episode = NativeEnv(task, index, settings)
        if not settings.probe:
            return _Take(episode, policy).scored(), episode.trace()
        takes = []
        for number in range(len(episode.play.decisions)):
            episode = NativeEnv(task, index, settings)
            if not demonstrate_until(episode, number):
                raise BenchmarkError("The expert failed on its way to a probed checkpoint.")
            episode.deadline = episode.time + episode.act.limit
            takes.append((_Take(episode, policy).scored(until=number), episode.trace()))
        return join_probes(takes)


class _Take(Rollout):
    """Adds what needs a script: built-in agents, scripted hands, and which cues the policy saw."""

    def __init__(self, episode: NativeEnv, policy: Policy) -> None:
        self._episode, self._settings = episode, episode.settings
        self._history = History(episode, policy)
        self._driver = ScriptedExecutor(episode, self._choose)
        self._shown: dict[str, bool] = {}
        super().__init__(episode, policy, self._history)

    def scored(self, until: int | None = None) -> EpisodeRecord:
        """Play to the end, or until checkpoint number `until` has its verdict."""
        if isinstance(self._policy, PrivilegedPolicy):
            self._policy.attach(self._episode)
        self.play(lambda: until is not None and len(self._episode.judge.verdicts) > until)
        return self._record()

    def _act(self) -> None:
        if self._settings.hands == "scripted":
            self._episode.advance(self._driver.action())
        else:
            super()._act()

    def _choose(self, active: ActiveCheckpoint) -> str:
        if isinstance(self._policy, PrivilegedPolicy):
            return self._policy.decide(active)
        choices, labels = zip(
            *self._episode.observer.choices(active.checkpoint, self._episode.world), strict=True
        )
        reply = call(self._policy.choose, self._observe(choices))
        try:
            index = operator.index(reply)
        except TypeError:
            index = -1
        if isinstance(reply, bool) or not 0 <= index < len(labels):
            raise PolicyError(f"The policy chose {reply!r:.80}. Return an index from 0 to {len(labels) - 1}.")
        return str(labels[index])

    def _observe(self, options: tuple[Choice, ...] = ()) -> Observation:
        observation = super()._observe(options)
        self._note_cues()
        if "agentview" in self._policy.cameras:
            self._history.seen.add(self._episode.time)
        return observation

    def _note_cues(self) -> None:
        judge, seen = self._episode.judge, self._history.seen
        if (active := judge.active) and not self._shown.get(active.checkpoint.name):
            spans = [judge.spans.get(event, (0, 0)) for event in active.checkpoint.evidence(active.events)]
            self._shown[active.checkpoint.name] = all(not seen.isdisjoint(range(*span)) for span in spans)

    def _record(self) -> EpisodeRecord:
        record, modes = self._episode.record(), self._settings.memory
        told = "swapped" in modes or ("oracle" in modes and "wiped" not in modes)
        checkpoints = tuple(
            msgspec.structs.replace(
                verdict,
                cue_shown=None if told else self._shown.get(verdict.name),
                swapped=self._history.swapped.get(verdict.name),
            )
            if verdict.outcome != "unreached"
            else verdict
            for verdict in record.checkpoints
        )
        return msgspec.structs.replace(record, checkpoints=checkpoints)
