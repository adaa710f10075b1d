"""Runs one episode with a policy, and keeps the three kinds of fault apart."""

import dataclasses
import operator
from collections import deque
from collections.abc import Callable
from typing import TypeVar

import msgspec

from memobench.errors import BenchmarkError, InfrastructureError, MemobenchError, PolicyError, UsageError
from memobench.rollout.actions import checked_chunk
from memobench.rollout.applicable import check_settings as check_settings
from memobench.rollout.driver import Driver, Insider, demonstrate
from memobench.rollout.episode import Episode
from memobench.rollout.history import History, oracle_prompt
from memobench.rollout.judge import Hearing
from memobench.rollout.policy import Choice, Observation, Policy
from memobench.rollout.probes import joined
from memobench.rollout.record import EpisodeRecord
from memobench.rollout.settings import Settings
from memobench.rollout.trace import Trace
from memobench.sim.scene import Array
from memobench.tasks.task import Key, Task

_T = TypeVar("_T")


def run_episode(task: Task, index: int, policy: Policy, settings: Settings) -> tuple[EpisodeRecord, Trace]:
    """A `PolicyError` is scored. Any other exception from the policy is an `InfrastructureError`, and any
    from our side a `BenchmarkError`."""
    key = Key(task.name, settings.level, settings.split, index)
    try:
        episode = Episode(task, index, settings)
        if not settings.probe:
            return _Take(episode, policy).play(), episode.trace()
        takes = []
        for number in range(len(episode.play.decisions)):
            episode = Episode(task, index, settings)
            if not demonstrate(episode, number):
                raise BenchmarkError("The expert failed on its way to a probed checkpoint.")
            episode.deadline = episode.time + episode.act.limit
            takes.append((_Take(episode, policy).play(until=number), episode.trace()))
        return joined(takes)
    except (UsageError, InfrastructureError):
        raise
    except Exception as error:
        cause = error if isinstance(error, BenchmarkError) else repr(error)
        raise BenchmarkError(f"In episode {key}: {cause}") from error


class _Take:
    """One policy's turn at one episode."""

    def __init__(self, episode: Episode, policy: Policy) -> None:
        self._episode, self._policy, self._settings = episode, policy, episode.settings
        self._history = History(episode, policy)
        self._scripted = self._settings.hands == "scripted"
        self._pending: deque[Array] = deque()
        self._shown: dict[str, bool] = {}

    def play(self, until: int | None = None) -> EpisodeRecord:
        """To the end, or until checkpoint number `until` has its verdict."""
        episode, policy = self._episode, self._policy
        driver = Driver(episode, self._choose)
        if isinstance(policy, Insider):
            policy.attach(episode)
        try:
            _call(policy.reset)
            while not episode.done and (until is None or len(episode.judge.verdicts) <= until):
                if episode.watching:
                    self._pending.clear()
                    episode.advance()
                elif self._scripted:
                    episode.advance(driver.action())
                else:
                    episode.advance(self._action(), policy.action_mode)
        except PolicyError as error:
            episode.forfeit(str(error))
        return self._record()

    def _action(self) -> Array:
        policy, replan = self._policy, self._settings.replan
        if isinstance(policy, Insider):
            return policy.action()
        if not self._pending:
            chunk = checked_chunk(_call(policy.act, self._observe()), policy.action_mode)
            one_by_one = policy.stepwise and len(chunk) == 1 and replan == Settings().replan
            if len(chunk) < replan and not one_by_one:
                raise UsageError(
                    f"The policy returned a chunk of {len(chunk)}, and --replan {replan} executes {replan} "
                    f"actions of each. Give --replan {len(chunk)} or less."
                )
            self._pending.extend(chunk[:replan])
        return self._pending.popleft()

    def _choose(self, hearing: Hearing) -> str:
        if isinstance(self._policy, Insider):
            return self._policy.decide(hearing)
        choices, labels = zip(
            *self._episode.senses.choices(hearing.checkpoint, self._episode.world), strict=True
        )
        reply = _call(self._policy.choose, self._observe(choices))
        try:
            index = operator.index(reply)
        except TypeError:
            index = -1
        if isinstance(reply, bool) or not 0 <= index < len(labels):
            raise PolicyError(f"The policy chose {reply!r:.80}. Return an index from 0 to {len(labels) - 1}.")
        return str(labels[index])

    def _observe(self, options: tuple[Choice, ...] = ()) -> Observation:
        episode, policy, history = self._episode, self._policy, self._history
        if history.turn():
            _call(policy.reset)
        for frame in history.frames():
            _call(policy.observe, frame)
        episode.queries.append(episode.time)
        self._note_cues()
        if "agentview" in policy.cameras:
            history.seen.add(episode.time)
        frame = episode.frame(policy.cameras)
        prompt = oracle_prompt(frame.instruction, history.text)
        fields = {field.name: getattr(frame, field.name) for field in dataclasses.fields(frame)}
        return Observation(**fields, prompt=prompt, memory=history.text, options=options)

    def _note_cues(self) -> None:
        judge, seen = self._episode.judge, self._history.seen
        if (hearing := judge.hearing) and not self._shown.get(hearing.checkpoint.name):
            spans = [judge.spans.get(event, (0, 0)) for event in hearing.checkpoint.evidence(hearing.events)]
            self._shown[hearing.checkpoint.name] = all(not seen.isdisjoint(range(*span)) for span in spans)

    def _record(self) -> EpisodeRecord:
        record, modes = self._episode.record(), self._settings.memory
        told = "swapped" in modes or ("oracle" in modes and "wiped" not in modes)
        checkpoints = tuple(
            msgspec.structs.replace(
                verdict,
                cue_shown=None if told else self._shown.get(verdict.name),
                swapped=self._history.swapped.get(verdict.name),
            )
            if verdict.outcome != "unreached"
            else verdict
            for verdict in record.checkpoints
        )
        return msgspec.structs.replace(record, checkpoints=checkpoints)


def _call(method: Callable[..., _T], *arguments: object) -> _T:
    try:
        return method(*arguments)
    except MemobenchError:
        raise
    except Exception as error:
        raise InfrastructureError(f"The policy raised {type(error).__name__}: {error}") from error
