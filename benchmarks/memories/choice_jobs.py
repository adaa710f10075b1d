"""The choice policies of docs/results.md. Each is trained and evaluated once, and kept in a folder."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import msgspec

from memobench import Settings, evaluate, load_runs
from memobench.core.policy_spec import load_policy
from memobench.core.record import EpisodeRecord
from memobench.datasets.collection import collect, load_collection
from memobench.files import write_atomic
from memobench.learn import PAPER_WEIGHTS
from memobench.learn.offline_evaluation import evaluate_choices
from memobench.learn.policy_folder import PolicyConfig, read_config
from memobench.learn.train_config import MODULES, make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_loop import train
from memobench.metrics.rates import choices

TRAIN_EPISODES, TEST_EPISODES = 100, 50
STATE_TASKS = (
    "lamp-order", "first-and-last", "moved-between-drawers", "shell-game", "pointed-out", "changed-order",
    "trace-route", "net-effect",
)  # fmt: skip
PIXEL_TASKS = ("lamp-order", "moved-between-drawers", "pointed-out", "trace-route")
UPDATE_TASK = "moved-between-drawers"
LOSSES = ("semantic", "contrastive", "framewise")
SEEDS = (0, 1, 2)
WEIGHTS = (0.01, 0.5, 3.0)
"""The values of λ that are tried besides the paper's."""
ALIGNED_STEPS = 70
"""Training stops this early so that the policy without alignment has room to improve."""


def version_1(tasks: tuple[str, ...]) -> str:
    """Returns the selector for version 1 of these tasks, on which the page's figures were measured."""
    return ",".join(f"{task}@1" for task in tasks)


@dataclass(frozen=True)
class ChoiceJob:
    """One policy to train with the arguments in `flags`, and to evaluate."""

    name: str
    tasks: tuple[str, ...] | None
    flags: dict = field(default_factory=dict)
    rollout: bool = False
    """Whether it is evaluated in the simulator. If not, it chooses on the demonstrations of `split`."""
    split: str = "test"

    @property
    def selector(self) -> str:
        return version_1(self.tasks or ("all",))

    def is_done(self, work: Path) -> bool:
        return (work / self.name / "records.json").exists()

    def config(self, work: Path) -> PolicyConfig:
        return read_config(work / self.name / "policy")

    def records(self, work: Path) -> list[EpisodeRecord]:
        return msgspec.json.decode((work / self.name / "records.json").read_bytes(), type=list[EpisodeRecord])

    def execute(self, work: Path) -> None:
        folder, config = work / self.name, make_train_config(**self.flags)
        demos = load_collection([work / "train"], self.selector)
        train(demos, folder / "policy", config, device="cpu", workers=1, progress=False)
        if self.rollout:
            settings = Settings(hands="scripted", observe=config.inputs.observe)
            evaluate(
                str(folder / "policy"), folder / "run", tasks=self.selector, episodes=TEST_EPISODES,
                settings=settings, workers=1, progress=False,
            )  # fmt: skip
            (run,) = load_runs([folder / "run"])
            if run.missing:
                raise SystemExit(f"{folder / 'run'} lacks {len(run.missing)} episodes. Repeat the command.")
            records = run.records
        else:
            policy = load_policy(str(folder / "policy"))
            examples = load_examples(load_collection([work / self.split], self.selector), config, 1)
            records = evaluate_choices(policy.network, examples)
        write_atomic(folder / "records.json", msgspec.json.encode(records))


def prepare(work: Path, workers: int | None) -> None:
    for split, tasks, episodes in (
        ("train", ("all",), TRAIN_EPISODES),
        ("test", STATE_TASKS, TEST_EPISODES),
        ("val", (UPDATE_TASK,), TEST_EPISODES),
    ):
        settings = Settings(split=split)
        collect(
            work / split,
            tasks=version_1(tasks),
            episodes=episodes,
            settings=settings,
            actions="delta",
            workers=workers,
        )


def from_state() -> dict[str, ChoiceJob]:
    return {
        module: ChoiceJob(
            f"state-{module}", STATE_TASKS, {"module": module, "observe": "state", "steps": 500}
        )
        for module in MODULES
    }


def whole_suite(best: str) -> dict[str, ChoiceJob]:
    return {
        module: ChoiceJob(
            f"suite-{module}", None, {"module": module, "observe": "state", "steps": steps}, rollout=True
        )
        for module, steps in ((best, 2500), ("none", 2500))
    }


def from_pixels() -> dict[str, ChoiceJob]:
    return {
        module: ChoiceJob(f"pixels-{module}", PIXEL_TASKS, {"module": module, "steps": steps}, rollout=True)
        for module, steps in (("graph", 1000), ("none", 1000))
    }


def aligned(loss: str, weight: float | None, seed: int, split: str = "test") -> ChoiceJob:
    flags = {"module": "gru", "steps": ALIGNED_STEPS, "align": loss, "weight": weight, "seed": seed}
    return ChoiceJob(f"align-{loss}-{weight or 0:g}-{seed}", (UPDATE_TASK,), flags, split=split)


def trials(loss: str) -> dict[float, ChoiceJob]:
    """Returns the jobs that tune λ, with a seed and a split that the comparison does not use."""
    return {weight: aligned(loss, weight, len(SEEDS), "val") for weight in WEIGHTS}


def accuracy(job: ChoiceJob, work: Path, operation: str | None = None) -> float:
    return choices(job.records(work), lambda verdict: operation in (None, verdict.operation)).accuracy.value


def best_from_state(work: Path) -> str:
    """Returns the best memory on the held-out training scenes, so that the test scenes select nothing."""

    def held_out(module: str) -> float:
        return fmean(from_state()[module].config(work).curve[-1].held_out.values())

    return max((module for module in MODULES if module != "oracle"), key=held_out)


def alignments(work: Path) -> dict[tuple[str, str, float | None], list[ChoiceJob]]:
    """Returns a job per seed for each (loss, origin of λ, λ). The jobs of `trials` must be done."""
    rows = [("none", "", None)]
    for loss in LOSSES:
        tuned = max(WEIGHTS, key=lambda weight: accuracy(trials(loss)[weight], work))
        rows += [(loss, "paper's", PAPER_WEIGHTS[loss]), (loss, "tuned", tuned)]
    return {row: [aligned(row[0], row[2], seed) for seed in SEEDS] for row in rows}
