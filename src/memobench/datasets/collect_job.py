"""The expert at work for `collect`."""

import time
from collections.abc import Iterator
from itertools import chain, repeat

import msgspec
import numpy as np

from memobench.core.policy import Policy
from memobench.core.scene import Array
from memobench.core.settings import Settings
from memobench.datasets.demonstration import (
    OPTION_RESOLUTION,
    ChoicePoint,
    Demonstration,
    OracleText,
    Trajectory,
    TrajectoryLabels,
    to_bytes,
)
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.history import History
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.scripted_executor import PrivilegedPolicy
from memobench.results.plan import NO_RENDERER, EpisodeId
from memobench.runner.job import Player, Ready, Scored, package_versions
from memobench.tasks.registry import find_task
from memobench.tasks.task import Task

ATTEMPTS = 4
"""In each action mode."""
_OPEN = -1.0


class _Witness(Expert):
    """Notes what there was to choose from."""

    def attach(self, episode: NativeEnv) -> None:
        super().attach(episode)
        self.asked: list[ChoicePoint] = []

    def decide(self, active: ActiveCheckpoint) -> str:
        episode = self.episode
        options, labels = zip(*episode.observer.choices(active.checkpoint, episode.world), strict=True)
        right = tuple(index for index, label in enumerate(labels) if label in active.right)
        self.asked.append(ChoicePoint(episode.time, options, right))
        return super().decide(active)


class _Follower(PrivilegedPolicy):
    """Takes for its joint targets the path of a delta take, so that both modes show the same motion."""

    action_mode = "joint"

    def __init__(self, leader: Trajectory) -> None:
        targets = np.column_stack([leader.trace.poses[1:, :7], leader.actions[:, -1]])
        self._acts = (targets[start:stop] for start, stop in leader.trace.acts)
        self._segment = -1
        self._targets: Iterator[Array] = iter(())

    def action(self) -> Array:
        if self._segment != self.episode.segment:
            self._segment, act = self.episode.segment, next(self._acts)
            self._targets = chain(act, repeat(act[-1]))  # The judge may need a step or two more.
        return next(self._targets)


def perform(
    task: Task, index: int, settings: Settings, agent: PrivilegedPolicy, attempt: int = 0
) -> Trajectory:
    """One play, which may fail."""
    settings = msgspec.structs.replace(settings, memory=("oracle",), resolution=OPTION_RESOLUTION)
    episode, mode = NativeEnv(task, index, settings), agent.action_mode
    if attempt:  # The scene is built by now, so this changes the expert's motions alone.
        episode.seed += f"/attempt {attempt}"
    agent.attach(episode)
    history = History(episode, agent)
    actions, states, told = [], [], list[OracleText]()
    while not episode.done:
        states.append(episode.frame(()).state)
        if episode.watching:
            episode.advance()
            actions.append(np.append(episode.pose[:7] if mode == "joint" else np.zeros(6), _OPEN))
            continue
        history.turn()
        if history.texts and not (told and told[-1].texts == history.texts):
            coarse, medium, fine = history.texts
            told.append(OracleText(episode.time, (coarse, medium, fine)))
        # Exports hold single precision, so an action replays exactly only if it was executed in that.
        actions.append(agent.action().astype(np.float32))
        episode.advance(actions[-1], mode)
    asked = tuple(agent.asked) if isinstance(agent, _Witness) and mode == "delta" else ()
    notes = TrajectoryLabels(episode.record(), tuple(told), asked, attempt)
    return Trajectory(notes, episode.trace(), np.array(actions, np.float32), np.array(states))


def demonstrate(
    task: Task, index: int, settings: Settings, joints: bool = True
) -> Demonstration | Trajectory:
    """A success in each mode or, if every attempt in one of them fails, the last failure."""

    def first_success(first: PrivilegedPolicy) -> Trajectory:
        for attempt in range(ATTEMPTS):
            agent = _Witness(action_mode=first.action_mode) if attempt else first
            take = perform(task, index, settings, agent, attempt)
            if take.notes.record.success:
                break
        return take

    delta = first_success(_Witness())
    if not delta.notes.record.success:
        return delta
    if not joints:
        return {"delta": delta}
    joint = first_success(_Follower(delta))
    return {"delta": delta, "joint": joint} if joint.notes.record.success else joint


class Demonstrator(Player):
    """A worker of `collect`. Of a failure it keeps the record and the trace, and nothing to learn from."""

    def _load(self) -> tuple[Policy, Ready]:
        return Expert(), Ready(NO_RENDERER, package_versions())

    def _play(self, key: EpisodeId, policy: Policy, ready: Ready) -> Scored:
        job, start = self._assignment, time.perf_counter()
        task = find_task(key.task, job.sources[key.task])
        result = demonstrate(task, key.number, job.settings, joints=job.brief != "delta")
        if isinstance(result, Trajectory):
            record, data = result.notes.record, result.trace.to_bytes()
        else:
            record, data = result["delta"].notes.record, to_bytes(result)
        return Scored(record, data, 0.0, time.perf_counter() - start, ready.renderer, ready.versions)
