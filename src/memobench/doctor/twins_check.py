"""Checks whether a policy's first reply in a scene depends on its earlier episodes in that scene.

Such a policy could rule out the answers of earlier twins. It learns that a choice was right from being asked
the next question, so each of several new scenes is played both with and without that question. If nothing
outlasts a reset, the first replies in a scene are independent draws from one distribution.

A policy that asks for each episode's record is also told one after each episode that has the second question.
In half of the scenes the record says that its choice was right, and in the others that it was wrong.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from memobench.core.policy import Frame, Observation, Policy
from memobench.core.policy_call import call_policy
from memobench.core.record import FAILURE_OF, EpisodeRecord
from memobench.core.rollout import Stopwatch, oracle_prompt
from memobench.core.settings import Modes, Settings
from memobench.doctor.check import Check
from memobench.doctor.replies import flat_reply
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.history import NativeHistory
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.metrics.chance import p_above_chance
from memobench.policies.clients.base import WatchAsQueryPolicy
from memobench.tasks.task import Task

SCENES = 8
MIN_SCENES = 4
QUESTIONS = (1, 1, 2, 2, 2, 1)
"""How many questions each episode of a scene has."""
CONFIRMED = np.cumsum([0, *(count > 1 for count in QUESTIONS[:-1])])
"""For each episode of a scene, how many earlier ones went on to the second question."""
MAX_FRAMES = 16
"""The history before a question is thinned to this many frames."""
TOLERANCE = 0.01
"""Replies count as equal below this root mean square difference, which a server's caches can cause."""
PERMUTATIONS = 10_000
SIGNIFICANCE = 0.001
"""The level of each of the three tests."""

_Reply = NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Question:
    """The query at a checkpoint, and the frames of history that come before it."""

    history: list[Frame]
    observation: Observation
    labels: tuple[str, ...]
    """What a record calls each option, from left to right."""
    record: EpisodeRecord
    """The episode's record up to here."""


def record_scenes(policy: Policy, tasks: Sequence[Task], settings: Settings) -> Iterator[list[Question]]:
    """Yields the first two questions in each of several scenes, as the expert reaches them."""
    modes = Modes.of(settings)
    settings = replace(settings, memory=("oracle",) if modes.oracle else ())
    count = SCENES * (2 if policy._memobench_wants_record() else 1)
    for number in range(count):
        task = tasks[number * len(tasks) // count]
        env = NativeEnv(task, number * task.twins(settings.level), settings)
        oracle, questions = NativeHistory(env, policy), []
        for checkpoint in range(min(2, len(env.spec.decisions))):
            start = env.time + (checkpoint > 0)
            if not demonstrate_until(env, checkpoint) or env.judge.active is None:
                break
            oracle.update()
            choices = env.observer.choices(env.judge.active.checkpoint, env.world)
            frame = env.frame(policy.cameras)
            observation = Observation(
                **{field.name: getattr(frame, field.name) for field in dataclasses.fields(frame)},
                prompt=oracle_prompt(frame.instruction, oracle.text),
                memory=oracle.text,
                options=tuple(choice for choice, _ in choices if modes.scripted_hands),
            )
            questions.append(
                Question(
                    _history(policy, env, start),
                    observation,
                    tuple(label for _, label in choices),
                    env.record(),
                )
            )
        if questions:
            yield questions


def _history(policy: Policy, env: NativeEnv, start: int) -> list[Frame]:
    # A server that takes each watched frame as a query would need too long for them.
    if not policy.history or isinstance(policy, WatchAsQueryPolicy):
        return []
    states = [*env.states[start:], env.state][:: policy.history]
    stride = max(1, math.ceil(len(states) / MAX_FRAMES))
    return [env.observer.frame(state, policy.history_cameras) for state in states[::stride]]


def check_twins(policy: Policy, scenes: Iterator[list[Question]], seconds: float) -> Check:
    """Plays as many of the scenes as the policy can answer in `seconds` of its own time."""
    stopwatch, played, option_counts = Stopwatch(), list[list[_Reply]](), []
    told = policy._memobench_wants_record()
    for questions in scenes:
        replies: list[_Reply] = []
        for turn, count in enumerate(QUESTIONS):
            replies.append(stopwatch.time(_first_reply, policy, questions[:count]))
            if told and count > 1:
                record = _made_up_record(questions[0], replies[-1], CONFIRMED[turn], len(played) % 2 == 0)
                stopwatch.time(call_policy, "episode_ended", policy.episode_ended, record)
            done = len(played) + len(replies) / len(QUESTIONS)
            if done < MIN_SCENES and stopwatch.seconds * MIN_SCENES / done > 2 * seconds:
                needed = MIN_SCENES * len(QUESTIONS)
                return Check("twins", "skipped", f"The policy is too slow for {needed} short episodes here.")
        played.append(replies)
        option_counts.append(len(questions[0].observation.options))
        if len(played) >= MIN_SCENES and stopwatch.seconds > seconds:
            break
    if len(played) < MIN_SCENES:
        return Check("twins", "skipped", "The expert did not reach a checkpoint in enough scenes.")
    parts = [slice(None), *((slice(0, None, 2), slice(1, None, 2)) if told else ())]
    p_values = [
        p
        for part in parts
        for p in (*_p_follows_episodes(played[part]), _p_never_repeats(played[part], option_counts[part]))
    ]
    if min(p_values) < SIGNIFICANCE / len(parts):
        return Check(
            "twins",
            "failed",
            "Memory survives a reset: the first reply in a scene depends on earlier episodes in that scene, "
            "so the policy could rule out the answers of earlier twins. Clear all its state at each reset."
            + " Keep nothing from `episode_ended` that can affect a reply."
            * told,
        )
    return Check(
        "twins", "ok", f"In {len(played)} scenes, no reply was found to depend on earlier episodes there."
    )


def _first_reply(policy: Policy, questions: Sequence[Question]) -> _Reply:
    """Plays an episode of these questions, and returns the reply to the first."""
    call_policy("reset", policy.reset)
    replies = [flat_reply(policy, question.history, question.observation) for question in questions]
    return replies[0]


def _made_up_record(question: Question, reply: _Reply, turn: int, right: bool) -> EpisodeRecord:
    """Returns a record of the scene's twin number `turn`, in which the first choice was right or wrong.

    What a policy that moves the arm would have chosen is not known, so the options take turns.
    """
    labels, (first, *later) = question.labels, question.record.checkpoints
    chosen = int(reply[0] if question.observation.options else turn) % len(labels)
    first = replace(
        first,
        outcome="passed" if right else "wrong",
        expected=(labels[(chosen + (not right)) % len(labels)],),
        chosen=labels[chosen],
        committed=True,
        step=question.record.steps + question.record.watch_steps,
    )
    return replace(
        question.record,
        index=question.record.index + int(turn),
        failure_mode="execution_failure" if right else FAILURE_OF[first.operation],
        checkpoints=(first, *later),
    )


def _p_follows_episodes(played: Sequence[Sequence[_Reply]]) -> list[float]:
    """Returns the p-values of two permutation tests within scenes.

    They ask whether replies differ more across a second question, and across the scene's first episode.
    """
    is_first = np.arange(len(QUESTIONS)) == 0
    patterns = np.array([groups[:, None] != groups for groups in (CONFIRMED, is_first)], float)
    rng, turns = np.random.default_rng(0), np.tile(np.arange(len(QUESTIONS)), (PERMUTATIONS, 1))
    sums = np.zeros((len(patterns), 1 + PERMUTATIONS))
    for replies in played:
        points = np.array([reply[: min(map(len, replies))] for reply in replies])
        distances = np.sqrt(np.mean((points[:, None] - points) ** 2, axis=2))
        if points.shape[1] == 1:  # Options have no order, so two choices are equal or not.
            distances = np.sign(distances)
        if distances.max() >= TOLERANCE:
            orders = np.vstack([turns[0], rng.permuted(turns, axis=1)])
            shuffled = (distances / distances.max())[orders[:, :, None], orders[:, None, :]]
            sums += np.einsum("pij,kij->kp", shuffled, patterns)
    return [float(np.mean(row >= row[0] - 1e-9)) for row in sums]


def _p_never_repeats(played: Sequence[Sequence[_Reply]], option_counts: Sequence[int]) -> float:
    """Returns the p-value for how many scenes had a new choice after each second question.

    No independent choices differ as often as uniform guesses do, so those bound the probability.
    """
    hits, chances = [], []
    for replies, options in zip(played, option_counts, strict=True):
        choices = [reply[0] for reply in replies[QUESTIONS.index(2) :]][:options]
        hits.append(len(set(choices)) == len(choices))
        chances.append(math.perm(options, len(choices)) / options ** len(choices))
    return p_above_chance(hits, chances)
