"""One episode on LIBERO, a step at a time, and the call that plays it in the usual loop."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from memobench.core.actions import WIDTHS, checked_chunk
from memobench.core.policy import ActionMode, Frame, Policy
from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.rollout import Rollout, Stopwatch, as_benchmark_error
from memobench.core.scene import Array, Camera, Image, Scene
from memobench.core.settings import Modes, Settings
from memobench.core.suite import GoalProtocol
from memobench.core.trace import BddlScene, Span, Timeline, Trace
from memobench.envs.libero.judge import GoalJudge
from memobench.envs.libero.prompt_video import PromptVideoReader
from memobench.envs.libero.protocol import FIRST_SEED
from memobench.envs.libero.renderer import LiberoRenderer
from memobench.envs.libero.task import LiberoTask
from memobench.envs.libero.world import LiberoObservation, LiberoWorld
from memobench.errors import BenchmarkError, PolicyError


def run_episode(
    task: LiberoTask,
    index: int,
    policy: Policy,
    settings: Settings,
    protocol: GoalProtocol,
    stopwatch: Stopwatch | None = None,
) -> tuple[EpisodeRecord, Trace]:
    """Plays and scores one episode. Errors are classed as in memobench's own simulator."""
    with as_benchmark_error(f"{task.name}/{index}"), ExitStack() as stack:
        env = LiberoEnv(task, index, settings, protocol, stack)
        rollout = Rollout(env, policy, _History(env, policy), stopwatch)
        rollout.run()
        return env.record(), env.trace(rollout.queries)


class LiberoEnv:
    """The prompt video, if there is one, and then the policy's steps. `stack` closes what it opens."""

    def __init__(
        self, task: LiberoTask, index: int, settings: Settings, protocol: GoalProtocol, stack: ExitStack
    ) -> None:
        self.task, self.settings = task, settings
        self._index, self._protocol, self._stack = index, protocol, stack
        self._world = world = stack.enter_context(
            closing(LiberoWorld(task.problem.scene, FIRST_SEED + index))
        )
        world.reset()
        try:
            world.settle()
        except PolicyError as error:
            raise BenchmarkError("The physics blew up while the scene settled. Check its :init.") from error
        self._judge = GoalJudge(task, world.holds)
        self._watched = task.prompt.frames if task.prompt else 0
        self._readings: list[LiberoObservation] = [world.reading]
        """One for each step taken, as things stood before it, and one for the present."""
        self._actions: list[Array] = []
        self._latest: tuple[int, dict[Camera, Image]] = (-1, {})
        self._prompt_shown = False
        self._error: str | None = None
        self.agent_seed = f"{task.name}/{index}"
        self.oracle = Modes.of(settings).oracle
        self.done = False

    @property
    def time(self) -> int:
        return len(self._readings) - 1

    @property
    def watching(self) -> bool:
        return self.time < self._watched

    @property
    def oracle_text(self) -> str:
        """That of the first checkpoint not yet met or, once all are, of the last."""
        number = self._judge.first_unmet
        return self.task.checkpoints[-1 if number is None else number].memory.texts[
            self._protocol.memory_level
        ]

    def step(self, action: ArrayLike | None = None, mode: ActionMode = "delta") -> None:
        if self.watching:
            self._readings.append(self._world.reading)
            return
        executed = checked_chunk(action, mode, single=True)[0]
        self._world.step(executed)
        self._actions.append(executed)
        self._readings.append(self._world.reading)
        self._judge.update(self._world.holds, self.time)
        self.done = self._judge.success or len(self._actions) == self._protocol.max_steps

    def forfeit(self, message: str) -> None:
        self._error, self.done = message, True

    def frame(self, cameras: Collection[Camera], time: int | None = None) -> Frame:
        """Of the present, or of an earlier step. Those of the prompt video must be asked for in order."""
        time = self.time if time is None else time
        reading, images = self._readings[time], self._images(time, cameras)
        return Frame(
            image=images.get("agentview"),
            wrist_image=images.get("wrist"),
            state=reading.state.astype(np.float32),
            joints=reading.joints.astype(np.float32),
            instruction=self.task.problem.instruction,
            watching=time < self._watched,
        )

    def record(self) -> EpisodeRecord:
        level = self._protocol.memory_level
        unshown = self._watched and not self._prompt_shown and not self.oracle
        return EpisodeRecord(
            task=self.task.name,
            family=self.task.family,
            index=self._index,
            scene=self._index,
            success=self._judge.success,
            status="ok" if self._error is None else "policy_error",
            error=self._error,
            failure_mode=self._judge.failure(level) if self._error is None else "policy_error",
            steps=len(self._actions),
            watch_steps=self.time - len(self._actions),
            checkpoints=tuple(
                CheckpointRecord(
                    name=checkpoint.name,
                    operation=checkpoint.memory.operations[level],
                    outcome="unmet" if latch.step is None else "passed",
                    expected=(str(checkpoint.goal),),
                    chosen=None,
                    step=latch.step,
                    chance=None,
                    cue_shown=False if unshown else None,
                    memory=checkpoint.memory.texts,
                )
                for checkpoint, latch in zip(self.task.checkpoints, self._judge.checkpoints, strict=True)
            ),
        )

    def trace(self, queries: Sequence[int]) -> Trace:
        watched = self.time - len(self._actions)
        timeline = Timeline(
            scene=Scene(()),
            bddl_scene=BddlScene(self.task.problem.scene, FIRST_SEED + self._index),
            instructions=(Span(0, self.time, self.task.problem.instruction),),
            cues=(Span(0, watched, "The prompt video plays."),) if watched else (),
            queries=tuple(queries),
            tidied=(),
            snapped=(),
        )
        actions = np.vstack([np.zeros((watched, WIDTHS["delta"])), *self._actions])
        poses = np.array([reading.pose for reading in self._readings], np.float32)
        return Trace(timeline, poses, actions, np.arange(self.time) < watched)

    def _images(self, time: int, cameras: Collection[Camera]) -> dict[Camera, Image]:
        if cameras and time < self._watched:
            views = self._screening.views(time)
            self._prompt_shown = True
            return {camera: views[camera] for camera in cameras}
        # A query often falls on a frame of history, which is then drawn once.
        drawn = self._latest[1] if self._latest[0] == time else {}
        for camera in cameras:
            if camera not in drawn:
                drawn[camera] = self._pictures.draw(self._readings[time].pose, camera)
        self._latest = time, drawn
        return {camera: drawn[camera].copy() for camera in cameras}

    @cached_property
    def _pictures(self) -> LiberoRenderer:
        return self._stack.enter_context(closing(LiberoRenderer(self._world.model, self.settings.resolution)))

    @cached_property
    def _screening(self) -> PromptVideoReader:
        assert self.task.prompt is not None
        return self._stack.enter_context(
            closing(PromptVideoReader(self.task.prompt, self.settings.resolution))
        )


class _History:
    """Every n-th frame as it was, and the oracle's text."""

    def __init__(self, episode: LiberoEnv, policy: Policy) -> None:
        self._episode, self._policy = episode, policy
        self._next = 0

    @property
    def text(self) -> str | None:
        return self._episode.oracle_text if self._episode.oracle else None

    def update(self) -> bool:
        return False

    def frames(self) -> Iterator[Frame]:
        while self._policy.history and self._next <= self._episode.time:
            yield self._episode.frame(self._policy.history_cameras, self._next)
            self._next += self._policy.history
