"""The episodes of one task that an audit checks, and the test against chance that the checks share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from memobench.core.audit_result import CheckName, CheckResult
from memobench.core.policy import BuiltinPolicy
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.metrics.chance import p_above_chance
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.task import EpisodeKey, Task


@dataclass(frozen=True)
class AuditedEpisodes:
    """The first episodes of one task. What several checks need is computed once."""

    task: Task
    settings: Settings
    episodes: int = 12
    """How many episodes each agent runs in the simulator."""
    scripts: int = 240
    """How many episodes are checked on the event log alone."""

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
    def expert(self) -> list[tuple[EpisodeRecord, Trace]]:
        return list(self.run(Expert()))

    def run(self, agent: Expert) -> Iterator[tuple[EpisodeRecord, Trace]]:
        """Runs the expert or a lesion in the simulator, on each of the first `episodes` episodes."""
        return (run_episode(self.task, i, BuiltinPolicy(agent), self.settings) for i in range(self.episodes))

    def key(self, index: int) -> EpisodeKey:
        return EpisodeKey.of(self.task.name, index, self.settings)

    def decisions(self, number: int) -> list[Decision]:
        """Returns the decision at checkpoint `number`, counted from 0, in each episode."""
        return [spec.decisions[number] for spec in self.specs]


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
