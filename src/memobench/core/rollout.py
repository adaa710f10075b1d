"""Runs a policy for one episode of any env, querying it whenever its action chunk runs out."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from numpy.typing import ArrayLike

from memobench.core.actions import checked_chunk
from memobench.core.policy import ActionMode, Camera, Choice, Frame, Observation, Policy, privileged_agent
from memobench.core.policy_call import call_policy
from memobench.core.recorder import FrameOrigin, Recorder
from memobench.core.scene import Array
from memobench.core.settings import Settings
from memobench.errors import (
    BenchmarkError,
    InfrastructureError,
    PolicyError,
    UsageError,
    option,
)

_T = TypeVar("_T")
_Reply = TypeVar("_Reply", Array, int)


class Env(Protocol):
    """One episode in a simulator. It is stepped from outside, and knows nothing of policies."""

    settings: Settings
    done: bool

    @property
    def time(self) -> int:
        """The number of control steps taken, watched ones included."""

    @property
    def watching(self) -> bool:
        """Whether the present step plays by itself and takes no action."""

    def frame(self, cameras: Collection[Camera]) -> Frame:
        """Returns the observation at the present step, with the images of `cameras`."""

    def step(self, action: ArrayLike | None = None, mode: ActionMode = "delta") -> None:
        """Takes one control step."""

    def forfeit(self, message: str) -> None:
        """Ends the episode as a `policy_error`."""


class HistorySource(Protocol):
    """Supplies a policy's information about the past: history frames, and the oracle's text."""

    @property
    def text(self) -> str | None:
        """The oracle's text for the present query, or None."""

    def update(self) -> bool:
        """Prepares for a query. Returns whether the policy must be reset, to be given an altered history."""

    def frames(self) -> Iterator[tuple[Frame, FrameOrigin]]:
        """Yields the frames that the policy asked for and has not yet been given, oldest first."""


class Stopwatch:
    """Adds up the seconds spent in the calls that are made through it."""

    seconds = 0.0

    def time(self, function: Callable[..., _T], *arguments: object) -> _T:
        start = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            self.seconds += time.perf_counter() - start


def step_until_done(
    env: Env,
    action: Callable[[], Array],
    mode: ActionMode = "delta",
    stop: Callable[[], bool] = lambda: False,
) -> None:
    """Steps `env` until it is done or `stop` is true. `action` is called at each step that is not watched."""
    while not env.done and not stop():
        env.step(None if env.watching else action(), mode)


class Rollout:
    """Connects one policy to one env.

    `stopwatch` measures the time spent in the policy, and `recorder` is told of each frame and query.
    """

    def __init__(
        self,
        env: Env,
        policy: Policy,
        history: HistorySource,
        stopwatch: Stopwatch | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        self._env, self._policy, self._history, self._recorder = env, policy, history, recorder
        self._stopwatch, self._agent = stopwatch or Stopwatch(), privileged_agent(policy)
        self._chunk: deque[Array] = deque()
        self._chunk_time = 0
        self._answered_at = self._stopwatch.seconds
        self.queries: list[int] = []
        """The steps at which the policy was queried."""

    def run(self, stop: Callable[[], bool] = lambda: False) -> None:
        """Plays to the end, or until `stop` is true. A `PolicyError` ends the episode and is scored."""
        try:
            if self._agent:
                self._agent.attach(self._env)
            self._reset()
            step_until_done(self._env, self._action, self._action_mode(), stop)
        except PolicyError as error:
            self._env.forfeit(str(error))

    def _action_mode(self) -> ActionMode:
        return self._policy.action_mode

    def _action(self) -> Array:
        if self._agent:
            return self._stopwatch.time(self._agent.action)
        # The rest of a chunk is dropped if a watch segment has played since its last action.
        if not self._chunk or self._env.time != self._chunk_time:
            self._chunk = deque(self._query())
        self._chunk_time = self._env.time + 1
        return self._chunk.popleft()

    def _query(self) -> Array:
        policy, replan = self._policy, self._env.settings.replan
        # The conversion is part of the call, since that is where JAX and CUDA wait for the result.
        chunk = self._ask(
            "act", self._observe(), lambda seen: checked_chunk(policy.act(seen), policy.action_mode)
        )
        one_by_one = policy.stepwise and len(chunk) == 1 and replan == Settings().replan
        if len(chunk) < replan and not one_by_one:
            raise UsageError(
                f"The policy returned a chunk of {len(chunk)}, and {option('replan', replan)} executes "
                f"{replan} actions of each. Give {option('replan', len(chunk))} or less.",
                field="replan",
            )
        return chunk[:replan]

    def _observe(self, options: tuple[Choice, ...] = ()) -> Observation:
        """Gives the policy the history that it lacks, and returns the observation for its query."""
        env, policy, history = self._env, self._policy, self._history
        if history.update():
            self._reset()
        for frame, origin in history.frames():
            if self._recorder and (frame.watching or not policy._memobench_watched_only):
                self._recorder.sent(frame, origin)
            self._call("observe", policy.observe, frame)
        self.queries.append(env.time)
        frame = env.frame(policy.cameras)
        prompt = oracle_prompt(frame.instruction, history.text)
        return Observation(**vars(frame), prompt=prompt, memory=history.text, options=options)

    def _reset(self) -> None:
        if self._recorder:
            self._recorder.reset()
        self._call("reset", self._policy.reset)

    def _ask(self, name: str, observation: Observation, query: Callable[[Observation], _Reply]) -> _Reply:
        """Makes a query, and records it even if it ends in a policy error."""
        if self._recorder is None:
            return self._call(name, query, observation)
        self._recorder.sent(observation, FrameOrigin(self._env.time))
        start, reply = self._stopwatch.seconds, None
        try:
            reply = self._call(name, query, observation)
            return reply
        finally:
            end = self._stopwatch.seconds
            self._recorder.answered(observation, reply, end - start, start - self._answered_at)
            self._answered_at = end

    def _call(self, name: str, method: Callable[..., _T], *arguments: object) -> _T:
        return self._stopwatch.time(lambda: call_policy(name, method, *arguments))


def oracle_prompt(instruction: str, memory: str | None) -> str:
    """Returns the text for a model, in evaluation and in exported demonstrations alike."""
    return f"{instruction} Memory: {memory}" if memory else instruction


@contextmanager
def as_benchmark_error(episode: object) -> Iterator[None]:
    """Turns an exception in memobench or in a task into a `BenchmarkError` that names the episode."""
    try:
        yield
    except (UsageError, InfrastructureError):
        raise
    except Exception as error:
        cause = error if isinstance(error, BenchmarkError) else repr(error)
        raise BenchmarkError(f"In episode {episode}: {cause}") from error
