"""The plan of a run, as stored in `run.json`, and the comparison of two plans."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple

import msgspec

from memobench.core.episode_log import Declaration
from memobench.core.identity import Identity, identity_difference
from memobench.core.named_suites import covered_suites
from memobench.core.policy_spec import policy_identity
from memobench.core.settings import Modes, Settings
from memobench.core.suite import GoalProtocol, PlannedCheckpoint, PlannedTask, Suite
from memobench.errors import UsageError, option
from memobench.results.tags import TagValue, checked_tags

RUN_FORMAT = 1
MAX_EPISODES = 100_000
MAX_SHARDS = 10_000
NO_RENDERER = "none"
"""The renderer's name in a run whose policy uses no camera."""


class EpisodeId(NamedTuple):
    """Names one episode of a run."""

    task: str
    number: int
    """The episode's index."""

    def __str__(self) -> str:
        return f"{self.task} {self.number}"


class WorkerSetup(msgspec.Struct, frozen=True, tag=True):
    """What can differ between machines and change results. It must match the plan."""

    renderer: str
    versions: dict[str, str]
    identity: Identity | None = None
    warnings: tuple[str, ...] = ()
    declared: Declaration | None = None
    batch_size: int = 0
    """How many episodes the policy answers at once, or 0 if it can hold only one. It changes no result."""


class FirstSize(msgspec.Struct, frozen=True):
    """The tasks and the number of episodes with which a shard began."""

    tasks: tuple[str, ...]
    episodes: Annotated[int, msgspec.Meta(ge=1)]


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that determines a run's results."""

    format_version: int = RUN_FORMAT
    policy: str
    """The policy's SPEC, without secrets."""
    identity: Identity | None = None
    """What else is known about which model it is. None in an older run, a collection and a person's run."""
    tasks: Annotated[tuple[PlannedTask, ...], msgspec.Meta(min_length=1)]
    episodes: int
    """The number of episodes of each task."""
    suites: dict[str, int] = {}
    """The version of each named suite whose tasks are all in the run. It follows from `tasks`."""
    settings: Settings
    goal_protocol: GoalProtocol | None = msgspec.field(default=None, name="libero")
    """Set if the run's checkpoints are goals, not choices."""
    shard: tuple[int, int] = (0, 1)
    first_size: FirstSize | None = None
    """Set in a shard that has grown, since it keeps the episodes that it had at this size."""
    versions: dict[str, str]
    """The versions of memobench and of the packages that determine the physics and the images."""
    renderer: str
    tags: dict[str, str] = {}
    """The user's own words for the run, such as its method and training seed. They change no result."""
    declared: Declaration | None = None
    """What the policy asked for. None in an older run, and for a built-in agent."""

    def __post_init__(self) -> None:
        if not 1 <= self.episodes <= MAX_EPISODES:
            raise UsageError(
                f"{option('episodes')} is {self.episodes}. Give a count from 1 to {MAX_EPISODES}."
            )
        part, parts = self.shard
        if not 0 <= part < parts <= MAX_SHARDS:
            raise UsageError(
                f"{option('shard')} is {part}/{parts}. "
                f"Give i/n, with i from 0 to n - 1 and n up to {MAX_SHARDS}."
            )
        names = [task.name for task in self.tasks]
        if len(set(names)) < len(names):
            raise UsageError(f"A task is named twice in: {', '.join(names)}.")
        covered = covered_suites({task.name: task.version for task in self.tasks})
        msgspec.structs.force_setattr(self, "suites", covered)

    @property
    def libero(self) -> GoalProtocol | None:
        """`goal_protocol` under the name of its stored key."""
        return self.goal_protocol

    def indices(self) -> dict[str, Sequence[int]]:
        """Returns the episode indices of each task that belong to this shard.

        They are consecutive, which keeps twins together. The block that a shard gets rotates from task to
        task, so that remainders are spread evenly. The episodes that a run gains by growing are dealt out in
        turn, by a rule that is the same in whatever steps a shard grows. Stored shards depend on both rules.
        """
        part, parts = self.shard
        names = [task.name for task in self.tasks]
        first = self.first_size if parts > 1 else None
        begun, size = (first.tasks, min(first.episodes, self.episodes)) if first else (names, self.episodes)
        blocks = {name: (part + rank) % parts for rank, name in enumerate(sorted(begun))}
        indices: dict[str, Sequence[int]] = {}
        for name in names:
            block, start = blocks.get(name, 0), size if name in blocks else 0
            kept = range(block * start // parts, (block + 1) * start // parts)
            gained = range(start + (part - start - zlib.crc32(name.encode())) % parts, self.episodes, parts)
            indices[name] = [*kept, *gained] if gained else kept
        return indices

    def episode_keys(self) -> list[EpisodeId]:
        """Returns this shard's episodes, in order."""
        return [EpisodeId(task, index) for task, indices in self.indices().items() for index in indices]


def make_plan(
    policy: str,
    suite: Suite,
    episodes: int,
    settings: Settings,
    shard: tuple[int, int] = (0, 1),
    identity: Identity | None = None,
    tags: Mapping[str, TagValue] | None = None,
) -> Plan:
    """Returns the plan of a new run. Its renderer is blank, since only a worker can tell which it has."""
    return Plan(
        policy=policy,
        identity=identity,
        tasks=suite.planned_tasks(settings),
        episodes=episodes,
        settings=settings,
        goal_protocol=suite.goal_protocol,
        shard=(shard[0], shard[1]),
        versions=suite.versions(),
        renderer="",
        tags=checked_tags(tags),
    )


def plan_difference(first: Plan, second: Plan) -> str | None:
    """Returns in words the differences that prevent pooling two plans' episodes, or None if there are none.

    The index of the shard, the addresses of servers and a tag that only one plan has are ignored.
    """
    found = [
        f"{field} ({_format_value(one)} against {_format_value(other)})"
        for field, one, other in _fields(first, second)
        if one != other
    ]
    if _same_name(first, second) and (identity := identity_difference(first.identity, second.identity)):
        found.insert(0, identity)
    return ", ".join(found) or None


def _same_name(first: Plan, second: Plan) -> bool:
    """An object from `load_policy` also matches a run that is named after the object's class."""
    return policy_identity(first.policy) == policy_identity(second.policy) or any(
        one.identity and one.identity.class_name == other.policy
        for one, other in ((first, second), (second, first))
    )


def _fields(first: Plan, second: Plan) -> Iterator[tuple[str, object, object]]:
    if not _same_name(first, second):
        yield "policy", first.policy, second.policy
    for key in sorted(first.tags.keys() & second.tags):
        yield f"the tag {key}", first.tags[key], second.tags[key]
    if first.goal_protocol and second.goal_protocol:
        for name in GoalProtocol.__struct_fields__:
            yield name, getattr(first.goal_protocol, name), getattr(second.goal_protocol, name)
    elif first.goal_protocol or second.goal_protocol:
        names = [GoalProtocol.simulator if plan.goal_protocol else "memobench's" for plan in (first, second)]
        yield "simulator", names[0], names[1]
        return
    ours, theirs = ({task.name: task for task in plan.tasks} for plan in (first, second))
    yield "tasks", tuple(sorted(ours.keys() - theirs)), tuple(sorted(theirs.keys() - ours))
    for name in sorted(ours.keys() & theirs):
        yield f"the version of {name}", ours[name].version, theirs[name].version
        yield f"the custom objects of {name}", ours[name].custom or None, theirs[name].custom or None
        yield f"the family of {name}", ours[name].family, theirs[name].family
        if (ours[name].version, first.settings.level) == (theirs[name].version, second.settings.level):
            yield f"the checkpoints of {name}", ours[name].checkpoints, theirs[name].checkpoints
    yield "episodes", first.episodes, second.episodes
    for name in Settings.__struct_fields__:
        yield name, getattr(first.settings, name), getattr(second.settings, name)
    yield "the number of shards", first.shard[1], second.shard[1]
    for name in sorted(first.versions | second.versions):
        yield f"the version of {name}", first.versions.get(name), second.versions.get(name)
    # An older run with state observations may name no renderer, although one decided what was visible.
    unnamed = NO_RENDERER in (first.renderer, second.renderer)
    if not (unnamed and Modes.of(first.settings).state_observations):
        yield "renderer", first.renderer, second.renderer


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_format_value, value)) or "none"
    if isinstance(value, PlannedCheckpoint):
        return f"{value.name}:{value.operation}"
    return "none" if value is None else str(value)
