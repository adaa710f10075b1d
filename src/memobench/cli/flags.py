"""The flags that several commands share.

A command takes the annotated types as parameters, and each group of flags as one parameter:

    def main(policy: PolicySpec, settings_flags: SettingsGroup = DEFAULT_SETTINGS) -> int:
        evaluate(policy, out, settings=settings_flags.settings())
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypedDict

import tyro

from memobench.core.policy_spec import DEFAULT_TIMEOUT
from memobench.core.settings import Settings
from memobench.errors import UsageError


def optional(metavar: str, default: str, help: str | None = None) -> Any:
    """Returns the annotation of a flag whose default `--help` describes in words."""
    return tyro.conf.arg(metavar=metavar, help=help, help_behavior_hint=f"(default: {default})")


PolicySpec = Annotated[
    str,
    tyro.conf.arg(
        metavar="SPEC",
        help="expert, random, lesion:NAME, py:module:name, a folder from train, lerobot:PATH, or a server as "
        "DIALECT://host:port.",
    ),
]
Tasks = Annotated[
    str | None,
    optional(
        "LIST",
        "core",
        "Suites, names, families, globs or your own .py files, separated by commas. NAME@1 picks version 1.",
    ),
]
Label = Annotated[
    str | None,
    optional("TEXT", "none", "Your name for the checkpoint. Only runs with the same label resume or merge."),
]
Episodes = Annotated[
    int,
    tyro.conf.arg(
        metavar="N", help="The number of episodes of each task. A suite may have a default of its own."
    ),
]
Timeout = Annotated[float, tyro.conf.arg(metavar="SECONDS", help="How long to wait for the policy's reply.")]
Split = Annotated[str, tyro.conf.arg(metavar="{train,val,test}", help="No scene is in two splits.")]
Seed = Annotated[
    int, tyro.conf.arg(metavar="N", help="0 gives the public scenes, and any other number private ones.")
]
Level = Annotated[str, tyro.conf.arg(metavar="{easy,standard,hard}", help="How much there is to remember.")]
Delay = Annotated[float, tyro.conf.arg(metavar="SECONDS", help="Extra time between a cue and its use.")]
OpenBook = Annotated[
    float,
    tyro.conf.arg(metavar="SHARE", help="The share of episodes, up to 1, in which a mark shows the answer."),
]
Backend = Annotated[
    str, tyro.conf.arg(metavar="{local,ray}", help="Run on this machine or on a Ray cluster.")
]
Granularity = Annotated[str, tyro.conf.arg(metavar="{coarse,medium,fine}")]
Shard = Annotated[str, tyro.conf.arg(metavar="I/N")]
Perturb = Annotated[str, optional("LIST", "none")]
Look = Annotated[
    str,
    tyro.conf.arg(
        metavar="{plain,varied}", help="With varied, each scene has its own kitchen, layout and wording."
    ),
]
Unseen = Annotated[
    str,
    optional(
        "LIST", "none", "Any of rooms, objects and wordings. Use ones that no training scene has for these."
    ),
]
Workers = Annotated[int | None, optional("N", "one per core")]
BatchSize = Annotated[
    int | None, optional("N", "the policy's own", "The most episodes in one call of a BatchPolicy.")
]
Demos = Annotated[
    tyro.conf.Positional[list[Path]],
    tyro.conf.arg(
        metavar="DEMOS",
        help="The folder that `collect` made, or those of all its shards.",
        help_behavior_hint="(required)",
    ),
]

_DEFAULTS = Settings()


@dataclass(frozen=True)
class SettingsFlags:
    """How episodes are set up, and what the policy is given."""

    split: Split = _DEFAULTS.split
    seed: Seed = _DEFAULTS.seed
    level: Level = _DEFAULTS.level
    delay: Delay = _DEFAULTS.delay
    replan: Annotated[int, tyro.conf.arg(metavar="N")] = _DEFAULTS.replan
    """How many actions of each chunk are executed."""
    resolution: Annotated[int, tyro.conf.arg(metavar="PIXELS")] = _DEFAULTS.resolution
    """The width and height of each image."""
    memory: Annotated[str, optional("LIST", "none")] = ""
    """oracle adds the true memory to the prompt. shuffled, wiped or swapped alters the history."""
    granularity: Granularity = _DEFAULTS.granularity
    """The level of detail of the oracle's text."""
    probe: bool = _DEFAULTS.probe
    """Test each checkpoint on its own. The expert plays up to it, and that is shown as history."""
    hands: Annotated[str, tyro.conf.arg(metavar="{policy,scripted}")] = _DEFAULTS.hands
    """With scripted hands the policy only chooses, and the expert carries the choice out."""
    observe: Annotated[str, tyro.conf.arg(metavar="{pixels,state}")] = _DEFAULTS.observe
    """Give images, or the positions of what the cameras can see."""
    perturb: Perturb = ""
    """Any of noise, lighting, camera, occlusion, drift, slip and jolt, separated by commas."""
    open_book: OpenBook = _DEFAULTS.open_book
    cues: Annotated[str, tyro.conf.arg(metavar="{normal,long,recent,old}")] = _DEFAULTS.cues
    """Show each cue for longer, just before its choice, or long before it."""
    chores: Annotated[str, tyro.conf.arg(metavar="{expert,policy}")] = _DEFAULTS.chores
    """Who does the chores between the questions of a long task. The expert's are shown as history."""
    look: Look = _DEFAULTS.look
    unseen: Unseen = ""

    def settings(self) -> Settings:
        """Returns these flags as `Settings`. Raises `UsageError` for a value that is not allowed."""
        values: dict[str, Any] = {
            name: value.strip().lower() if isinstance(value, str) else value
            for name, value in vars(self).items()
        }
        for name in ("memory", "perturb", "unseen"):
            values[name] = tuple(word.strip() for word in values[name].split(",") if word.strip())
        return Settings(**values)


class WorkerOptions(TypedDict):
    workers: int | None
    backend: str
    timeout: float
    batch_size: int | None


@dataclass(frozen=True)
class WorkerFlags:
    """Where and how episodes are run. These flags do not change results."""

    workers: Annotated[
        int | None, optional("N", "one per core, one per stateful server, and 1 for a py: policy")
    ] = None
    """How many processes load the policy. Each plays one episode at a time, or many with a BatchPolicy."""
    batch_size: BatchSize = None
    backend: Backend = "local"
    timeout: Timeout = DEFAULT_TIMEOUT

    def options(self) -> WorkerOptions:
        """Returns these flags as keyword arguments of `evaluate`."""
        backend = self.backend.strip().lower()
        return WorkerOptions(
            workers=self.workers, backend=backend, timeout=self.timeout, batch_size=self.batch_size
        )


class LiberoOptions(TypedDict):
    libero_tasks: Path | None
    memory_level: int | None
    max_steps: int | None


LiberoTasks = Annotated[
    Path | None,
    optional(
        "DIR",
        "memobench's own tasks",
        "Task folders in the format of the paper's authors, to run on LIBERO. --tasks picks among them.",
    ),
]


@dataclass(frozen=True)
class LiberoFlags:
    """Run task folders on LIBERO, in place of memobench's own tasks and simulator."""

    libero_tasks: LiberoTasks = None
    memory_level: Annotated[int | None, optional("{0,1,2}", "1")] = None
    """The column of the meta files, from coarse to fine, with the operations and the oracle's text."""
    max_steps: Annotated[int | None, optional("N", "1200")] = None
    """How many steps the policy has in each LIBERO episode."""

    def options(self) -> LiberoOptions:
        """Returns these flags as keyword arguments of `evaluate`."""
        return LiberoOptions(
            libero_tasks=self.libero_tasks, memory_level=self.memory_level, max_steps=self.max_steps
        )


SettingsGroup = Annotated[SettingsFlags, tyro.conf.arg(name="")]
WorkerGroup = Annotated[WorkerFlags, tyro.conf.arg(name="")]
LiberoGroup = Annotated[LiberoFlags, tyro.conf.arg(name="")]
DEFAULT_SETTINGS = SettingsFlags()
DEFAULT_WORKERS = WorkerFlags()
DEFAULT_LIBERO = LiberoFlags()


def parse_shard(text: str) -> tuple[int, int]:
    """Reads `I/N` as the pair (I, N)."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if match is None:
        raise UsageError(f"--shard is {text!r}. Give i/n with i from 0, such as 0/4 for the first of four.")
    return int(match[1]), int(match[2])
