"""Checks that every checkpoint has a twin: an episode with another answer that only memory tells apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes, at_chance, chance
from memobench.audit.twin_videos import video_fault
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.twins import find_twin

_NEIGHBOURS = 48
"""How many episodes the nearest-neighbour test uses. It runs only if twins do not look identical."""


@dataclass(frozen=True)
class _PolicyInput:
    """Everything that a policy is given at a decision, and the options that are right there."""

    aspects: dict[str, object]
    state: Array
    pixels: Array
    right: tuple[str, ...]
    env: NativeEnv
    """The episode, stopped at the decision."""

    def differences(self, other: "_PolicyInput") -> list[str]:
        return [name for name, value in self.aspects.items() if value != other.aspects[name]]


def check_twins(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    first, *others = (_policy_input(sample, index, 0) for index in range(sample.twins))
    # If the robot's own actions make the first history, twins may need different numbers of steps for it.
    ignored = {"the steps passed"} if sample.specs[0].decisions[0].completed_subtasks else set()
    faults = []
    for index, other in enumerate(others, start=1):
        differences = set(first.differences(other)) - ignored if first and other else {"the expert's success"}
        if differences:
            faults.append(f"episodes 0 and {index} differ in {', '.join(sorted(differences))}")
    yield in_every_case("twins", sample.names[0], "consecutive episodes are twins", len(others), faults)
    alike = [
        f"episodes {one.env.key.index} and {other.env.key.index} {fault}"
        for one, other in combinations(filter(None, [first, *others]), 2)
        if set(one.right) != set(other.right) and (fault := video_fault(one.env, other.env))
    ]
    for number, name in enumerate(sample.names):
        yield _check_specs(sample, number, name)
        yield from _check_observations(sample, number, name, [] if number else alike)


def _check_specs(sample: AuditedEpisodes, number: int, name: str) -> CheckResult:
    """Checks, without the simulator, that a twin exists and has the same video length and step limits."""
    count = sample.slow_episodes if sample.task.continuing else 2 * sample.episodes
    specs, faults = sample.specs[:count], []
    for index, spec in enumerate(specs):
        twin = find_twin(sample.task, sample.key(index), spec, number)
        if twin is None:
            faults.append(
                f"no other history of episode {index} has the same words and table, and another answer"
            )
            continue
        other = sample.task.episode_spec(sample.key(index), variant=twin.variant)
        if twin.same_subtasks and other.decisions[number].watch_steps != spec.decisions[number].watch_steps:
            faults.append(f"the twin of episode {index} has a video of another length")
        elif _limits(other, number) != _limits(spec, number):
            faults.append(f"the twin of episode {index} has other step limits")
    return in_every_case(
        "twins", name, "there is a twin, with the same video length and limits", len(specs), faults
    )


def _check_observations(
    sample: AuditedEpisodes, number: int, name: str, known_alike: Sequence[str]
) -> Iterator[CheckResult]:
    """Checks that an episode and its twin give the same input at the decision, and different ones before.

    `known_alike` describes the twins whose videos have already been found too alike.
    """
    faults, alike, actions_differ = [], list(known_alike), False
    for index in (indices := sample.rendered_indices):
        key = sample.key(index)
        twin = find_twin(sample.task, key, sample.task.episode_spec(key), number)
        ours, theirs = (
            _policy_input(sample, index, number),
            twin and _policy_input(sample, index, number, twin.variant),
        )
        if not twin or not ours or not theirs:
            faults.append(f"episode {index} has no twin that the expert gets to")
        elif twin.same_subtasks and (differences := ours.differences(theirs)):
            faults.append(f"episode {index} and its twin differ in {', '.join(differences)}")
        else:
            actions_differ |= bool(set(ours.differences(theirs)) - {"the steps passed"})
        if ours and theirs and (fault := video_fault(ours.env, theirs.env)):
            alike.append(f"episode {index} and its twin {fault}")
    claim = "twins that differ in what was watched are byte-identical"
    yield in_every_case("twins", name, claim, len(indices), faults)
    claim = "twins with different answers are shown different videos"
    yield in_every_case("twins", name, claim, len(indices), alike)
    if actions_differ:
        yield from _nearest_neighbour(sample, number, name)


def _nearest_neighbour(sample: AuditedEpisodes, number: int, name: str) -> Iterator[CheckResult]:
    """Checks that copying the answer of the most similar episode of another scene is at chance.

    The answer is copied by its position in the list of options.
    """
    inputs = {index: given for index in range(_NEIGHBOURS) if (given := _policy_input(sample, index, number))}
    decisions = {index: sample.task.episode_spec(sample.key(index)).decisions[number] for index in inputs}
    positions = {
        index: {n for n, label in enumerate(decisions[index].checkpoint.options) if label in given.right}
        for index, given in inputs.items()
    }
    for aspect in ("state", "pixels"):
        guesses = []
        for index, given in inputs.items():
            distances = {
                other: float(np.linalg.norm(getattr(given, aspect) - getattr(inputs[other], aspect)))
                for other in inputs
                if other // sample.twins != index // sample.twins
            }
            nearest = min(distances, key=distances.__getitem__)
            guesses.append((min(positions[nearest]) in positions[index], chance(decisions[index])))
        yield at_chance("twins", name, f"the nearest neighbour by {aspect}", guesses)


def _policy_input(
    sample: AuditedEpisodes, index: int, number: int, variant: Sequence[int] | None = None
) -> _PolicyInput | None:
    """Runs the expert up to checkpoint `number`. Returns the policy's input there, or None if it fails."""
    if (env := sample.at_decision(index, number, variant)) is None:
        return None
    frame, active = env.frame(), env.judge.active
    assert frame.image is not None and frame.wrist_image is not None and active is not None
    aspects = {
        "agentview": frame.image.tobytes(),
        "the wrist image": frame.wrist_image.tobytes(),
        "the arm's state": frame.state.tobytes() + frame.joints.tobytes(),
        "the instruction": frame.instruction,
        "the list of choices": [choice for choice, _ in env.observer.choices(active.checkpoint, env.world)],
        "the steps passed": env.time,
    }
    pixels = np.concatenate([frame.image[::4, ::4], frame.wrist_image[::4, ::4]]).astype(np.float64)
    return _PolicyInput(aspects, frame.state.astype(np.float64), pixels, active.right, env)


def _limits(spec: EpisodeSpec, number: int) -> list[int]:
    """Returns the acts' step limits. What follows a continuing task's question may depend on its answer."""
    stop = spec.decisions[number].segment + 1 if spec.continuing else None
    return [segment.limit for segment in spec.segments[:stop] if isinstance(segment, Act)]
