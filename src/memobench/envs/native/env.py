"""One episode in memobench's own simulator, as an env that is stepped."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec
from numpy.typing import ArrayLike

from memobench.core.actions import checked_chunk
from memobench.core.policy import ActionMode, Frame
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS, Array, Camera
from memobench.core.settings import Settings
from memobench.core.trace import Span, Timeline, Trace
from memobench.envs.native.animation import largest_displacement, watch_poses
from memobench.envs.native.judge import Judge
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.open_book import add_mark, is_open_book, marked_pose
from memobench.envs.native.perturbations import ActuatorNoise, camera_perturbation
from memobench.envs.native.retiming import retime
from memobench.envs.native.step_log import StepLog
from memobench.errors import PolicyError
from memobench.sim.world import World, resting_pose
from memobench.tasks.episode_spec import TIDY_STEPS, Act, Watch
from memobench.tasks.task import EpisodeKey, Task


class NativeEnv:
    """One episode of a task: the physics, the scripted watch segments and the judge.

    Call `step` until `done`. Nothing is rendered unless `frame` is called.

    Args:
        variant: Asks for another history in the same scene, as `EpisodeSpec.variant` gives it.
    """

    def __init__(
        self, task: Task, index: int, settings: Settings, variant: Sequence[int] | None = None
    ) -> None:
        self.task, self.settings = task, settings
        self.key = EpisodeKey.of(task.name, index, settings)
        self.seed = task.scene_seed(self.key)
        """The scene's seed, which twins share."""
        self.open_book = is_open_book(index, settings.open_book)
        spec = retime(task.episode_spec(self.key, settings.delay, variant), settings.cues, self.seed)
        self.spec = add_mark(spec) if self.open_book else spec
        perturbation = camera_perturbation(settings.perturb, self.seed)
        self.scene = msgspec.structs.replace(self.spec.scene, optics=perturbation)
        self.world, self.judge = World(self.scene), Judge(self.spec.decisions)
        self._noise = ActuatorNoise(settings.perturb, self.seed)
        self.observer = Observer(self.scene, settings, self._noise)
        self.states = StepLog()
        """For each step taken, the state before it."""
        self.segment = -1
        self.act: Act
        """The present act segment or, while watching, the one to come."""
        self.done = False
        self.pose = resting_pose(self.scene, self.spec.start)
        self._deadline = 0
        self._demonstrating = False
        self._animation: Iterator[Array] = iter(())
        self._tidy_times: list[int] = []
        self._error: str | None = None
        self._next_segment()

    @property
    def time(self) -> int:
        return len(self.states)

    @property
    def watching(self) -> bool:
        return self.spec.segments[self.segment] is not self.act

    @property
    def max_steps(self) -> int:
        return sum(s.steps if isinstance(s, Watch) else s.limit for s in self.spec.segments)

    @property
    def state(self) -> StepState:
        return StepState(self.time, self.pose, self.act.instruction, self.watching or self._demonstrating)

    @property
    def agent_seed(self) -> str:
        """A seed for the `random` agent, which differs between the probes of an episode."""
        return f"{self.key}/random/{len(self.judge.verdicts)}"

    def frame(self, cameras: Collection[Camera] = CAMERAS) -> Frame:
        return self.observer.frame(self.state, cameras)

    def step(self, action: ArrayLike | None = None, mode: ActionMode = "delta") -> None:
        """Takes one control step. While watching, `action` is ignored. An invalid one is a policy error."""
        if self.done:
            raise RuntimeError(f"The episode {self.key} is over.")
        if self.watching:
            self.states.append(self.state)
            self.pose = next(self._animation)
            if self.time == self._deadline:
                self._next_segment()
            return
        try:
            executed = checked_chunk(action, mode, single=True)[0]
            if not self._demonstrating:
                executed = self._noise.perturb_action(executed, self.world, self.time)
            self.world.step(executed)
        except PolicyError as error:
            self.forfeit(str(error))
            return
        self.states.append(self.state, None if self._demonstrating else executed)
        self.pose = self.world.pose
        if self.judge.update(self.world, self.time):
            self._next_segment()
            return
        self._show_answer()
        if self.time >= self._deadline:
            self.judge.time_out(self.time)
            self.done = True

    @contextmanager
    def demonstration(self) -> Iterator[None]:
        """Within this, steps are recorded as watched, and the arm is not perturbed."""
        self._demonstrating = True
        try:
            yield
        finally:
            self._demonstrating = False

    def restart_time_limit(self) -> None:
        """Gives the present act segment its whole step limit from now."""
        self._deadline = self.time + self.act.limit

    def extend_time_limit(self, steps: int) -> None:
        """Gives the present act segment more steps."""
        self._deadline += steps

    def forfeit(self, message: str) -> None:
        """Ends the episode as a `policy_error`."""
        self._error, self.done = message, True

    def record(self) -> EpisodeRecord:
        """Returns the episode's result so far."""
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
            steps=self.states.acted,
            watch_steps=self.time - self.states.acted,
            checkpoints=tuple(self.judge.records()),
        )

    def trace(self, queries: Sequence[int] = ()) -> Trace:
        """Returns the motion so far. `queries` are the steps at which the policy was queried."""

        def pose(time: int) -> Array:
            return self.states[time].pose if time < self.time else self.pose

        tidied = [(time, time + TIDY_STEPS) for time in self._tidy_times if time + TIDY_STEPS <= self.time]
        moved = partial(largest_displacement, self.scene)
        timeline = Timeline(
            scene=self.scene,
            instructions=tuple(Span(*span) for span in self.states.spans("instruction")),
            cues=tuple(Span(*span, event.sentence) for event, span in self.judge.spans.items()),
            queries=tuple(queries),
            tidied=tuple(moved(pose(start), pose(stop)) for start, stop in tidied),
            snapped=tuple(moved(pose(stop - 1), pose(stop)) for _, stop in tidied),
        )
        log = self.states
        return Trace(timeline, log.poses(self.pose), log.actions(), log.flags("watching"))

    def _next_segment(self) -> None:
        if self.judge.failure or self.segment + 1 == len(self.spec.segments):
            self.done = True
            return
        self.segment += 1
        segment = self.spec.segments[self.segment]
        self.act = next(later for later in self.spec.segments[self.segment :] if isinstance(later, Act))
        if isinstance(segment, Watch):
            self._deadline = self.time + segment.steps
            self._animation = watch_poses(self.scene, segment, self.pose)
            self.judge.log_watched(segment.events, self.time)
            self._tidy_times += [self.time] if segment.tidy_to is not None else []
        else:
            self.restart_time_limit()
            self.world.load(self.pose)
            self._noise.begin_act(self.world)
            self.judge.begin(segment, self.world, self.time)
            self._show_answer()

    def _show_answer(self) -> None:
        if self.open_book:
            self.pose = marked_pose(self.scene, self.world, self.judge.active)
