"""The alignment losses against none, over training seeds, with every policy played in the simulator.

The setting was fixed beforehand, by a pilot with other seeds on the val split. The `frames` memory was tried
first, but its seeds varied more. The paired differences have standard deviations of up to 25 points, so
28 seeds are needed for an interval of ±10.
"""

from collections.abc import Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from findings import Finding, verdict_of
from jobs import Job, is_done
from msgspec.structs import replace
from scipy import stats

from memobench import Settings, evaluate, load_policy, load_runs
from memobench.core.record import EpisodeRecord
from memobench.datasets.collection import collect, load_collection
from memobench.learn import PAPER_WEIGHTS
from memobench.learn.train_config import TrainConfig, make_train_config
from memobench.learn.training_examples import TrainingExample, load_examples
from memobench.learn.training_loop import train
from memobench.metrics.comparison import SIGNIFICANCE, holm
from memobench.metrics.rates import choices
from memobench.metrics.seed_test import MIN_SEEDS
from memobench.sections import Section, Table
from memobench.text_format import listed, p_value

TASKS = ("moved-between-drawers@2", "put-back@2", "picked-up@2", "pointed-out@2")
LOSSES = ("semantic", "contrastive", "framewise")
MODULE, DEMONSTRATIONS, STEPS, EPISODES = "episodic", 24, 120, 12
SEEDS = range(28)
ARCHITECTURE = 1
"""The pilot's. The second learns faster, so it would need a pilot of its own."""


class OverSeeds(NamedTuple):
    """A mean in percent or in points, with Student's 95% interval and the two-sided p-value against zero."""

    mean: float
    low: float
    high: float
    p: float

    @classmethod
    def of(cls, shares: Sequence[float]) -> "OverSeeds":
        mean, error, freedom = 100 * fmean(shares), 100 * stdev(shares) / len(shares) ** 0.5, len(shares) - 1
        margin = stats.t.ppf(0.975, freedom) * error
        p = 2 * stats.t.sf(abs(mean) / error, freedom) if error else float(mean == 0)
        return cls(mean, mean - margin, mean + margin, p)

    def text(self, sign: str = "") -> str:
        return f"{self.mean:{sign}.1f} [{self.low:{sign}.1f}, {self.high:{sign}.1f}]"


def jobs() -> list[Job]:
    data = "alignment/demonstrations"
    each = (Job(f"alignment/seed-{seed}", partial(_compare, seed=seed), (data,)) for seed in SEEDS)
    return [Job(data, _collect), *each]


def _collect(work: Path) -> None:
    out, settings = work / "alignment" / "demonstrations", Settings(split="train")
    collect(
        out, tasks=",".join(TASKS), episodes=DEMONSTRATIONS, settings=settings, actions="delta", workers=1
    )


def _config(loss: str, seed: int) -> TrainConfig:
    config = make_train_config(
        module=MODULE, observe="state", every=10, steps=STEPS, batch=8, align=loss, seed=seed
    )
    return replace(config, architecture=ARCHITECTURE)


@cache
def _examples(work: Path) -> list[TrainingExample]:
    return load_examples(load_collection([work / "alignment" / "demonstrations"]), _config("none", 0), 1)


def _compare(work: Path, seed: int) -> None:
    """Trains and plays one seed's four policies. They share their first weights, batches and test scenes.

    Each seed has test scenes of its own, so the spread between seeds holds the luck of the scenes too.
    """
    demonstrations = load_collection([work / "alignment" / "demonstrations"])
    settings = Settings(hands="scripted", observe="state", seed=seed + 1)
    for loss in ("none", *LOSSES):
        folder = _folder(work, seed, loss)
        train(
            demonstrations, folder / "policy", _config(loss, seed), device="cpu", progress=False,
            examples=_examples(work), curve_points=1,
        )  # fmt: skip
        with closing(load_policy(str(folder / "policy"))) as policy:
            run = evaluate(
                policy, folder / "run", tasks=",".join(TASKS), episodes=EPISODES, settings=settings,
                tags={"method": loss, "seed": seed}, progress=False,
            )  # fmt: skip
        if run.missing:
            raise RuntimeError(f"{folder / 'run'} lacks episodes. Repeat the command.")


def _folder(work: Path, seed: int, loss: str) -> Path:
    return work / "alignment" / f"seed-{seed}" / loss


def _records(work: Path) -> dict[str, list[Sequence[EpisodeRecord]]] | None:
    """Returns each loss's records by seed, or None while too few seeds are done for an interval."""
    seeds = [seed for seed in SEEDS if is_done(work, f"alignment/seed-{seed}")]
    if len(seeds) < MIN_SEEDS:
        return None
    return {
        loss: [load_runs([_folder(work, seed, loss) / "run"])[0].records for seed in seeds]
        for loss in ("none", *LOSSES)
    }


def _success(records: Sequence[EpisodeRecord]) -> float:
    return fmean(record.success for record in records)


def _accuracy(records: Sequence[EpisodeRecord]) -> float:
    return choices(records).accuracy.value


def _gain(records, loss: str, measure=_success) -> OverSeeds:
    pairs = zip(records[loss], records["none"], strict=True)
    return OverSeeds.of([measure(aligned) - measure(plain) for aligned, plain in pairs])


def _corrected(records) -> dict[str, float]:
    """Returns the p-value of each loss's change in success, after Holm's correction for the three."""
    return dict(zip(LOSSES, holm([_gain(records, loss).p for loss in LOSSES]), strict=True))


def _interim(records) -> str:
    return f"Only {len(records['none'])} of the {len(SEEDS)} seeds have run, so nothing is concluded yet."


def sections(work: Path) -> list[Section]:
    if (records := _records(work)) is None:
        return []
    corrected, rows = _corrected(records), []
    for loss, runs in records.items():
        aligned = loss in LOSSES
        rows.append(
            (
                loss,
                f"{PAPER_WEIGHTS[loss]:g}" if aligned else "",
                OverSeeds.of(list(map(_success, runs))).text(),
                _gain(records, loss).text("+") if aligned else "",
                p_value(corrected[loss]) if aligned else "",
                f"{100 * fmean(map(_accuracy, runs)):.1f}",
                _gain(records, loss, _accuracy).text("+") if aligned else "",
            )
        )
    clear = [
        f"{loss} {'helps' if _gain(records, loss).mean > 0 else 'hurts'}"
        for loss in LOSSES
        if corrected[loss] < SIGNIFICANCE
    ]
    sentences = (
        f"Each policy has the {MODULE} memory in architecture {ARCHITECTURE}, not in the latest. "
        "It sees state, and has scripted hands. It was trained for "
        f"{STEPS} steps on only {DEMONSTRATIONS} demonstrations of each of {listed(TASKS)}, which leaves "
        "room to improve. The losses have the paper's weights, and the texts are SigLIP's, centred.",
        f"{len(SEEDS)} seeds are planned. The four policies of a seed start from the same weights, get the "
        f"same batches, and play the same {EPISODES} test episodes of each task. Each seed has other test "
        "scenes, and all have the same demonstrations. The intervals are Student's over the seeds, and "
        "the differences are paired by seed. The setting was chosen beforehand, on the val split with "
        "other seeds. The number of seeds was raised twice, from 12 and then from 20, with the results "
        "so far in view. Both times the reason was an interval wider than ±10 points.",
        _interim(records)
        if len(records["none"]) < len(SEEDS)
        else f"After Holm's correction for the three comparisons of success, {listed(clear)}."
        if clear
        else "After Holm's correction for the three comparisons, no loss clearly changes the success rate.",
    )
    header = "Loss", "λ", "Success rate", "Against none", "Holm's p", "Choice accuracy", "Against none"
    return [Section("Alignment losses", sentences, Table(header, tuple(rows), labels=2))]


def findings(work: Path) -> list[Finding]:
    claim = "The contrastive alignment loss raises the success rate, by 2.8 points in the paper."
    steadiness = Finding(
        "The framewise loss is the steadiest when a policy replans only every 50 actions.",
        "cannot be told",
        "It was not tested: the aligned policies here have scripted hands, and so never replan.",
    )
    if (records := _records(work)) is None:
        return [Finding(claim, "cannot be told", "The comparison has not been run."), steadiness]
    if len(records["none"]) < len(SEEDS):
        return [Finding(claim, "cannot be told", _interim(records)), steadiness]
    gain, clear = _gain(records, "contrastive"), _corrected(records)["contrastive"] < SIGNIFICANCE
    evidence = (
        f"Over {len(SEEDS)} seeds it changes success by {gain.text('+')} points. That interval "
        f"{'holds' if gain.low <= 2.8 <= gain.high else 'excludes'} the paper's gain."
    )
    return [
        Finding(claim, verdict_of(gain.low, gain.high) if clear else "cannot be told", evidence),
        steadiness,
    ]
