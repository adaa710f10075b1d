"""Tests those findings of the paper that concern the memories, on the runs of `lite`."""

# ruff: noqa: E501

from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

from estimates import Estimate, Records, estimate
from findings import Finding, verdict_of
from memory_jobs import MEMORIES, SEEDS, SHUFFLED, records_of
from memory_page import played, success_rate

from memobench.core.taxonomy import Operation
from memobench.metrics.rates import Trials, by_task, passes, passes_first


def findings(work: Path) -> list[Finding]:
    runs = played(work)

    def paired(*methods: dict[int, Records]) -> list[tuple[Records, ...]]:
        """Returns a sample for each seed that all the methods have played."""
        return [
            tuple(each[seed] for each in methods) for seed in SEEDS if all(seed in each for each in methods)
        ]

    none, frames, oracle = (runs.get(module, {}) for module in ("none", SHUFFLED, "oracle"))
    # For a claim about policies in general, the samples are the memories, each with all its seeds.
    memories = [(list(chain(*runs[m].values())),) for m in MEMORIES] if runs.keys() >= set(MEMORIES) else []
    over = f"Over the {len(MEMORIES)} memories, on the tasks that have both"
    return [
        _finding(
            "Policies pass fewer update checkpoints than storage checkpoints.", partial(_drop, "storage", "update"), memories,
            f"{over}, MSR minus MUR is {{}} points. As in the paper, a checkpoint that is not reached counts as failed.",
        ),
        _finding(
            "They pass fewer still of the compression checkpoints.", partial(_drop, "update", "compression"), memories,
            f"{over}, MUR minus MCR is {{}} points.",
        ),
        _finding(
            "More episodes end at an update than at a storage checkpoint.", _ends_at_updates, memories,
            f"{over}, the share that ends at an update minus the share that ends at a storage checkpoint is {{}} points.",
        ),
        _finding(
            "RoboMME's memory module raises the success rate.", _gain, paired(none, frames),
            f"The success rate of {SHUFFLED} minus that of none is {{}} points, over {{}} seeds.",
        ),
        _finding(
            "The true memory in words raises the success rate.", _gain, paired(none, oracle),
            "The success rate of oracle minus that of none is {} points, over {} seeds.",
        ),
        _finding(
            "Those words close more of the gap in MCR than in MSR.", _closes_more, paired(none, oracle),
            "The share of none's gap that oracle closes in MCR, minus the share in MSR, is {} points, over {} seeds. An oracle that never errs closes both gaps wholly.",
        ),
        _finding(
            "A shuffled history lowers the completion of the first two checkpoints.", _prefix_lost, paired(frames, records_of(work, SHUFFLED, "shuffled")),
            f"With {SHUFFLED}, completion in order minus completion shuffled is {{}} points, over {{}} seeds.",
        ),
        Finding("People largely agree on each checkpoint's operation.", "cannot be told", "These experiments involve no people."),
    ]  # fmt: skip


def _finding(claim: str, statistic: Callable[..., float], samples: list, evidence: str) -> Finding:
    """Judges the claim that the statistic is positive. `evidence` has places for its estimate and samples."""
    if len(samples) < 2:
        return Finding(claim, "cannot be told", "Too few of its runs have been played.")
    found: Estimate = estimate(statistic, samples)
    return Finding(claim, verdict_of(found.low, found.high), evidence.format(found.as_points(), len(samples)))


def _rate(records: Records, trials: Trials) -> float:
    """Returns the mean over the tasks that have a trial."""
    hits = ([hit for record in episodes for hit in trials(record)] for episodes in by_task(records).values())
    return fmean(fmean(each) for each in hits if each)


def _with_both(records: Records, *operations: Operation) -> Records:
    return [record for record in records if {c.operation for c in record.checkpoints} >= set(operations)]


def _drop(easier: Operation, harder: Operation, records: Records) -> float:
    records = _with_both(records, easier, harder)
    return _rate(records, passes(easier)) - _rate(records, passes(harder))


def _ends_at_updates(records: Records) -> float:
    records = _with_both(records, "storage", "update")
    ends = [next((c.operation for c in r.checkpoints if c.outcome != "passed"), None) for r in records]
    return (ends.count("update") - ends.count("storage")) / len(ends)


def _gain(before: Records, after: Records) -> float:
    return success_rate(after) - success_rate(before)


def _closes_more(baseline: Records, oracle: Records) -> float:
    def closed(operation: Operation) -> float:
        before, after = (_rate(records, passes(operation)) for records in (baseline, oracle))
        return (after - before) / (1 - before)

    return closed("compression") - closed("storage")


def _prefix_lost(in_order: Records, shuffled: Records) -> float:
    return _rate(in_order, passes_first(2)) - _rate(shuffled, passes_first(2))
