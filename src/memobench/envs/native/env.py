"""One episode, a step at a time."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from memobench.core.actions import WIDTHS, checked_chunk
from memobench.core.policy import ActionMode, Frame
from memobench.core.record import EpisodeRecord
from memobench.core.scene import Array, Camera
from memobench.core.settings import Settings
from memobench.core.trace import Span, Timeline, Trace
from memobench.envs.native.animation import largest_displacement, watch_poses
from memobench.envs.native.judge import Judge
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.perturbations import ActuatorNoise, camera_perturbation
from memobench.errors import PolicyError
from memobench.sim.world import World, resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, Act, Watch
from memobench.tasks.task import EpisodeKey, Task


class NativeEnv:
    """Call `advance` until `done`. Nothing is drawn unless `frame` is called."""

    def __init__(
        self, task: Task, index: int, settings: Settings, variant: Sequence[int] | None = None
    ) -> None:
        """`variant` asks for another history in the episode's scene."""
        self.task, self.settings = task, settings
        self.key = EpisodeKey(task.name, settings.level, settings.split, index)
        self.seed = task.scene_seed(self.key)
        """What twins share."""
        self.play = task.episode_spec(self.key, settings.delay, variant)
        self.scene = msgspec.structs.replace(
            self.play.scene, camera_perturbation=camera_perturbation(settings.perturb, self.seed)
        )
        self.world, self.judge = World(self.scene), Judge(self.play.decisions)
        self._wear = ActuatorNoise(settings.perturb, self.seed)
        self.observer = Observer(self.scene, settings, self._wear)
        self.moments: list[StepState] = []
        """One for each step taken, as things stood before it."""
        self.queries: list[int] = []
        self.segment = -1
        self.act: Act
        """The present act segment or, while watching, the one to come."""
        self.done = False
        self.pose = resting_pose(self.scene, self.play.start)
        self.deadline = 0
        """The step at which the present segment ends, at the latest."""
        self._actions: dict[int, Array] = {}
        self._video: Iterator[Array] = iter(())
        self._tidyings: list[int] = []
        self._error: str | None = None
        self._next_segment()

    @property
    def time(self) -> int:
        return len(self.moments)

    @property
    def watching(self) -> bool:
        return self.play.segments[self.segment] is not self.act

    @property
    def instruction(self) -> str:
        return self.act.instruction

    @property
    def max_steps(self) -> int:
        return sum(s.steps if isinstance(s, Watch) else s.limit for s in self.play.segments)

    @property
    def moment(self) -> StepState:
        return StepState(self.time, self.pose, self.instruction, self.watching)

    def frame(self, cameras: Collection[Camera] = ("agentview", "wrist")) -> Frame:
        return self.observer.frame(self.moment, cameras)

    def advance(
        self, action: ArrayLike | None = None, mode: ActionMode = "delta", *, shown: bool = False
    ) -> None:
        """Take one step. While watching, `action` is ignored. A bad one ends the episode as a policy error.

        With `shown`, the action is a demonstration: the step counts as watched, and the arm is not perturbed.
        """
        if self.done:
            raise RuntimeError(f"The episode {self.key} is over.")
        if self.watching:
            self.moments.append(self.moment)
            self.pose = next(self._video)
            if self.time == self.deadline:
                self._next_segment()
            return
        try:
            executed = checked_chunk(action, mode, single=True)[0]
            if not shown:
                executed = self._wear.executed(executed, self.world, self.time)
            self.world.step(executed)
        except PolicyError as error:
            self.forfeit(str(error))
            return
        if not shown:
            self._actions[self.time] = executed
        self.moments.append(StepState(self.time, self.pose, self.instruction, shown))
        self.pose = self.world.pose
        if self.judge.update(self.world, self.time):
            self._next_segment()
        elif self.time >= self.deadline:
            self.judge.time_up(self.time)
            self.done = True

    def forfeit(self, message: str) -> None:
        """End the episode as the policy's error."""
        self._error, self.done = message, True

    def record(self) -> EpisodeRecord:
        failure = "policy_error" if self._error is not None else self.judge.failure
        return EpisodeRecord(
            task=self.task.name,
            family=self.task.family,
            index=self.key.index,
            scene=self.key.index // self.task.twins(self.key.level),
            success=self.done and failure is None,
            status="ok" if self._error is None else "policy_error",
            error=self._error,
            failure_mode=failure,
            steps=len(self._actions),
            watch_steps=self.time - len(self._actions),
            checkpoints=tuple(self.judge.records()),
        )

    def trace(self) -> Trace:
        poses = np.array([*(moment.pose for moment in self.moments), self.pose])
        width = max(map(len, self._actions.values()), default=WIDTHS["delta"])
        actions = np.zeros((self.time, width))
        for time, action in self._actions.items():
            actions[time, : len(action)] = action
        texts = [moment.instruction for moment in self.moments]
        starts = [time for time, text in enumerate(texts) if time == 0 or text != texts[time - 1]]
        tidied = [(start, start + TIDY_STEPS) for start in self._tidyings if start + TIDY_STEPS <= self.time]
        timeline = Timeline(
            scene=self.scene,
            instructions=tuple(
                Span(a, b, texts[a]) for a, b in zip(starts, [*starts[1:], self.time], strict=False)
            ),
            cues=tuple(Span(*span, event.sentence) for event, span in self.judge.spans.items()),
            queries=tuple(self.queries),
            tidied=tuple(
                largest_displacement(self.scene, poses[start], poses[stop]) for start, stop in tidied
            ),
            snapped=tuple(
                largest_displacement(self.scene, poses[stop - 1], poses[stop]) for _, stop in tidied
            ),
        )
        watching = np.array([moment.watching for moment in self.moments], bool)
        return Trace(timeline, poses.astype(np.float32), actions, watching)

    def _next_segment(self) -> None:
        if self.judge.failure or self.segment + 1 == len(self.play.segments):
            self.done = True
            return
        self.segment += 1
        segment = self.play.segments[self.segment]
        self.act = next(later for later in self.play.segments[self.segment :] if isinstance(later, Act))
        if isinstance(segment, Watch):
            self.deadline = self.time + segment.steps
            self._video = watch_poses(self.scene, segment, self.pose)
            self.judge.witness(segment.events, self.time)
            self._tidyings += [self.time] if segment.tidy_to is not None else []
        else:
            self.deadline = self.time + segment.limit
            self.world.load(self.pose)
            self._wear.begin_act(self.world)
            self.judge.begin(segment, self.world, self.time)
