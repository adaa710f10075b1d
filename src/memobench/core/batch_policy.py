"""`BatchPolicy`, which answers many episodes at once, and the calls through which it is asked."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

from numpy.typing import ArrayLike

from memobench.core.actions import checked_choice, checked_chunk
from memobench.core.episode_policy import BatchInterface, EpisodeCall, EpisodePolicy, QueryMethod
from memobench.core.policy import Frame, Observation, Policy
from memobench.core.policy_call import call_policy
from memobench.core.record import EpisodeRecord
from memobench.errors import InfrastructureError, MemobenchError, PolicyError, UsageError, option

MAX_BATCH_SIZE = 256


class BatchPolicy(Policy):
    """A policy that holds many episodes, and answers several in one call. Override `act_batch`, or
    `choose_batch` for `Settings(hands="scripted")`.

    Each episode has an id, a random integer that says nothing about it. Keep its memory under that id. No
    id is used twice, and no two twins are in play at once. All methods are called on one thread.

    The attributes of `Policy` apply. Its `reset`, `observe`, `act` and `choose` work too, as a batch of one.

    Attributes:
        batch_size: The most episodes in one call. Twice as many are in play, so that some are simulated
            while the others are answered.

    Example:
        >>> class CountsFrames(BatchPolicy):
        ...     history, seen = 10, {}
        ...     def begin_episode(self, episode):
        ...         self.seen[episode] = 0
        ...     def observe_batch(self, episodes, frames):
        ...         for episode, new in zip(episodes, frames):
        ...             self.seen[episode] += len(new)
        ...     def choose_batch(self, episodes, observations):
        ...         return [self.seen[e] % len(o.options) for e, o in zip(episodes, observations)]
        ...     def forget_episode(self, episode):
        ...         del self.seen[episode]
    """

    batch_size: int = 16

    _memobench_small: bool = False
    """True for a model that is so quick that simulators in processes of their own would gain nothing."""
    _memobench_on_request: bool = False
    """True for a policy that plays batches only if it is given a batch size."""

    def begin_episode(self, episode: int) -> None:
        """Makes an empty memory. Where `Policy.reset` would be called again, the episode gets a new id.

        Args:
            episode: The new id.
        """

    def observe_batch(self, episodes: list[int], frames: list[list[Frame]]) -> None:
        """Receives history. It is called only if `history` is above 0.

        Args:
            episodes: Distinct ids.
            frames: For each episode its next 1 to 32 frames, oldest first.
        """

    def act_batch(self, episodes: list[int], observations: list[Observation]) -> Any:
        """Returns the next action chunk of each episode.

        Args:
            episodes: Distinct ids.
            observations: The query of each.

        Returns:
            A list or an array that has, for each episode in order, what `Policy.act` returns. An exception
                in an episode's place counts as raised for that episode alone.
        """
        raise NotImplementedError

    def choose_batch(self, episodes: list[int], observations: list[Observation]) -> Any:
        """Picks an option in each episode.

        Args:
            episodes: Distinct ids.
            observations: The query of each, with its options.

        Returns:
            For each episode in order, an index into its options or an exception, as for `act_batch`.
        """
        raise NotImplementedError

    def episode_scored(self, episode: int, record: EpisodeRecord) -> None:
        """Takes the place of `Policy.episode_ended`, which it calls unless it is overridden.

        Args:
            episode: The episode's latest id.
            record: The record, as the run stores it.
        """
        if not _inherits(self, "episode_ended"):
            self.episode_ended(record)

    def forget_episode(self, episode: int) -> None:
        """Frees the memory of an episode that has ended or was broken off.

        Args:
            episode: An id for which `begin_episode` has returned. It is never passed again.
        """

    def reset(self) -> None:
        self._only_episode.reset()

    def observe(self, frame: Frame) -> None:
        self._only_episode.observe(frame)

    def act(self, observation: Observation) -> ArrayLike:
        return self._only_episode.act(observation)

    def choose(self, observation: Observation) -> int:
        return self._only_episode.choose(observation)

    def episode_ended(self, record: EpisodeRecord) -> None:
        if not _inherits(self, "episode_scored"):
            self._only_episode.episode_ended(record)

    def _memobench_wants_record(self) -> bool:
        return not (_inherits(self, "episode_scored") and _inherits(self, "episode_ended"))

    @cached_property
    def _only_episode(self) -> EpisodePolicy:
        return EpisodePolicy(interface_of(self), partial(_answer_alone, self, HeldEpisode()))


@dataclass(eq=False)
class HeldEpisode:
    """The id under which the policy holds an episode's memory, or None if it holds none."""

    id: int | None = None


def _inherits(policy: BatchPolicy, name: str) -> bool:
    return getattr(getattr(policy, name), "__func__", None) is getattr(BatchPolicy, name)


def offers(policy: BatchPolicy, method: str) -> bool:
    """Returns whether the policy can `act` or `choose`, as `method` says."""
    return not (_inherits(policy, method) and _inherits(policy, f"{method}_batch"))


def plays_batches(policy: Policy) -> bool:
    """Returns False for a plain policy, and for one that overrides a method which batches would bypass."""
    plain = ("reset", "observe", "act", "choose")
    return isinstance(policy, BatchPolicy) and all(_inherits(policy, name) for name in plain)


def interface_of(policy: BatchPolicy) -> BatchInterface:
    return BatchInterface(
        int(policy.history),
        tuple(policy.cameras),
        tuple(policy.history_cameras),
        policy.action_mode,
        bool(policy.stepwise),
        tuple(method for method in get_args(QueryMethod) if offers(policy, method)),
        policy._memobench_wants_record(),
    )


def checked_batch_size(size: object, name: str | None = None) -> int:
    """Returns a valid batch size. `name` is what an error calls it, if not the argument."""
    if isinstance(size, bool) or not isinstance(size, int) or not 1 <= size <= MAX_BATCH_SIZE:
        raise UsageError(
            f"{name or option('batch_size')} is {size!r:.40}. Give a count from 1 to {MAX_BATCH_SIZE}."
        )
    return size


def batch_size_of(policy: Policy, given: int | None) -> int:
    """Returns `given` or else the policy's own batch size, or 0 for a policy that plays no batches."""
    if not (isinstance(policy, BatchPolicy) and plays_batches(policy)):
        return 0
    if policy._memobench_on_request:
        return given or 0
    return given or checked_batch_size(policy.batch_size, "The policy's `batch_size`")


def forget(policy: BatchPolicy, held: HeldEpisode) -> None:
    """Has the policy free an episode's memory, if it holds one."""
    episode, held.id = held.id, None
    if episode is not None:
        call_policy("forget_episode", policy.forget_episode, episode)


def answer_calls(policy: BatchPolicy, calls: Mapping[HeldEpisode, EpisodeCall]) -> dict[HeldEpisode, Any]:
    """Makes the calls of several episodes together. Returns each one's checked reply, its error, or None."""
    replies: dict[HeldEpisode, Any] = dict.fromkeys(calls)

    def unanswered(wanted: Callable[[EpisodeCall], object]) -> list[HeldEpisode]:
        return [held for held, call in calls.items() if replies[held] is None and wanted(call)]

    for held in unanswered(lambda call: call.restart):
        replies[held] = _result(_restart, policy, held)
    if group := unanswered(lambda call: call.frames):
        ids, frames = [held.id for held in group], [calls[held].frames for held in group]
        outcome = _result(call_policy, "observe_batch", policy.observe_batch, ids, frames)
        if isinstance(outcome, MemobenchError):
            replies |= dict.fromkeys(group, _shared_error(outcome, len(group)))
    for method in get_args(QueryMethod):
        if group := [held for held in unanswered(lambda call: call.method) if calls[held].method == method]:
            answers = _query(policy, method, group, [calls[held].observation for held in group])
            replies |= zip(group, answers, strict=True)
    for held in unanswered(lambda call: call.record):
        if held.id is not None:
            outcome = _result(
                call_policy, "episode_scored", policy.episode_scored, held.id, calls[held].record
            )
            replies[held] = outcome if isinstance(outcome, MemobenchError) else None
    return replies


def _answer_alone(policy: BatchPolicy, held: HeldEpisode, call: EpisodeCall) -> Any:
    if isinstance(reply := answer_calls(policy, {held: call})[held], MemobenchError):
        raise reply
    return reply


def _result(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except MemobenchError as error:
        return error


def _restart(policy: BatchPolicy, held: HeldEpisode) -> None:
    forget(policy, held)
    episode = secrets.randbits(63)
    call_policy("begin_episode", policy.begin_episode, episode)
    held.id = episode


def _query(policy: BatchPolicy, method: str, group: Sequence[HeldEpisode], queries: list[Any]) -> list[Any]:
    name, option_counts = f"{method}_batch", [len(observation.options) for observation in queries]

    def ask() -> list[Any]:
        reply = getattr(policy, name)([held.id for held in group], queries)
        rows = None if isinstance(reply, Mapping | str) or not hasattr(reply, "__iter__") else list(reply)
        if rows is None or len(rows) != len(group):
            got = f"a {type(reply).__name__}" if rows is None else f"{len(rows)} replies"
            raise InfrastructureError(
                f"The policy's `{name}` returned {got} for a batch of {len(group)}. "
                "Return a list or an array with one reply for each episode, in order."
            )
        return rows

    def check(row: object, options: int) -> Any:
        if isinstance(row, BaseException):
            raise row
        return checked_chunk(row, policy.action_mode) if method == "act" else checked_choice(row, options)

    if isinstance(rows := _result(call_policy, name, ask), MemobenchError):
        return [_shared_error(rows, len(group))] * len(group)
    return [_result(call_policy, name, check, *row) for row in zip(rows, option_counts, strict=True)]


def _shared_error(error: MemobenchError, episodes: int) -> MemobenchError:
    """Returns the error of each episode in a call that failed as a whole. It must be scored against none."""
    if episodes == 1 or not isinstance(error, PolicyError):
        return error
    return InfrastructureError(
        f"The policy raised a PolicyError for a whole batch ({error}). To have it scored at once, return it "
        "in the place of the episode at fault."
    )
