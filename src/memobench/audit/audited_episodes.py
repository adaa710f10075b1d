"""The episodes of one task that an audit checks, and the test against chance that the checks share."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from memobench.core.audit_result import CheckName, CheckResult
from memobench.core.policy import BuiltinPolicy
from memobench.core.record import EpisodeRecord
from memobench.core.scene import Array
from memobench.core.settings import Settings
from memobench.core.taxonomy import Split
from memobench.core.trace import Timeline
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.metrics.chance import p_above_chance
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.event_log import Lesion
from memobench.tasks.task import EpisodeKey, Task
from memobench.tasks.timetable import timetable

_SCENES = 4
"""How many scenes the guessers are given to learn."""


class AuditedPlay(NamedTuple):
    """What the checks need of one episode that an agent played. A long episode's whole trace is large."""

    record: EpisodeRecord
    timeline: Timeline
    question_poses: Sequence[Array]
    """In a continuing episode, the pose at each step at which the script has a question begin."""


@dataclass(frozen=True)
class AuditedEpisodes:
    """The first episodes of one task. What several checks need is computed once."""

    task: Task
    settings: Settings
    episodes: int = 12
    """How many episodes each agent runs in the simulator."""
    scripts: int = 240
    """How many episodes are checked on the event log alone."""
    _plays: dict[tuple[Lesion | None, bool], list[AuditedPlay]] = field(default_factory=dict, repr=False)

    @property
    def slow_episodes(self) -> int:
        """How many episodes the checks that need images or a cheat use: a third, rounded up."""
        return -(-self.episodes // 3)

    @property
    def twins(self) -> int:
        """How many consecutive episodes share a scene."""
        return self.task.twins(self.settings.level)

    @property
    def rendered_indices(self) -> range:
        """The episodes for checks that need images. The stride moves on by a scene and a twin."""
        return range(0, self.slow_episodes * (self.twins + 1), self.twins + 1)

    @cached_property
    def names(self) -> list[str]:
        """The names of the task's checkpoints, in order."""
        return [template.name for template in self.task.templates(self.settings.level)]

    @cached_property
    def specs(self) -> list[EpisodeSpec]:
        return [self.task.episode_spec(self.key(index)) for index in range(max(self.scripts, self.episodes))]

    @cached_property
    def histories(self) -> list[EpisodeSpec]:
        """Many histories in each of a few scenes, so that a guesser can memorize those scenes."""
        rng, draws = random.Random(0), 2 * len(self.specs[0].variant)
        return [
            self.task.episode_spec(
                self.key(n % _SCENES * self.twins), variant=[rng.getrandbits(30) for _ in range(draws)]
            )
            for n in range(self.scripts)
        ]

    def plays(self, lesion: Lesion | None = None, clumsy: bool = False) -> list[AuditedPlay]:
        """Returns the first episodes, as the expert or a lesion plays them in the simulator.

        A lesion plays only `slow_episodes` of a continuing task, since it answers every question of each.
        """
        if (lesion, clumsy) not in self._plays:
            count = self.slow_episodes if self.task.continuing and (lesion or clumsy) else self.episodes
            self._plays[lesion, clumsy] = [self._play(index, lesion, clumsy) for index in range(count)]
        return self._plays[lesion, clumsy]

    def at_decision(self, index: int, number: int, variant: Sequence[int] | None = None) -> NativeEnv | None:
        """Returns an episode that waits for the choice at checkpoint `number`, or None if the expert fails.

        A continuing episode starts at that checkpoint's act. `check_timetable` shows that it makes no
        difference.
        """
        env = NativeEnv(self.task, index, self.settings, variant)
        if self.task.continuing:
            env.skip_to(env.spec.decisions[number].segment)
        return env if demonstrate_until(env, number) else None

    def of_scenes(self, split: Split, scenes: range) -> Iterator[EpisodeSpec]:
        """Yields one episode of each scene. Twins share a timetable, so they are not independent samples."""
        for scene in scenes:
            key = self.key(scene * self.twins + scene % self.twins)
            yield self.task.episode_spec(replace(key, split=split))

    def key(self, index: int) -> EpisodeKey:
        return EpisodeKey.of(self.task.name, index, self.settings)

    def decisions(self, number: int) -> list[Decision]:
        """Returns the decision at checkpoint `number`, counted from 0, in each episode."""
        return [spec.decisions[number] for spec in self.specs]

    def _play(self, index: int, lesion: Lesion | None, clumsy: bool) -> AuditedPlay:
        decisions = self.specs[index].decisions
        if lesion and not clumsy and all(d.checkpoint.answer(d.events, lesion) == d.right for d in decisions):
            return self.plays()[index]  # It makes the expert's choices, and therefore the expert's motions.
        record, trace = run_episode(self.task, index, BuiltinPolicy(Expert(lesion, clumsy)), self.settings)
        steps = timetable(self.specs[index]).questions if self.task.continuing else ()
        return AuditedPlay(
            record, trace.timeline, [trace.poses[t].copy() for t in steps if t < len(trace.poses)]
        )


def kind_of(name: str) -> str:
    """Returns a question's name without its number, such as `fetch` for `fetch-3`."""
    return re.sub(r"-\d+$", "", name)


def chance(decision: Decision) -> float:
    """Returns the probability that a uniform guess among the options is right."""
    return len(decision.right) / len(decision.checkpoint.options)


def at_chance(
    check: CheckName, checkpoint: str | None, who: str, guesses: Sequence[tuple[bool, float]]
) -> CheckResult:
    """Tests whether a guesser is right more often than chance.

    `guesses` holds, for each choice, whether it was right and its chance level. The result has a p-value,
    from which `audit` later decides whether it passed.
    """
    hits, chances = [hit for hit, _ in guesses], [chance for _, chance in guesses]
    detail = f"{who} is right in {sum(hits)} of {len(hits)} choices, where chance gives {sum(chances):.1f}"
    return CheckResult(check, checkpoint, f"{who} is at chance", True, detail, p_above_chance(hits, chances))
