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
    same_subtasks: bool
    """Whether the robot has done the same earlier subtasks, so that only the watch segments differ."""


def memoryless_inputs(scene: Scene, decision: Decision) -> Hashable:
    """Returns all that a policy without memory knows at a decision: the visible state and the options."""
    return visible_state(scene, decision), tuple(sorted(decision.checkpoint.options))


def visible_state(scene: Scene, decision: Decision) -> Hashable:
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
    for variant in _nearest_variants(spec, ours) if spec.continuing else _neighbours(spec):
        other = task.episode_spec(key, variant=variant, questions=number + 1 if spec.continuing else None)
        if len(other.decisions) <= number:
            continue
        theirs = other.decisions[number]
        if set(theirs.right) == set(ours.right) or memoryless_inputs(
            other.scene, theirs
        ) != memoryless_inputs(spec.scene, ours):
            continue
        twin = Twin(
            other.variant + variant[len(other.variant) :] * spec.continuing,
            theirs.right,
            theirs.completed_subtasks == ours.completed_subtasks,
        )
        overlaps = bool(set(twin.right) & set(ours.right))
        if twin.same_subtasks and not overlaps:
            return twin
        found.append((overlaps, not twin.same_subtasks, twin))
    return min(found, key=lambda entry: entry[:2])[2] if found else None


def _neighbours(spec: EpisodeSpec) -> Iterator[tuple[int, ...]]:
    """Yields the variants that differ from the episode's in one call of `vary`, and then in two."""
    for changes in (1, 2):
        for calls in combinations(range(len(spec.variant)), changes):
            for shifts in product(*(range(1, spec.ranges[call]) for call in calls)):
                shift = dict(zip(calls, shifts, strict=True))
                yield tuple(value + shift.get(call, 0) for call, value in enumerate(spec.variant))


def _nearest_variants(spec: EpisodeSpec, decision: Decision) -> Iterator[tuple[int, ...]]:
    """Yields the variants that differ in one call of `vary`, starting with those just before the cues."""
    marks = [event.draws for event in decision.checkpoint.evidence(decision.events)] or [decision.draws]

    def remoteness(call: int) -> tuple[int, int]:
        return min((mark - call for mark in marks if mark > call), default=decision.draws), -call

    for call in sorted(range(decision.draws), key=remoteness):
        for shift in range(1, spec.ranges[call]):
            yield (*spec.variant[:call], spec.variant[call] + shift, *spec.variant[call + 1 :])
