"""One episode on LIBERO, as an env that is stepped."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from memobench.core.actions import WIDTHS, checked_chunk
from memobench.core.policy import ActionMode, Frame, Policy
from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.recorder import FrameOrigin
from memobench.core.scene import Array, Camera, Image, Scene
from memobench.core.settings import Modes, Settings
from memobench.core.suite import GoalProtocol
from memobench.core.trace import BddlScene, Span, Timeline, Trace
from memobench.envs.libero.judge import GoalJudge
from memobench.envs.libero.prompt_video import PromptVideoReader
from memobench.envs.libero.renderer import LiberoRenderer
from memobench.envs.libero.task import LiberoTask
from memobench.envs.libero.world import FIRST_SEED, LiberoObservation, LiberoWorld
from memobench.errors import BenchmarkError, PolicyError


class LiberoEnv:
    """Plays the prompt video, if there is one, as watched steps, and then takes the policy's actions.

    `Env` says what each method does. The simulator, the renderer and the video are closed with `stack`.
    """

    def __init__(
        self, task: LiberoTask, index: int, settings: Settings, protocol: GoalProtocol, stack: ExitStack
    ) -> None:
        self.task, self.settings = task, settings
        self._index, self._protocol, self._stack = index, protocol, stack
        self._world = world = LiberoWorld(task.problem.scene, FIRST_SEED + index)
        stack.callback(world.close)
        world.reset()
        try:
            world.settle()
        except PolicyError as error:
            raise BenchmarkError("The physics blew up while the scene settled. Check its :init.") from error
        self._judge = GoalJudge(task, world.holds)
        self._watched = task.prompt.frames if task.prompt else 0
        self._observations: list[LiberoObservation] = [world.observation]
        """The observation before each step taken, and the present one."""
        self._actions: list[Array] = []
        self._latest: tuple[int, dict[Camera, Image]] = (-1, {})
        self._prompt_shown = False
        self._error: str | None = None
        self.agent_seed = f"{task.name}/{index}"
        self.oracle = Modes.of(settings).oracle
        self.done = False

    @property
    def time(self) -> int:
        return len(self._observations) - 1

    @property
    def watching(self) -> bool:
        return self.time < self._watched

    @property
    def oracle_text(self) -> str:
        """The memory text of the first unmet checkpoint or, once all are met, of the last one."""
        number = self._judge.first_unmet
        checkpoint = self.task.checkpoints[-1 if number is None else number]
        return checkpoint.memory.texts[self._protocol.memory_level]

    def step(self, action: ArrayLike | None = None, mode: ActionMode = "delta") -> None:
        if self.watching:
            self._observations.append(self._world.observation)
            return
        executed = checked_chunk(action, mode, single=True)[0]
        self._world.step(executed)
        self._actions.append(executed)
        self._observations.append(self._world.observation)
        self._judge.update(self._world.holds, self.time)
        self.done = self._judge.success or len(self._actions) == self._protocol.max_steps

    def forfeit(self, message: str) -> None:
        self._error, self.done = message, True

    def frame(self, cameras: Collection[Camera], time: int | None = None) -> Frame:
        """Returns the frame of step `time`, or the present one. Request prompt video frames in order."""
        time = self.time if time is None else time
        observation, images = self._observations[time], self._images(time, cameras)
        return Frame(
            image=images.get("agentview"),
            wrist_image=images.get("wrist"),
            state=observation.state.astype(np.float32),
            joints=observation.joints.astype(np.float32),
            instruction=self.task.problem.instruction,
            watching=time < self._watched,
        )

    def pose_at(self, time: int) -> Array:
        """Returns the pose from which the images of step `time` are rendered."""
        return self._observations[time].pose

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
        poses = np.array([observation.pose for observation in self._observations], np.float32)
        return Trace(timeline, poses, actions, np.arange(self.time) < watched)

    def _images(self, time: int, cameras: Collection[Camera]) -> dict[Camera, Image]:
        if cameras and time < self._watched:
            views = self._video_reader.views(time)
            self._prompt_shown = True
            return {camera: views[camera] for camera in cameras}
        # A query often falls on a frame of history, which is then rendered only once.
        rendered = self._latest[1] if self._latest[0] == time else {}
        for camera in cameras:
            if camera not in rendered:
                rendered[camera] = self._renderer.render(self._observations[time].pose, camera)
        self._latest = time, rendered
        return {camera: rendered[camera].copy() for camera in cameras}

    @cached_property
    def _renderer(self) -> LiberoRenderer:
        return self._stack.enter_context(closing(LiberoRenderer(self._world.model, self.settings.resolution)))

    @cached_property
    def _video_reader(self) -> PromptVideoReader:
        assert self.task.prompt is not None
        reader = PromptVideoReader(self.task.prompt, self.settings.resolution)
        return self._stack.enter_context(closing(reader))


class LiberoHistory:
    """The `HistorySource` of a `LiberoEnv`: every n-th frame unchanged, and the oracle's text."""

    def __init__(self, env: LiberoEnv, policy: Policy) -> None:
        self._env, self._policy = env, policy
        self._next = 0

    @property
    def text(self) -> str | None:
        return self._env.oracle_text if self._env.oracle else None

    def update(self) -> bool:
        return False

    def frames(self) -> Iterator[tuple[Frame, FrameOrigin]]:
        while self._policy.history and self._next <= self._env.time:
            yield self._env.frame(self._policy.history_cameras, self._next), FrameOrigin(self._next)
            self._next += self._policy.history
