"""A task: a function that writes a script, and the rule that turns an episode's key into its arguments."""

import inspect
import random
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memobench.core.vocabulary import FAMILIES, Family, Level, Split
from memobench.errors import BenchmarkError, UsageError, unknown
from memobench.tasks.checkpoint import CheckpointTemplate
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.script import Script

MAX_TWINS = 5


@dataclass(frozen=True)
class EpisodeKey:
    """Everything in an episode derives from this, never from a counter or a global generator."""

    task: str
    level: Level
    split: Split
    index: int

    def __str__(self) -> str:
        return f"{self.task}/{self.level}/{self.split}/{self.index}"


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    family: Family
    version: int
    """Raised with every change that can move a score."""
    summary: str
    write: Callable[[Script], None]
    source: str | None = None
    """The file that it came from, for a user's task."""
    _samples: dict[Level, EpisodeSpec] = field(default_factory=dict, repr=False)

    def templates(self, level: Level = "standard") -> list[CheckpointTemplate]:
        return [decision.checkpoint.template for decision in self._sample(level).decisions]

    def twins(self, level: Level) -> int:
        """How many consecutive episodes share a scene."""
        return self._sample(level).ranges[0]

    def scene_seed(self, key: EpisodeKey) -> str:
        """What twins share. Splits differ in it, so they share no scene."""
        return f"{key.task}/{key.level}/{key.split}/scene {key.index // self.twins(key.level)}"

    def episode_spec(
        self, key: EpisodeKey, delay: float = 0.0, variant: Sequence[int] | None = None
    ) -> EpisodeSpec:
        """The episode's script or, with `variant`, another history in the same scene."""

        def draw(call: int, count: int) -> int:
            if variant is not None:
                return variant[call] % count if call < len(variant) else 0
            # Each block of `count` episodes takes every value once, in an order that tells nothing.
            block, position = divmod(key.index, count)
            order = random.Random(f"{key.task}/{key.level}/{key.split}/vary {call}/{block}")
            return order.sample(range(count), count)[position]

        return self._run(Script(key.level, self.scene_seed(key), draw, delay), str(key))

    def _sample(self, level: Level) -> EpisodeSpec:
        if level not in self._samples:
            sample = self._run(Script(level, "sample", lambda call, count: 0), f"{self.name}/{level}")
            if not 2 <= sample.ranges[0] <= MAX_TWINS:
                raise BenchmarkError(f"The first `vary` of {self.name} must have 2 to {MAX_TWINS} values.")
            self._samples[level] = sample
        return self._samples[level]

    def _run(self, script: Script, where: str) -> EpisodeSpec:
        try:
            self.write(script)
            return script.finish()
        except Exception as error:
            cause = error if isinstance(error, BenchmarkError) else repr(error)
            raise BenchmarkError(
                f"The script of {where} cannot be built{self._line(error)}: {cause}"
            ) from error

    def _line(self, error: Exception) -> str:
        path = inspect.getfile(self.write)
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        return f" (line {lines[-1]} of {Path(path).name})" if lines else ""


def task(family: Family, version: int = 1) -> Callable[[Callable[[Script], None]], Task]:
    """Declare a task, named after its function with hyphens. The docstring opens with its summary."""
    if family not in FAMILIES:
        raise unknown("family", str(family), FAMILIES)

    def declare(write: Callable[[Script], None]) -> Task:
        name = write.__name__.replace("_", "-").lower()
        if not re.fullmatch("[a-z0-9][a-z0-9-]*", name) or name in FAMILIES:
            raise UsageError(
                f"A task cannot be called {name!r}. Use ASCII letters and digits, and no family's name."
            )
        summary = " ".join((inspect.getdoc(write) or "").split("\n\n")[0].split())
        return Task(name, family, version, summary, write)

    return declare
