"""The `@task` decorator, and how a task turns an episode's key into that episode's description."""

import inspect
import random
import re
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memobench.core.look import Variation
from memobench.core.settings import Settings
from memobench.core.taxonomy import FAMILIES, MAX_TWINS, Family, Level, Split
from memobench.errors import BenchmarkError, UsageError, unknown
from memobench.tasks.basic_script import ScriptCutShort
from memobench.tasks.checkpoint import CheckpointTemplate
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.script import Script
from memobench.tasks.variation import apply_variation


@dataclass(frozen=True)
class EpisodeKey:
    """Identifies an episode. All of its randomness derives from this, never from a global generator."""

    task: str
    level: Level
    split: Split
    index: int
    seed: int = 0
    """As in `Settings`."""
    variation: Variation = Variation()  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(cls, task: str, index: int, settings: Settings) -> "EpisodeKey":
        variation = Variation(settings.look, settings.unseen)
        return cls(task, settings.level, settings.split, index, settings.seed, variation)

    @property
    def series(self) -> str:
        """Names the series of episodes that `index` counts in. Every seed of an episode begins with it."""
        return f"{self.task}/{self.level}/{self.split}" + (f"/seed {self.seed}" if self.seed else "")

    def __str__(self) -> str:
        return f"{self.series}/{self.index}"


@dataclass(frozen=True, eq=False)
class Task:
    """A function that writes a script, with its name, family and version. The `task` decorator makes one."""

    name: str
    family: Family
    version: int
    """Raised with every change that can move a score."""
    summary: str
    """The first paragraph of the function's docstring."""
    write: Callable[[Script], None]
    source: str | None = None
    """The path of the file that defines it, if a user named that file."""
    continuing: bool = False
    """Whether its episodes go on after a failure."""
    _samples: dict[Level, EpisodeSpec] = field(default_factory=dict, repr=False)

    @property
    def _built_in(self) -> bool:
        return self.write.__module__.startswith("memobench.tasks.")

    def templates(self, level: Level = "standard") -> list[CheckpointTemplate]:
        """Returns the name, operation and texts of each checkpoint at this level, in order."""
        return [decision.checkpoint.template for decision in self._sample(level).decisions]

    def twins(self, level: Level) -> int:
        """Returns how many consecutive episodes share a scene at this level."""
        return self._sample(level).ranges[0]

    def scene_seed(self, key: EpisodeKey) -> str:
        """Returns the seed of the episode's scene. Twins share it, and different splits never do."""
        return f"{key.series}/scene {key.index // self.twins(key.level)}"

    def episode_spec(
        self,
        key: EpisodeKey,
        delay: float = 0.0,
        variant: Sequence[int] | None = None,
        make_script: Callable[..., Script] = Script,
        questions: int | None = None,
    ) -> EpisodeSpec:
        """Runs the task function to describe one episode.

        Args:
            key: The episode.
            delay: Seconds of extra waiting before each act segment that follows a new event.
            variant: The index for each call of `Script.vary` to take, in place of the key's own. This gives
                another history in the same scene.
            make_script: Makes the script that the task function is given, from the arguments of `Script`.
            questions: If given, the episode ends with this many checkpoints, and the rest is not built.
        """

        def draw(call: int, count: int) -> int:
            if variant is not None:
                return variant[call] % count if call < len(variant) else 0
            # Each block of `count` episodes takes every value once, in a random order.
            block, position = divmod(key.index, count)
            order = random.Random(f"{key.series}/vary {call}/{block}")
            return order.sample(range(count), count)[position]

        script = make_script(key.level, self.scene_seed(key), draw, delay)
        script._variation = key.variation
        return apply_variation(self._run(script, str(key), questions), key.variation)

    def _sample(self, level: Level) -> EpisodeSpec:
        """Returns a cached example episode, from which to read what all episodes of a level share."""
        if level not in self._samples:
            sample = self._run(Script(level, "sample", lambda call, count: 0), f"{self.name}/{level}")
            if not 2 <= sample.ranges[0] <= MAX_TWINS:
                raise BenchmarkError(f"The first `vary` of {self.name} must have 2 to {MAX_TWINS} values.")
            self._samples[level] = sample
        return self._samples[level]

    def _run(self, script: Script, where: str, questions: int | None = None) -> EpisodeSpec:
        try:
            script._prepare(self.continuing, questions, self._built_in)
            with suppress(ScriptCutShort):
                self.write(script)
            return script.finish()
        except Exception as error:
            cause = error if isinstance(error, BenchmarkError) else repr(error)
            raise BenchmarkError(
                f"The script of {where} cannot be built{self._line(error)}: {cause}"
            ) from error

    def _line(self, error: Exception) -> str:
        """Returns the task file's line at which `error` arose, worded for a message."""
        path = inspect.getfile(self.write)
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        return f" (line {lines[-1]} of {Path(path).name})" if lines else ""


def task(
    family: Family, version: int = 1, *, continuing: bool = False
) -> Callable[[Callable[[Script], None]], Task]:
    """Declares a function of a `Script` as a task.

    The task's name is the function's, with hyphens for underscores. The first paragraph of the function's
    docstring is the summary that users see.

    Args:
        family: What has to be remembered: `temporal`, `spatial`, `object` or `procedural`.
        version: Raise this with every change that can move a score. Runs refuse to mix versions.
        continuing: Whether an episode goes on after a wrong or failed answer, so that it can hold many
            questions. Such a task can also use `Script.busy`, `meanwhile`, `visit` and `set_broken`.

    Returns:
        A decorator that replaces the function with a `Task`.

    Example:
        @task("object")
        def favourite_snack(s: Script) -> None:
            '''The hand lifts one snack. Serve it.'''
    """
    if family not in FAMILIES:
        raise unknown("family", str(family), FAMILIES)

    def declare(write: Callable[[Script], None]) -> Task:
        name = write.__name__.replace("_", "-").lower()
        if not re.fullmatch("[a-z0-9][a-z0-9-]*", name) or name in FAMILIES:
            raise UsageError(
                f"A task cannot be called {name!r}. Use ASCII letters and digits, and no family's name."
            )
        summary = " ".join((inspect.getdoc(write) or "").split("\n\n")[0].split())
        return Task(name, family, version, summary, write, continuing=continuing)

    return declare
