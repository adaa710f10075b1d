"""The episodes of one task that an audit looks at."""

from collections.abc import Sequence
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
    task: Task
    settings: Settings
    episodes: int = 12
    """How many each agent plays in physics. Pictures and cheats take a third as many."""
    scripts: int = 240
    """How many are checked on the event log alone."""

    @property
    def few(self) -> int:
        return -(-self.episodes // 3)

    @cached_property
    def names(self) -> list[str]:
        return [template.name for template in self.task.templates(self.settings.level)]

    @cached_property
    def specs(self) -> list[EpisodeSpec]:
        return [self.task.episode_spec(self.key(index)) for index in range(max(self.scripts, self.episodes))]

    @cached_property
    def expert(self) -> list[tuple[EpisodeRecord, Trace]]:
        return [
            run_episode(self.task, index, BuiltinPolicy(Expert()), self.settings)
            for index in range(self.episodes)
        ]

    def key(self, index: int) -> EpisodeKey:
        return EpisodeKey(self.task.name, self.settings.level, self.settings.split, index)

    def decisions(self, number: int) -> list[Decision]:
        return [spec.decisions[number] for spec in self.specs]


def chance(decision: Decision) -> float:
    return len(decision.right) / len(decision.checkpoint.options)


def at_chance(
    check: CheckName, checkpoint: str | None, who: str, guesses: Sequence[tuple[bool, float]]
) -> CheckResult:
    """`guesses` holds, for each choice, whether it was right and its chance."""
    hits, chances = [hit for hit, _ in guesses], [chance for _, chance in guesses]
    detail = f"{sum(hits)} of {len(hits)} right, where chance gives {sum(chances):.1f}"
    return CheckResult(check, checkpoint, f"{who} is at chance", True, detail, p_above_chance(hits, chances))
