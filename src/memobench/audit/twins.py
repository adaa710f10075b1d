"""Rule 1: every checkpoint has a twin, from which nothing but memory tells it apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from memobench.audit.sample import Sample, at_chance, chance
from memobench.core.audit_result import CheckResult, exact
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.tasks.episode_spec import Act, EpisodeSpec
from memobench.tasks.twins import find_twin

_NEIGHBOURS = 48
"""Episodes for the nearest-neighbour test, which runs only for a twin that is not identical."""


@dataclass(frozen=True)
class _Sight:
    """All that a policy is given at a decision, and what is right there."""

    aspects: dict[str, object]
    state: Array
    pixels: Array
    right: tuple[str, ...]

    def differences(self, other: "_Sight") -> list[str]:
        return [name for name, value in self.aspects.items() if value != other.aspects[name]]


def check_twins(sample: Sample) -> Iterator[CheckResult]:
    count = sample.task.twins(sample.settings.level)
    first, *others = (_sight(sample, index, 0) for index in range(count))
    # Where the robot makes the first history itself, twins take their own time over it.
    own = {"the steps passed"} if sample.plays[0].decisions[0].deeds else set()
    faults = [
        f"episodes 0 and {index} differ in {', '.join(sorted(differences))}"
        for index, other in enumerate(others, start=1)
        if (
            differences := set(first.differences(other)) - own
            if first and other
            else {"the expert's success"}
        )
    ]
    yield exact("twins", sample.names[0], "consecutive episodes are twins", len(others), faults)
    for number, name in enumerate(sample.names):
        yield _on_paper(sample, number, name)
        yield from _in_pixels(sample, number, name)


def _on_paper(sample: Sample, number: int, name: str) -> CheckResult:
    plays, faults = sample.plays[: 2 * sample.episodes], []
    for index, play in enumerate(plays):
        twin = find_twin(sample.task, sample.key(index), play, number)
        if twin is None:
            faults.append(
                f"no other history of episode {index} has the same words and table, and another answer"
            )
            continue
        other = sample.task.episode_spec(sample.key(index), variant=twin.variant)
        if twin.watched and other.decisions[number].watched != play.decisions[number].watched:
            faults.append(f"the twin of episode {index} has a video of another length")
        elif _limits(other) != _limits(play):
            faults.append(f"the twin of episode {index} has other step limits")
    return exact("twins", name, "there is a twin, with the same video length and limits", len(plays), faults)


def _in_pixels(sample: Sample, number: int, name: str) -> Iterator[CheckResult]:
    count, faults, own_differ = sample.task.twins(sample.settings.level), [], False
    for index in (indices := range(0, sample.few * (count + 1), count + 1)):
        key = sample.key(index)
        twin = find_twin(sample.task, key, sample.task.episode_spec(key), number)
        ours, theirs = _sight(sample, index, number), twin and _sight(sample, index, number, twin.variant)
        if not twin or not ours or not theirs:
            faults.append(f"episode {index} has no twin that the expert gets to")
        elif twin.watched and (differences := ours.differences(theirs)):
            faults.append(f"episode {index} and its twin differ in {', '.join(differences)}")
        else:
            own_differ |= bool(set(ours.differences(theirs)) - {"the steps passed"})
    yield exact(
        "twins", name, "twins that differ in what was watched are byte-identical", len(indices), faults
    )
    if own_differ:
        yield from _nearest_neighbour(sample, number, name)


def _nearest_neighbour(sample: Sample, number: int, name: str) -> Iterator[CheckResult]:
    """Copy the choice, by its place in the list, from the most similar episode of another scene."""
    count = sample.task.twins(sample.settings.level)
    sights = {index: sight for index in range(_NEIGHBOURS) if (sight := _sight(sample, index, number))}
    decisions = {index: sample.task.episode_spec(sample.key(index)).decisions[number] for index in sights}
    places = {
        index: {
            place for place, label in enumerate(decisions[index].checkpoint.options) if label in sight.right
        }
        for index, sight in sights.items()
    }
    for aspect in ("state", "pixels"):
        guesses = []
        for index, sight in sights.items():
            distances = {
                other: float(np.linalg.norm(getattr(sight, aspect) - getattr(sights[other], aspect)))
                for other in sights
                if other // count != index // count
            }
            nearest = min(distances, key=distances.__getitem__)
            guesses.append((min(places[nearest]) in places[index], chance(decisions[index])))
        yield at_chance("twins", name, f"the nearest neighbour by {aspect}", guesses)


def _sight(sample: Sample, index: int, number: int, variant: Sequence[int] | None = None) -> _Sight | None:
    episode = NativeEnv(sample.task, index, sample.settings, variant)
    if not demonstrate_until(episode, number):
        return None
    frame, active = episode.frame(), episode.judge.active
    assert frame.image is not None and frame.wrist_image is not None and active is not None
    aspects = {
        "agentview": frame.image.tobytes(),
        "the wrist image": frame.wrist_image.tobytes(),
        "the arm's state": frame.state.tobytes() + frame.joints.tobytes(),
        "the instruction": frame.instruction,
        "the list of choices": [
            choice for choice, _ in episode.observer.choices(active.checkpoint, episode.world)
        ],
        "the steps passed": episode.time,
    }
    pixels = np.concatenate([frame.image[::4, ::4], frame.wrist_image[::4, ::4]]).astype(np.float64)
    return _Sight(aspects, frame.state.astype(np.float64), pixels, active.right)


def _limits(play: EpisodeSpec) -> list[int]:
    return [segment.limit for segment in play.segments if isinstance(segment, Act)]
