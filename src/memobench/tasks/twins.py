"""Finds a decision's twin: another history with the same instruction and scene, but another right option."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations, product

from memobench.core.scene import OFF_SCENE_Y, Scene
from memobench.tasks.episode_spec import Decision, EpisodeSpec
from memobench.tasks.task import EpisodeKey, Task


@dataclass(frozen=True)
class Twin:
    """Another history in the same scene: the `EpisodeSpec.variant` that gives it, and its right labels."""

    variant: tuple[int, ...]
    right: tuple[str, ...]
    watched: bool
    """Whether only the watch segments differ. If False, the robot's own earlier subtasks differ too."""


def outlook(scene: Scene, decision: Decision) -> Hashable:
    """Returns all that a policy without memory knows at a decision: the visible state and the options."""
    return look(scene, decision), tuple(sorted(decision.checkpoint.options))


def look(scene: Scene, decision: Decision) -> Hashable:
    """Returns the instruction and the visible state at a decision. Items of one kind are not told apart."""
    kinds = {body.name: body.kind for body in scene.bodies}
    visible = sorted(
        (kinds.get(name, name), tuple(value.round(9).tolist()))
        for name, value in decision.values.items()
        if name not in decision.hidden and (value[1] < OFF_SCENE_Y if name in kinds else value.any())
    )
    return decision.instruction, tuple(visible)


def find_twin(task: Task, key: EpisodeKey, spec: EpisodeSpec, number: int) -> Twin | None:
    """Searches for the twin of the decision with index `number`, and returns None if there is none.

    It prefers a twin that shares no right option with the decision, and then one in which the robot has done
    the same earlier subtasks.
    """
    ours, found = spec.decisions[number], []
    for variant in _neighbours(spec):
        other = task.episode_spec(key, variant=variant)
        if len(other.decisions) <= number:
            continue
        theirs = other.decisions[number]
        if set(theirs.right) == set(ours.right) or outlook(other.scene, theirs) != outlook(spec.scene, ours):
            continue
        twin = Twin(other.variant, theirs.right, theirs.deeds == ours.deeds)
        overlaps = bool(set(twin.right) & set(ours.right))
        if twin.watched and not overlaps:
            return twin
        found.append((overlaps, not twin.watched, twin))
    return min(found, key=lambda entry: entry[:2])[2] if found else None


def _neighbours(spec: EpisodeSpec) -> Iterator[tuple[int, ...]]:
    """Yields the variants that differ from the episode's in one call of `vary`, and then in two."""
    for changes in (1, 2):
        for calls in combinations(range(len(spec.variant)), changes):
            for shifts in product(*(range(1, spec.ranges[call]) for call in calls)):
                shift = dict(zip(calls, shifts, strict=True))
                yield tuple(value + shift.get(call, 0) for call, value in enumerate(spec.variant))
