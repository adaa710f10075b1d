"""The job of a `collect` worker: the expert plays an episode, and its actions and states are recorded."""

from collections.abc import Iterator
from itertools import chain, repeat

import msgspec
import numpy as np

from memobench.core.actions import WIDTHS
from memobench.core.policy import BuiltinPolicy
from memobench.core.rollout import Stopwatch, step_until_done
from memobench.core.scene import Array
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.datasets.demonstration import (
    OPTION_RESOLUTION,
    STATE_WIDTH,
    ChoicePoint,
    Demonstration,
    Floats,
    OracleText,
    Trajectory,
    TrajectoryLabels,
    to_bytes,
)
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.history import NativeHistory
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.suite import NativeSuite
from memobench.results.plan import NO_RENDERER, EpisodeId, WorkerSetup
from memobench.runner.job import Job, StoredEpisode
from memobench.runner.process_backend import worker_main
from memobench.spill import pieces_of
from memobench.tasks.task import Task

ATTEMPTS = 4
"""How often the expert tries an episode in each action mode."""
_OPEN = -1.0


class _RecordingExpert(Expert):
    """An expert that also records the options at each checkpoint."""

    def attach(self, env: NativeEnv) -> None:
        super().attach(env)
        self.choice_points: list[ChoicePoint] = []

    def decide(self, active: ActiveCheckpoint) -> str:
        options, labels = zip(*self.env.observer.choices(active.checkpoint, self.env.world), strict=True)
        right = tuple(index for index, label in enumerate(labels) if label in active.right)
        self.choice_points.append(ChoicePoint(self.env.time, options, right))
        return super().decide(active)


class _JointPathFollower(_RecordingExpert):
    """Uses the path of a delta trajectory as its joint targets, so that both modes show the same motion."""

    def __init__(self, leader: Trajectory) -> None:
        super().__init__(action_mode="joint")
        targets = np.column_stack([_joints_after(leader.trace), leader.actions[:, -1]])
        self._acts = (targets[start:stop] for start, stop in leader.trace.acts)
        self._segment = -1
        self._targets: Iterator[Array] = iter(())

    def action(self) -> Array:
        if self._segment != self.env.segment:
            self._segment, act = self.env.segment, next(self._acts)
            self._targets = chain(act, repeat(act[-1]))  # The judge may need a step or two more.
        return next(self._targets)


def _joints_after(trace: Trace) -> Floats:
    """Returns the arm's joint angles after each step, (steps, 7)."""
    return np.concatenate([poses[:, :7].copy() for poses in pieces_of(trace.poses)])[1:]


def _record_trajectory(task: Task, index: int, settings: Settings, agent: _RecordingExpert) -> Trajectory:
    """Plays the episode once and returns its trajectory, which may be a failure."""
    settings = msgspec.structs.replace(settings, memory=("oracle",), resolution=OPTION_RESOLUTION)
    env, mode = NativeEnv(task, index, settings), agent.action_mode
    history, commanded, texts = NativeHistory(env, BuiltinPolicy(agent)), bytearray(), list[OracleText]()

    def action() -> Array:
        history.update()
        if history.texts and not (texts and texts[-1].texts == history.texts):
            coarse, medium, fine = history.texts
            texts.append(OracleText(env.time, (coarse, medium, fine)))
        # Exports store float32, so an action replays exactly only if it was executed as float32.
        command = agent.action().astype(np.float32)
        commanded.extend(command.tobytes())
        return command  # type: ignore[return-value]

    agent.attach(env)
    step_until_done(env, action, mode)
    trace = env.trace()
    actions = np.full((trace.steps, WIDTHS[mode]), _OPEN, np.float32)
    actions[:, :-1] = _joints_after(trace) if mode == "joint" else 0
    actions[~trace.watching] = np.frombuffer(commanded, np.float32).reshape(-1, WIDTHS[mode])[
        : env.states.acted
    ]
    states = (env.observer.frame(state, ()).state for state in env.states)
    choice_points = tuple(agent.choice_points) if mode == "delta" else ()
    labels = TrajectoryLabels(env.record(), tuple(texts), choice_points, agent.attempt)
    return Trajectory(labels, trace, actions, np.fromiter(states, (np.float32, STATE_WIDTH), trace.steps))


def demonstrate(
    task: Task, index: int, settings: Settings, joints: bool = True
) -> Demonstration | Trajectory:
    """Returns a success in each action mode or, if every attempt in one of them fails, the last failure."""

    def first_success(first: _RecordingExpert) -> Trajectory:
        for attempt in range(ATTEMPTS):
            agent = _RecordingExpert(action_mode=first.action_mode, attempt=attempt) if attempt else first
            trajectory = _record_trajectory(task, index, settings, agent)
            if trajectory.labels.record.success:
                break
        return trajectory

    delta = first_success(_RecordingExpert())
    if not delta.labels.record.success:
        return delta
    if not joints:
        return {"delta": delta}
    joint = first_success(_JointPathFollower(delta))
    return {"delta": delta, "joint": joint} if joint.labels.record.success else joint


class CollectJob(Job[StoredEpisode]):
    """Records one demonstration. For a failure it keeps only the record and the trace."""

    result_type = StoredEpisode

    suite: NativeSuite
    settings: Settings
    joints: bool
    """Whether to record joint actions as well as deltas."""

    @property
    def source(self) -> str:
        return "expert"

    def start(self) -> WorkerSetup:
        return WorkerSetup(NO_RENDERER, self.suite.versions())

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> StoredEpisode:
        result = demonstrate(self.suite.task(key.task), key.number, self.settings, self.joints)
        self.suite.refuse_changed(key.task)
        if isinstance(result, Trajectory):
            return result.labels.record, result.trace.to_bytes()
        return result["delta"].labels.record, to_bytes(result)


if __name__ == "__main__":
    worker_main(CollectJob)
