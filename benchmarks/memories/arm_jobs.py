"""The policies of docs/results.md that move the arm, and the paper's experiments on them."""

from dataclasses import dataclass
from pathlib import Path

from memobench import Settings, evaluate, load_runs
from memobench.core.record import EpisodeRecord
from memobench.datasets.collection import collect, load_collection
from memobench.learn.policy_folder import PolicyConfig, read_config
from memobench.learn.train_config import make_train_config
from memobench.learn.training_loop import train
from memobench.studies.folder import Study, load_study
from memobench.studies.run_study import run_study

TASK, SECOND_TASK = "pointed-out", "burner-left-on"
DEMONSTRATIONS, EPISODES, STEPS = 300, 50, 1000
SETTINGS = Settings(level="easy", resolution=64)


@dataclass(frozen=True)
class ArmJob:
    module: str = "graph"
    head: str = "l1"
    align: str = "none"
    task: str = TASK
    replans: tuple[int, ...] = (5,)
    studies: tuple[str, ...] = ()
    """The studies to run besides that of replanning."""

    @property
    def name(self) -> str:
        return f"moving-{self.task}-{self.module}-{self.head}-{self.align}"

    def is_done(self, work: Path) -> bool:
        return (work / self.name / "done").exists()

    def config(self, work: Path) -> PolicyConfig:
        return read_config(work / self.name / "policy")

    def records(self, work: Path, replan: int = 5) -> list[EpisodeRecord]:
        return list(load_runs([work / self.name / "replan" / f"replan-{replan}"])[0].records)

    def study(self, work: Path, kind: str) -> Study:
        return load_study(work / self.name / kind)

    def execute(self, work: Path) -> None:
        folder = work / self.name
        config = make_train_config(module=self.module, head=self.head, align=self.align, steps=STEPS)
        demos = load_collection([work / f"arm-{self.task}"])
        train(demos, folder / "policy", config, device="cpu", workers=1, progress=False)
        policy, runs = str(folder / "policy"), []
        common = {"tasks": f"{self.task}@1", "episodes": EPISODES, "workers": 1}
        if len(self.replans) > 1:
            runs += run_study(
                "replan", policy, folder / "replan", settings=SETTINGS, at=self.replans, **common
            ).runs.values()
        elif self.replans:
            runs.append(evaluate(policy, folder / "replan" / "replan-5", settings=SETTINGS, **common))
        for kind in self.studies:
            runs += run_study(kind, policy, folder / kind, settings=SETTINGS, **common).runs.values()
        if any(run.missing for run in runs):
            raise SystemExit(f"{folder} lacks episodes. Repeat the command.")
        (folder / "done").touch()


WITH_MEMORY = ArmJob(replans=(5, 20, 35, 50), studies=("order",))
WITHOUT_MEMORY = ArmJob(module="none")
WITH_ORACLE = ArmJob(module="oracle", replans=(), studies=("oracle",))
WITH_FLOW_HEAD = ArmJob(head="flow")
ON_SECOND_TASK = ArmJob(task=SECOND_TASK)
ALIGNED = tuple(ArmJob(align=loss, replans=(5, 50)) for loss in ("contrastive", "framewise"))
JOBS = (WITH_MEMORY, WITHOUT_MEMORY, WITH_ORACLE, WITH_FLOW_HEAD, ON_SECOND_TASK, *ALIGNED)


def prepare(work: Path, workers: int | None) -> None:
    settings = Settings(split="train", level="easy", perturb=("jolt",))
    for task in (TASK, SECOND_TASK):
        collect(
            work / f"arm-{task}", tasks=f"{task}@1", episodes=DEMONSTRATIONS, settings=settings,
            actions="delta", workers=workers,
        )  # fmt: skip
