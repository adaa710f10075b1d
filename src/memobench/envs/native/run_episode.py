"""Runs and scores one episode of memobench's own simulator with a policy."""

import math

from msgspec.structs import replace

from memobench.core.actions import checked_choice
from memobench.core.policy import ActionMode, Choice, Observation, Policy
from memobench.core.record import EpisodeRecord
from memobench.core.recorder import Recorder
from memobench.core.rollout import Rollout, Stopwatch, as_benchmark_error
from memobench.core.scene import RATE, Array
from memobench.core.settings import Modes, Settings
from memobench.core.trace import Trace
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.history import NativeHistory
from memobench.envs.native.join_probes import join_probes
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.scripted_executor import ScriptedExecutor, demonstrate_until
from memobench.envs.native.shown_cues import ShownCues
from memobench.errors import BenchmarkError
from memobench.tasks.task import EpisodeKey, Task


def run_episode(
    task: Task,
    index: int,
    policy: Policy,
    settings: Settings,
    stopwatch: Stopwatch | None = None,
    recorder: Recorder | None = None,
) -> tuple[EpisodeRecord, Trace]:
    """Plays and scores one episode. With `settings.probe`, each checkpoint gets a rollout of its own.

    Raises:
        InfrastructureError: for an exception in the policy. A `PolicyError` is scored instead.
        BenchmarkError: for an exception in memobench or in the task.
    """
    with as_benchmark_error(EpisodeKey.of(task.name, index, settings)):
        env = NativeEnv(task, index, settings)
        if not settings.probe:
            return _NativeRollout(env, policy, stopwatch, recorder).score()
        probes = []
        for number in range(len(env.spec.decisions)):
            if recorder and number:
                recorder.next_rollout(env.time, env.pose)
            env = NativeEnv(task, index, settings)
            if not demonstrate_until(env, number):
                raise BenchmarkError("The expert failed on its way to a probed checkpoint.")
            env.restart_time_limit()
            probes.append(_NativeRollout(env, policy, stopwatch, recorder).score(last_checkpoint=number))
        return join_probes(probes)


class _NativeRollout(Rollout):
    """Adds what needs a task's script: scripted hands, and noting which cues the policy was shown."""

    _env: NativeEnv
    _history: NativeHistory

    def __init__(
        self, env: NativeEnv, policy: Policy, stopwatch: Stopwatch | None, recorder: Recorder | None
    ) -> None:
        super().__init__(env, policy, NativeHistory(env, policy), stopwatch, recorder)
        self._modes = Modes.of(env.settings)
        self._executor = ScriptedExecutor(env, self._choose)
        watches = "agentview" in policy.history_cameras and self._modes.history_change != "wiped"
        self._cues = ShownCues(env, whole_history=watches and 0 < policy.history <= RATE)

    def score(self, last_checkpoint: float = math.inf) -> tuple[EpisodeRecord, Trace]:
        """Plays to the end, or until the checkpoint of that number has its verdict."""
        self.run(lambda: len(self._env.judge.verdicts) > last_checkpoint)
        return self._record(), self._env.trace(self.queries)

    def _action_mode(self) -> ActionMode:
        return "delta" if self._modes.scripted_hands else super()._action_mode()

    def _action(self) -> Array:
        return self._executor.action() if self._modes.scripted_hands else super()._action()

    def _choose(self, active: ActiveCheckpoint) -> str:
        if self._agent:
            return self._stopwatch.time(self._agent.decide, active)
        choices, labels = zip(*self._env.observer.choices(active.checkpoint, self._env.world), strict=True)
        observation = self._observe(choices)
        index = self._ask(
            "choose", observation, lambda seen: checked_choice(self._policy.choose(seen), len(labels))
        )
        return str(labels[index])

    def _observe(self, options: tuple[Choice, ...] = ()) -> Observation:
        observation = super()._observe(options)
        self._cues.note(self._history.seen)
        if "agentview" in self._policy.cameras:
            self._history.seen.add(self._env.time)
        return observation

    def _record(self) -> EpisodeRecord:
        record, modes, swapped = self._env.record(), self._modes, self._history.swapped
        no_cues = modes.history_change == "swapped" or (modes.oracle and modes.history_change != "wiped")
        if not (no_cues or self._env.open_book):
            record = self._cues.marked(record)
        checkpoints = tuple(
            replace(verdict, swapped=swapped.get(verdict.name)) if verdict.outcome != "unreached" else verdict
            for verdict in record.checkpoints
        )
        return replace(record, checkpoints=checkpoints)
