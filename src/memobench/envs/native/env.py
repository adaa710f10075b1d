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
from memobench.core.settings import Modes, Settings
from memobench.core.trace import Span, Timeline, Trace
from memobench.envs.native.animation import largest_displacement, watch_poses
from memobench.envs.native.continuing_judge import ContinuingJudge
from memobench.envs.native.judge import Judge
from memobench.envs.native.observations import Observer, StepState
from memobench.envs.native.open_book import add_mark, is_open_book, marked_pose
from memobench.envs.native.perturbations import ActuatorNoise, camera_perturbation
from memobench.envs.native.playback import ActPlayback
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
        self.world = World(self.scene)
        self.judge = (ContinuingJudge if spec.continuing else Judge)(self.spec.decisions)
        self._noise = ActuatorNoise(settings.perturb, self.seed)
        self.observer = Observer(self.scene, settings, self._noise)
        self.states = StepLog()
        """For each step taken, the state before it."""
        self.segment = -1
        self.act: Act
        """The present act segment or, while watching, the one to come."""
        self.done = False
        self.watching = False
        """Whether the present step plays by itself: it is in a watch segment, or in the expert's chore."""
        self.pose = resting_pose(self.scene, self.spec.start)
        self._deadline = 0
        self._demonstrating = False
        self._animation: Iterator[Array] = iter(())
        self._instruction = ""
        self._playback: ActPlayback | None = None
        """In a continuing episode, that of the latest act segment."""
        self._act_start = self._skipped = 0
        self._tidyings: list[tuple[int, frozenset[str]]] = []
        self._visits: list[int] = []
        self._chores: list[Span] = []
        self._error: str | None = None
        self._next_segment()

    @property
    def time(self) -> int:
        return self._skipped + len(self.states)

    @property
    def max_steps(self) -> int:
        return sum(segment.steps for segment in self.spec.segments)

    @property
    def state(self) -> StepState:
        return StepState(self.time, self.pose, self._instruction, self.watching or self._demonstrating)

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
        ended = self.judge.update(self.world, self.time)
        self._show(marked=not ended)
        if not ended and self.time >= self._deadline:
            self.judge.time_out(self.time)
            ended = True
        if ended:
            self._next_segment()

    def skip_to(self, segment: int) -> None:
        """Moves a new continuing episode to the start of an act segment, as if the expert had played so far.

        The skipped steps are not in `states`, so the episode then has neither history frames nor a trace.
        """
        judge, act = self.judge, self.spec.segments[segment]
        assert isinstance(judge, ContinuingJudge) and isinstance(act, Act) and not self.time
        self._skipped = self.spec.segments[0].steps
        for skipped in self.spec.segments[1:segment]:
            if isinstance(skipped, Watch):
                judge.log_watched(skipped.events, self.time)
            else:
                judge.skip(skipped, self.time)
            self._skipped += skipped.steps
        self.segment, self.pose = segment, resting_pose(self.scene, act.start)
        self._begin_act(act)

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
        judge = self.judge if isinstance(self.judge, ContinuingJudge) else None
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
            continuing=self.spec.continuing,
            chores=judge.chores if judge else 0,
            chores_failed=judge.chores_failed if judge else 0,
        )

    def trace(self, queries: Sequence[int] = ()) -> Trace:
        """Returns the motion so far. `queries` are the steps at which the policy was queried."""

        def pose(time: int) -> Array:
            return self.states[time].pose if time < self.time else self.pose

        tidied = [(time, time + TIDY_STEPS, held) for time, held in self._tidyings]
        tidied = [tidying for tidying in tidied if tidying[1] <= self.time]
        moved = partial(largest_displacement, self.scene)
        timeline = Timeline(
            scene=self.scene,
            instructions=tuple(Span(*span) for span in self.states.spans("instruction")),
            cues=tuple(  # The last act may end before what the helper shows during it.
                Span(first, min(stop, self.time + 1), event.sentence)
                for event, (first, stop) in self.judge.spans.items()
                if first <= self.time
            ),
            queries=tuple(queries),
            tidied=tuple(moved(pose(start), pose(stop), held) for start, stop, held in tidied),
            snapped=tuple(moved(pose(stop - 1), pose(stop), held) for _, stop, held in tidied),
            visits=tuple(step for step in self._visits if step <= self.time),
            chores=tuple(self._chores),
        )
        log = self.states
        return Trace(timeline, log.poses(self.pose), log.actions(), log.flags("watching"))

    def _next_segment(self) -> None:
        segments, judge = self.spec.segments, self.judge
        if isinstance(judge, ContinuingJudge) and self.segment >= 0 and segments[self.segment] is self.act:
            if not self.watching:
                judge.end_act(self.time)
            if self.act.is_chore:
                self._chores.append(Span(self._act_start, self.time, self.act.instruction))
        if (judge.failure and not self.spec.continuing) or self.segment + 1 == len(segments):
            self.done = True
            return
        self.segment += 1
        segment = segments[self.segment]
        if isinstance(segment, Watch):
            self._begin_watch(segment)
        else:
            self._begin_act(segment)

    def _begin_watch(self, watch: Watch) -> None:
        later = map(self.spec.segments.__getitem__, range(self.segment, len(self.spec.segments)))
        self.act = next(segment for segment in later if isinstance(segment, Act))
        self.watching, self._instruction = True, watch.instruction or self.act.instruction
        start, held = self.time, frozenset[str]()
        if self._playback and watch.tidy_to is not None:  # The steps that the act left over come first.
            act, used = self._playback.act, self.time - self._act_start
            self._animation = self._playback.poses_after(self.pose, used, watch, self._act_start)
            start, held = max(self.time, self._act_start + act.limit), act.helpers_channels
        else:
            self._animation = watch_poses(self.scene, watch, self.pose)
        self._deadline = start + watch.steps
        self.judge.log_watched(watch.events, start)
        self._visits += [start + step for step in watch.visits]
        self._tidyings += [(self.time, held)] if watch.tidy_to is not None else []

    def _begin_act(self, act: Act) -> None:
        self.act, self._instruction, self._act_start, self.watching = act, act.instruction, self.time, False
        if isinstance(self.judge, ContinuingJudge):
            self._playback = ActPlayback(self.spec, act)
            if act.is_chore and not Modes.of(self.settings).own_chores:
                self.watching, self._deadline = True, self.time + act.nominal_steps
                self._animation = self._playback.expert_poses()
                self.judge.log_scripted(act, self.time)
                return
            self.world.alter(act.broken, self._playback.inert)
        self.restart_time_limit()
        self.world.load(self.pose)
        self._noise.begin_act(self.world)
        self.judge.begin(act, self.world, self.time)
        self._show(marked=True)

    def _show(self, marked: bool) -> None:
        """Sets `pose` to that of the physics, with the helper's part, and with any open book's mark."""
        active = self.judge.active if marked and self.open_book else None
        self.pose = marked_pose(self.scene, self.world, active)
        if self._playback:
            self.pose = self._playback.shown(self.pose, self.time - self._act_start)
