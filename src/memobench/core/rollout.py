"""The loop of an episode on any simulator: history, queries, chunks, and whose fault an error is."""

import dataclasses
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from numpy.typing import ArrayLike

from memobench.core.actions import checked_chunk
from memobench.core.policy import ActionMode, Camera, Choice, Frame, Observation, Policy
from memobench.core.scene import Array
from memobench.core.settings import Settings
from memobench.envs.native.history import oracle_prompt
from memobench.envs.native.scripted_executor import PrivilegedPolicy
from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, PolicyError, UsageError

_T = TypeVar("_T")


class Env(Protocol):
    """What the loop needs of an episode. `Episode` says what each member does."""

    settings: Settings
    queries: list[int]
    done: bool

    @property
    def time(self) -> int: ...

    @property
    def watching(self) -> bool: ...

    def frame(self, cameras: Collection[Camera]) -> Frame: ...

    def advance(self, action: ArrayLike | None = None, mode: ActionMode = "delta") -> None: ...

    def forfeit(self, message: str) -> None: ...


class HistorySource(Protocol):
    """What the loop needs of a history. `History` says what each member does."""

    @property
    def text(self) -> str | None: ...

    def turn(self) -> bool: ...

    def frames(self) -> Iterator[Frame]: ...


class Rollout:
    """One policy's turn at one episode."""

    def __init__(self, episode: Env, policy: Policy, past: HistorySource) -> None:
        self._playable, self._policy, self._past = episode, policy, past
        self._pending: deque[Array] = deque()

    def play(self, enough: Callable[[], bool] = lambda: False) -> None:
        """To the end, or until `enough`. A `PolicyError` ends the episode as the policy's."""
        episode = self._playable
        try:
            call(self._policy.reset)
            while not episode.done and not enough():
                if episode.watching:
                    self._pending.clear()
                    episode.advance()
                else:
                    self._act()
        except PolicyError as error:
            episode.forfeit(str(error))

    def _act(self) -> None:
        self._playable.advance(self._action(), self._policy.action_mode)

    def _action(self) -> Array:
        policy, replan = self._policy, self._playable.settings.replan
        if isinstance(policy, PrivilegedPolicy):
            return policy.action()
        if not self._pending:
            chunk = checked_chunk(call(policy.act, self._observe()), policy.action_mode)
            one_by_one = policy.stepwise and len(chunk) == 1 and replan == Settings().replan
            if len(chunk) < replan and not one_by_one:
                raise UsageError(
                    f"The policy returned a chunk of {len(chunk)}, and --replan {replan} executes {replan} "
                    f"actions of each. Give --replan {len(chunk)} or less."
                )
            self._pending.extend(chunk[:replan])
        return self._pending.popleft()

    def _observe(self, options: tuple[Choice, ...] = ()) -> Observation:
        episode, policy, past = self._playable, self._policy, self._past
        if past.turn():
            call(policy.reset)
        for frame in past.frames():
            call(policy.observe, frame)
        episode.queries.append(episode.time)
        frame = episode.frame(policy.cameras)
        prompt = oracle_prompt(frame.instruction, past.text)
        fields = {field.name: getattr(frame, field.name) for field in dataclasses.fields(frame)}
        return Observation(**fields, prompt=prompt, memory=past.text, options=options)


def call(method: Callable[..., _T], *arguments: object) -> _T:
    """Call a method of a policy. An exception that is not one of ours is the infrastructure's fault."""
    try:
        return method(*arguments)
    except MemobenchError:
        raise
    except Exception as error:
        raise InfrastructureError(f"The policy raised {type(error).__name__}: {error}") from error


@contextmanager
def as_benchmark_error(key: object) -> Iterator[None]:
    """Any exception from our side becomes a `BenchmarkError` that names the episode."""
    try:
        yield
    except (UsageError, InfrastructureError):
        raise
    except Exception as error:
        cause = error if isinstance(error, BenchmarkError) else repr(error)
        raise BenchmarkError(f"In episode {key}: {cause}") from error
