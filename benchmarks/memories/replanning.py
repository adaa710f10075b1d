"""The replan study: a policy that moves the arm executes more and more of each chunk without looking again.

Nothing in the task moves while the robot works, so acting blind costs little unless the arm is disturbed. The
study is therefore run twice, with jolts and without.
"""

from functools import partial
from pathlib import Path

from findings import Finding
from jobs import Job, is_done

from memobench import Settings, evaluate, load_runs
from memobench.core.record import EpisodeRecord
from memobench.datasets.collection import collect, load_collection
from memobench.learn.train_config import make_train_config
from memobench.learn.training_loop import train
from memobench.metrics.comparison import SIGNIFICANCE, Difference
from memobench.metrics.intervals import Rate
from memobench.metrics.rates import choices, chose_right, mean_rate, pooled_rate, successes
from memobench.sections import Section, Table
from memobench.studies.folder import load_study
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study
from memobench.text_format import NONE, percent

TASK = "pointed-out@2"
DEMONSTRATIONS, STEPS, EPISODES = 300, 1000, 48
CALM = Settings(level="easy", resolution=64)
JOLTED = Settings(level="easy", resolution=64, perturb=("jolt",))
STUDIES = {"jolted": (JOLTED, (5, 20, 35, 50)), "calm": (CALM, (5, 50))}
COLUMNS = "Success rate", "Choice accuracy", "Chance", "Right choices carried out"


def jobs() -> list[Job]:
    data = ("replan/demonstrations",)
    return [
        Job(data[0], _collect),
        Job("replan/graph", partial(_train, module="graph"), data),
        *(Job(f"replan/{name}", partial(_study, name=name), ("replan/graph",)) for name in STUDIES),
        Job("replan/none", _without_memory, data),
    ]


def _collect(work: Path) -> None:
    settings = Settings(split="train", level="easy", perturb=("jolt",))
    out = work / "replan" / "demonstrations"
    collect(out, tasks=TASK, episodes=DEMONSTRATIONS, settings=settings, actions="delta", workers=1)


def _train(work: Path, module: str) -> None:
    config = make_train_config(module=module, head="l1", steps=STEPS)
    demonstrations = load_collection([work / "replan" / "demonstrations"])
    train(demonstrations, work / "replan" / module, config, device="cpu", workers=1, progress=False)


def _study(work: Path, name: str) -> None:
    (settings, counts), folder = STUDIES[name], work / "replan"
    study = run_study(
        "replan", str(folder / "graph"), folder / name, tasks=TASK, episodes=EPISODES, settings=settings,
        at=counts, workers=1,
    )  # fmt: skip
    if not summarize_study(study).complete:
        raise RuntimeError(f"{folder / name} lacks episodes. Repeat the command.")


def _without_memory(work: Path) -> None:
    _train(work, "none")
    policy, out = str(work / "replan" / "none"), work / "replan" / "none-calm"
    if evaluate(policy, out, tasks=TASK, episodes=EPISODES, settings=CALM, workers=1, progress=False).missing:
        raise RuntimeError(f"{out} lacks episodes. Repeat the command.")


def sections(work: Path) -> list[Section]:
    if not all(is_done(work, f"replan/{name}") for name in STUDIES):
        return []
    return [_learning(work), _replanning(work)]


def findings(work: Path) -> list[Finding]:
    claim = "Policies do best when they replan every 5 actions."
    if not all(is_done(work, f"replan/{name}") for name in STUDIES):
        return [Finding(claim, "cannot be told", "The replan study has not been run.")]
    changes = {name: _changes(work, name) for name in STUDIES}
    clear = [c.value for each in changes.values() for c in each.values() if c.p_holm < SIGNIFICANCE]
    verdict = "cannot be told" if not clear else "shows" if max(clear) < 0 else "contradicted"
    evidence = (
        f"From replan 5 to 50, one policy's success changes by {_points(changes['jolted'][50])} points when "
        f"the arm is jolted, and by {_points(changes['calm'][50])} when it is not."
    )
    return [Finding(claim, verdict, evidence)]


def _learning(work: Path) -> Section:
    runs = {"graph": work / "replan" / "calm" / "replan-5"}
    if is_done(work, "replan/none"):
        runs["none"] = work / "replan" / "none-calm"
    rows = tuple((module, *_cells(load_runs([folder])[0].records)) for module, folder in runs.items())
    about = (
        "A policy here sees pictures of 64 pixels and moves the arm itself, with the L1 head. It was "
        f"trained with one seed, for {STEPS:,} steps, on {DEMONSTRATIONS} demonstrations with jolts of "
        f"{TASK} at the easy level. It played {EPISODES} test episodes without jolts, and replanned "
        "every 5 actions."
    )
    return Section("Moving the arm", (about,), Table(("Memory", *COLUMNS), rows))


def _replanning(work: Path) -> Section:
    rows = []
    for name in STUDIES:
        changes = _changes(work, name)
        for run in load_study(work / "replan" / name).runs.values():
            count = run.plan.settings.replan
            rows.append(
                (name, str(count), *_cells(run.records), _points(changes[count]) if count in changes else "")
            )
    about = (
        "The graph policy above predicts 50 actions, which last 2.5 seconds, and executes the given number "
        "before it looks again. A jolt pushes the arm for a fifth of a second, about once a second, and the "
        "policy can correct that only when it next looks. The differences are in points, paired by episode. "
        "With one policy on one task, they do not say how large the cost is for another."
    )
    header = "Arm", "Replan", *COLUMNS, "Success against replan 5"
    return Section("Replanning", (about,), Table(header, tuple(rows), labels=2))


def _changes(work: Path, name: str) -> dict[int, Difference]:
    """Returns the change in success from replan 5, by the other replan counts."""
    conditions = summarize_study(load_study(work / "replan" / name)).conditions.values()
    return {c.settings.replan: change for c in conditions if (change := c.measures["sr"].change)}


def _cells(records: tuple[EpisodeRecord, ...]) -> list[str]:
    made = choices(records)
    hands = pooled_rate(records, lambda r: [c.outcome == "passed" for c in r.checkpoints if chose_right(c)])
    return [
        _rate(mean_rate(records, successes)),
        _rate(made and made.accuracy),
        percent(made and made.chance, 0),
        _rate(hands),
    ]


def _rate(rate: Rate | None) -> str:
    return f"{percent(rate.value, 0)} [{percent(rate.low, 0)}, {percent(rate.high, 0)}]" if rate else NONE


def _points(change: Difference) -> str:
    value, low, high = (round(100 * share) for share in (change.value, change.low, change.high))
    return f"{value:+d} [{low:+d}, {high:+d}]"
