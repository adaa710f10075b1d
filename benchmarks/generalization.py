"""Tries `study generalization` on policies that each depend on one thing, and on simulated ones.

The planted policies play `pointed-out` from pixels and words alone. The simulated ones give records
directly, so that there are enough trials to count how often a verdict is wrong.
"""

import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from memobench import Frame, Observation, Policy, Settings, evaluate
from memobench.studies.generalization.effects import effects
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from synthetic_runs import episode, run_of

SETTINGS = Settings(hands="scripted", level="easy", resolution=112)
SETS = ("rooms", "objects", "wordings")


class Robust(Policy):
    """Takes the option nearest to where a green light last came on."""

    history = 10
    cameras = history_cameras = ("agentview",)

    def reset(self) -> None:
        self.first: np.ndarray | None = None
        self.light = np.zeros(2)

    def observe(self, frame: Frame) -> None:
        image = frame.image.astype(int)
        self.first = image if self.first is None else self.first
        lit = green(image) & ~green(self.first)
        if frame.watching and lit.sum() >= 5:
            self.light = np.argwhere(lit).mean(0)

    def choose(self, observation: Observation) -> int:
        if not self.copes(observation):
            return 0
        return int(np.argmin([np.linalg.norm(option.pixel - self.light) for option in observation.options]))

    def copes(self, observation: Observation) -> bool:
        return True


class OneRoom(Robust):
    """Is lost unless the picture's corners are as they were in training."""

    def __init__(self, training_frame: np.ndarray) -> None:
        self.corners = corners(training_frame)

    def copes(self, observation: Observation) -> bool:
        return np.abs(corners(self.first) - self.corners).mean() < 5


class OneKind(Robust):
    """Is lost unless the options are cartons."""

    def copes(self, observation: Observation) -> bool:
        return all(option.words.endswith("carton") for option in observation.options)


class OneSentence(Robust):
    """Is lost unless the instruction is the one of its training, whatever the object is called."""

    def copes(self, observation: Observation) -> bool:
        return bool(
            re.fullmatch("Put the .+ that lit up most recently on the plate.", observation.instruction)
        )


def green(image: np.ndarray) -> np.ndarray:
    return (image[..., 1] > 200) & (image[..., 1] - image[..., [0, 2]].max(-1) > 110)


def corners(image: np.ndarray) -> np.ndarray:
    return image[np.ix_([2, -3], [2, -3])].astype(int)


def planted() -> dict[str, Policy]:
    evaluate(
        learner := Robust(), None, tasks="pointed-out", episodes=1, settings=replace(SETTINGS, split="train")
    )
    return {
        "nothing": Robust(), "rooms": OneRoom(learner.first), "objects": OneKind(), "wordings": OneSentence(),
    }  # fmt: skip


def verdicts(policy: Policy, out: Path, episodes: int = 36) -> dict[str, str]:
    study = run_study(
        "generalization",
        policy,
        out,
        tasks="pointed-out",
        episodes=episodes,
        settings=SETTINGS,
        label="planted",
    )
    return {name: effect.verdict for name, effect in summarize_study(study).held_out.items()}


def simulated(seen: float, unseen: float, seed: int, tasks: int = 3, episodes: int = 48) -> dict[str, str]:
    """Returns the verdicts on a policy that remembers with these probabilities, and otherwise guesses.

    Only the room has an effect. Each run draws its errors anew, and an episode ends at its first error.
    """
    rng, names = random.Random(seed), [f"task-{number}" for number in range(tasks)]

    def outcomes(remembers: float) -> str:
        passes = [rng.random() < remembers + (1 - remembers) / 4 for _ in range(3)]
        return "passed " * 3 if all(passes) else "passed " * passes.index(False) + "wrong"

    def run(remembers: float):
        return run_of([episode(n, outcomes(remembers), task=name) for name in names for n in range(episodes)])

    runs = {"seen": run(seen)} | {f"unseen-{s}": run(unseen if s == "rooms" else seen) for s in SETS}
    changed = {task.name: [c.name for c in task.checkpoints] for task in runs["seen"].plan.tasks}
    return {name: effect.verdict for name, effect in effects(runs, dict.fromkeys(runs, changed)).items()}


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for name, policy in planted().items():
            print(f"Depends on {name}:", verdicts(policy, Path(folder) / name), flush=True)
    for seen, unseen in ((0.8, 0.8), (0.8, 0.6), (0.8, 0.4), (0.3, 0.3), (0.0, 0.0)):
        trials = [simulated(seen, unseen, seed) for seed in range(100)]
        false_alarms = sum("drops" in (trial["objects"], trial["wordings"]) for trial in trials)
        rooms = dict(Counter(trial["rooms"] for trial in trials))
        print(
            f"Remembers {seen:.0%} seen, {unseen:.0%} in unseen rooms: {rooms}; false alarms: {false_alarms}"
        )


if __name__ == "__main__":
    main()
