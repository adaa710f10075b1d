"""Trains every memory with three seeds, and plays it on `lite` and in the studies. The best plays `long`."""

from contextlib import closing
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from jobs import Job, is_done
from msgspec.structs import replace

from memobench import Settings, evaluate, load_runs
from memobench.core.policy_spec import load_policy
from memobench.core.record import EpisodeRecord
from memobench.datasets.collection import collect, load_collection
from memobench.learn.policy_folder import read_config
from memobench.learn.train_config import MODULES, TrainConfig, make_train_config
from memobench.learn.training_examples import TrainingExample, load_examples
from memobench.learn.training_loop import train
from memobench.studies.run_study import run_study
from memobench.studies.span.run_span import run_span
from memobench.studies.span.summary import summarize_span
from memobench.studies.summary import summarize_study

LITE, LONG = "lite@1", "long@1"
SEEDS = (0, 1, 2)
CONTROLS = ("none", "oracle")
MEMORIES = tuple(module for module in MODULES if module not in CONTROLS)
SHUFFLED = "frames"
"""The memory that is also played with its history out of order, as RoboMME's is in the paper."""
TRAINED_RUNGS = ("span-delay-4", "span-delay-16", "span-load-2", "span-interference-2", "span-visits-1")
DEMONSTRATIONS, OPEN_BOOK, EVERY, STEPS, RATE = 80, 0.2, 10, 400, 0.003
CURVE_POINTS = 2
CAUSES_EPISODES, SPAN_EPISODES = 8, 48
LONG_DEMONSTRATIONS, LONG_STEPS, LONG_BATCH = 30, 400, 8


def jobs() -> list[Job]:
    """Returns the jobs, those first that say the most by themselves."""

    def job(module: str, seed: int, part: str, run, *needs: str) -> Job:
        prefix = f"memories/{module}/seed-{seed}/"
        return Job(prefix + part, partial(run, module=module, seed=seed), needs or (prefix + "policy",))

    found = [
        Job("memories/demonstrations", _collect),
        Job("memories/frames-drawn", _draw_frames, ("memories/demonstrations",)),
    ]
    for seed in SEEDS:
        for module in MODULES:
            found += [job(module, seed, "policy", _train, found[1].name), job(module, seed, "lite", _lite)]
    trainings = [each.name for each in found if each.name.endswith("/policy")]
    found += [job(module, 0, "causes", _causes) for module in (*MEMORIES, "none")]
    found += [job(module, 0, "span", _span) for module in (*MEMORIES, "none")]
    found += [job(SHUFFLED, seed, "shuffled", _shuffled) for seed in SEEDS]
    return [
        *found,
        Job("memories/long/demonstrations", _collect_long),
        Job("memories/long/policy", _train_long, ("memories/long/demonstrations", *trainings)),
        Job("memories/long/run", _long, ("memories/long/policy",)),
    ]


def folder_of(work: Path, module: str, seed: int, part: str) -> Path | None:
    """Returns the folder that a job made, or None if that job is not done."""
    name = f"memories/{module}/seed-{seed}/{part}"
    return work / name if is_done(work, name) else None


def records_of(work: Path, module: str, part: str = "lite") -> dict[int, list[EpisodeRecord]]:
    """Returns the records of each seed that has been played."""
    folders = {seed: folder_of(work, module, seed, part) for seed in SEEDS}
    return {seed: list(load_runs([folder])[0].records) for seed, folder in folders.items() if folder}


def best_memory(work: Path) -> str:
    """Returns the best memory on the held-out training scenes, so that the test scenes select nothing."""

    def held_out(module: str) -> float:
        curves = (read_config(_folder(work, module, seed) / "policy").curve for seed in SEEDS)
        return fmean(fmean(curve[-1].held_out.values()) for curve in curves)

    return max(MEMORIES, key=held_out)


def _folder(work: Path, module: str, seed: int) -> Path:
    return work / "memories" / module / f"seed-{seed}"


def _config(module: str, seed: int, steps: int = STEPS, batch: int | None = None) -> TrainConfig:
    every = None if module in CONTROLS else EVERY
    config = make_train_config(
        module=module, observe="state", every=every, steps=steps, batch=batch, rate=RATE, seed=seed
    )
    # The controls take no history. With the others' `every` they share the cached frames.
    return replace(config, inputs=replace(config.inputs, every=EVERY))


def _settings(module: str, *memory: str) -> Settings:
    return Settings(hands="scripted", observe="state", memory=("oracle",) if module == "oracle" else memory)


def _require(complete: object, folder: Path) -> None:
    if not complete:
        raise RuntimeError(f"{folder} lacks episodes. Repeat the command.")


def _collect(work: Path) -> None:
    out, settings = work / "memories" / "demonstrations", Settings(split="train", open_book=OPEN_BOOK)
    tasks = ",".join((LITE, *TRAINED_RUNGS))
    run = collect(out, tasks=tasks, episodes=DEMONSTRATIONS, settings=settings, actions="delta", workers=1)
    _require(not run.missing, out)


def _draw_frames(work: Path) -> None:
    """Fills the cache of frames, so that the first training's time is like that of the others."""
    _examples(work, privileged=False)


@cache
def _examples(work: Path, privileged: bool) -> list[TrainingExample]:
    """Loading them takes a sixth of a training's time, so a process does it once."""
    config = _config("oracle" if privileged else "none", 0)
    return load_examples(load_collection([work / "memories" / "demonstrations"]), config, 1)


def _train(work: Path, module: str, seed: int) -> None:
    demonstrations = load_collection([work / "memories" / "demonstrations"])
    out = _folder(work, module, seed) / "policy"
    train(
        demonstrations, out, _config(module, seed), device="cpu", progress=False,
        examples=_examples(work, module == "oracle"), curve_points=CURVE_POINTS,
    )  # fmt: skip


def _play(policy: Path, out: Path, tasks: str, settings: Settings, module: str, seed: int) -> None:
    # A loaded policy plays in this process, which saves each run a worker's import of torch.
    with closing(load_policy(str(policy))) as loaded:
        tags = {"method": module, "seed": seed}
        run = evaluate(loaded, out, tasks=tasks, settings=settings, tags=tags, progress=False)
    _require(not run.missing, out)


def _lite(work: Path, module: str, seed: int) -> None:
    folder = _folder(work, module, seed)
    _play(folder / "policy", folder / "lite", LITE, _settings(module), module, seed)


def _shuffled(work: Path, module: str, seed: int) -> None:
    folder = _folder(work, module, seed)
    _play(folder / "policy", folder / "shuffled", LITE, _settings(module, "shuffled"), module, seed)


def _causes(work: Path, module: str, seed: int) -> None:
    folder = _folder(work, module, seed)
    with closing(load_policy(str(folder / "policy"))) as policy:
        study = run_study(
            "causes",
            policy,
            folder / "causes",
            tasks=LITE,
            episodes=CAUSES_EPISODES,
            settings=_settings(module),
        )
    _require(summarize_study(study).complete, folder / "causes")


def _span(work: Path, module: str, seed: int) -> None:
    folder = _folder(work, module, seed)
    with closing(load_policy(str(folder / "policy"))) as policy:
        study = run_span(policy, folder / "span", episodes=SPAN_EPISODES, settings=_settings(module))
    _require(summarize_span(study, module).complete, folder / "span")


def _collect_long(work: Path) -> None:
    out, settings = work / "memories" / "long" / "demonstrations", Settings(split="train", level="easy")
    run = collect(
        out, tasks=LONG, episodes=LONG_DEMONSTRATIONS, settings=settings, actions="delta", workers=1
    )
    _require(not run.missing, out)


def _train_long(work: Path) -> None:
    folder, config = work / "memories" / "long", _config(best_memory(work), 0, LONG_STEPS, LONG_BATCH)
    demonstrations = load_collection([folder / "demonstrations"])
    train(demonstrations, folder / "policy", config, device="cpu", workers=1, progress=False)


def _long(work: Path) -> None:
    folder, module = work / "memories" / "long", best_memory(work)
    _play(folder / "policy", folder / "run", LONG, _settings(module), module, 0)
