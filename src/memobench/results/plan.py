"""What a run sets out to do: the content of `run.json`."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec

from memobench.core.policy_spec import policy_identity
from memobench.core.settings import Modes, Settings
from memobench.core.suite import GoalProtocol, PlannedCheckpoint, PlannedTask, Suite
from memobench.errors import UsageError

RUN_FORMAT = 1
MAX_EPISODES = 100_000
MAX_SHARDS = 10_000
NO_RENDERER = "none"
"""The renderer of a run whose policy looks at nothing."""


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


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = RUN_FORMAT
    policy: str
    """The policy's SPEC, without secrets."""
    tasks: Annotated[tuple[PlannedTask, ...], msgspec.Meta(min_length=1)]
    episodes: int
    """Per task."""
    settings: Settings
    goal_protocol: GoalProtocol | None = msgspec.field(default=None, name="libero")
    """Set if the run's checkpoints are goals, not choices."""
    shard: tuple[int, int] = (0, 1)
    versions: dict[str, str]
    """Of memobench, and of the packages that decide physics and pixels."""
    renderer: str

    def __post_init__(self) -> None:
        if not 1 <= self.episodes <= MAX_EPISODES:
            raise UsageError(f"--episodes is {self.episodes}. Give a count from 1 to {MAX_EPISODES}.")
        part, parts = self.shard
        if not 0 <= part < parts <= MAX_SHARDS:
            raise UsageError(
                f"--shard is {part}/{parts}. Give i/n, with i from 0 to n - 1 and n up to {MAX_SHARDS}."
            )
        names = [task.name for task in self.tasks]
        if len(set(names)) < len(names):
            raise UsageError(f"A task is named twice in: {', '.join(names)}.")

    @property
    def libero(self) -> GoalProtocol | None:
        """`goal_protocol` under the name of its stored key."""
        return self.goal_protocol

    def indices(self) -> dict[str, range]:
        """The episodes of each task that fall to this shard.

        They are consecutive, which keeps twins together. Which stretch of a task a shard gets moves on
        from task to task, so that remainders are spread evenly. Stored shards depend on this rule.
        """
        part, parts = self.shard
        names = [task.name for task in self.tasks]
        stretch = {name: (part + rank) % parts for rank, name in enumerate(sorted(names))}
        return {
            name: range(stretch[name] * self.episodes // parts, (stretch[name] + 1) * self.episodes // parts)
            for name in names
        }

    def episode_keys(self) -> list[EpisodeId]:
        """This shard's episodes, in order."""
        return [EpisodeId(task, index) for task, indices in self.indices().items() for index in indices]


def make_plan(
    policy: str, suite: Suite, episodes: int, settings: Settings, shard: tuple[int, int] = (0, 1)
) -> Plan:
    """Returns the plan of a new run. Its renderer is blank, since only a worker can tell which it has."""
    return Plan(
        policy=policy,
        tasks=suite.planned_tasks(settings),
        episodes=episodes,
        settings=settings,
        goal_protocol=suite.goal_protocol,
        shard=(shard[0], shard[1]),
        versions=suite.versions(),
        renderer="",
    )


def plan_difference(first: Plan, second: Plan) -> str | None:
    """What keeps the episodes of two plans from being pooled, in words, or None.

    Which of the shards each is does not count, nor do the addresses of servers.
    """
    found = [
        f"{field} ({_show(one)} against {_show(other)})"
        for field, one, other in _fields(first, second)
        if one != other
    ]
    return ", ".join(found) or None


def _fields(first: Plan, second: Plan) -> Iterator[tuple[str, object, object]]:
    if policy_identity(first.policy) != policy_identity(second.policy):
        yield "policy", first.policy, second.policy
    if first.goal_protocol and second.goal_protocol:
        for name in GoalProtocol.__struct_fields__:
            yield name, getattr(first.goal_protocol, name), getattr(second.goal_protocol, name)
    elif first.goal_protocol or second.goal_protocol:
        one, other = (
            GoalProtocol.simulator if plan.goal_protocol else "memobench's" for plan in (first, second)
        )
        yield "simulator", one, other
        return
    ours, theirs = ({task.name: task for task in plan.tasks} for plan in (first, second))
    yield "tasks", tuple(sorted(ours.keys() - theirs)), tuple(sorted(theirs.keys() - ours))
    for name in sorted(ours.keys() & theirs):
        yield f"the version of {name}", ours[name].version, theirs[name].version
        yield f"the family of {name}", ours[name].family, theirs[name].family
        if (ours[name].version, first.settings.level) == (theirs[name].version, second.settings.level):
            yield f"the checkpoints of {name}", ours[name].checkpoints, theirs[name].checkpoints
    yield "episodes", first.episodes, second.episodes
    for name in Settings.__struct_fields__:
        yield name, getattr(first.settings, name), getattr(second.settings, name)
    yield "the number of shards", first.shard[1], second.shard[1]
    for name in sorted(first.versions | second.versions):
        yield f"the version of {name}", first.versions.get(name), second.versions.get(name)
    # A stored run by state may name no renderer, though one decided what was in sight. It goes with any.
    if not Modes.of(first.settings).state_observations or NO_RENDERER not in (
        first.renderer,
        second.renderer,
    ):
        yield "renderer", first.renderer, second.renderer


def _show(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_show, value)) or "none"
    if isinstance(value, PlannedCheckpoint):
        return f"{value.name}:{value.operation}"
    return "none" if value is None else str(value)
