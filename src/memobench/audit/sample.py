"""The episodes of one task that an audit looks at."""

from dataclasses import dataclass
from functools import cached_property

from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.trace import Trace
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.task import EpisodeKey, Task


@dataclass(frozen=True)
class Sample:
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
    def plays(self) -> list[EpisodeSpec]:
        return [self.task.episode_spec(self.key(index)) for index in range(max(self.scripts, self.episodes))]

    @cached_property
    def expert(self) -> list[tuple[EpisodeRecord, Trace]]:
        return [run_episode(self.task, index, Expert(), self.settings) for index in range(self.episodes)]

    def key(self, index: int) -> EpisodeKey:
        return EpisodeKey(self.task.name, self.settings.level, self.settings.split, index)

    def decisions(self, number: int) -> list[Decision]:
        return [play.decisions[number] for play in self.plays]


def chance(decision: Decision) -> float:
    return len(decision.right) / len(decision.checkpoint.options)
